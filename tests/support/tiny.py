"""Real architectures with a few thousand random weights, and a preset that suits them."""

from dataclasses import replace

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers
from transformers import AutoConfig, AutoModel, AutoModelForCausalLM, PreTrainedTokenizerFast

from gencner.learning.presets import PRESETS
from gencner.training import Schedule
from support import toy

CHAT_TEMPLATE = "{{ messages[-1].content }}<s>"  # the tiny model could make nothing of an instruction


def tokenizer(framed=False):
    """Byte-level, so that it can spell any text."""
    backend = Tokenizer(models.BPE())
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=512,
        special_tokens=["<s>", "</s>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    backend.train_from_iterator([f" {row['text']}" for row in toy.records(300)] + [*toy.NAMES] * 9, trainer)
    if framed:
        backend.post_processor = processors.TemplateProcessing(
            single="<s> $A </s>", special_tokens=[("<s>", 0), ("</s>", 1)]
        )
    return PreTrainedTokenizerFast(tokenizer_object=backend, bos_token="<s>", eos_token="</s>")


def save_base_model(folder, model_type="llama", seed=0):
    torch.manual_seed(seed)
    config = AutoConfig.for_model(
        model_type,
        vocab_size=512,
        hidden_size=64,
        intermediate_size=128,
        num_hidden_layers=2,
        num_attention_heads=2,
        num_key_value_heads=1,
        head_dim=32,
        max_position_embeddings=2048,
        initializer_range=0.05,
        pad_token_id=None,
        bos_token_id=0,
        eos_token_id=1,
    )
    model = AutoModelForCausalLM.from_config(config)
    # A LoRA leaves these two frozen, so they must tell tokens well apart from the start.
    model.get_input_embeddings().weight.data.normal_(0, 1)
    model.get_output_embeddings().weight.data.normal_(0, 0.3)
    model.save_pretrained(folder)
    tokenizer().save_pretrained(folder)
    return folder


def save_encoder(folder, layers=1, model_type="bert", **options):
    torch.manual_seed(0)
    config = AutoConfig.for_model(
        model_type,
        vocab_size=512,
        hidden_size=32,
        intermediate_size=64,
        num_hidden_layers=layers,
        num_attention_heads=2,
        **options,
    )
    model = AutoModel.from_config(config)
    model.get_input_embeddings().weight.data.normal_(0, 1)
    model.save_pretrained(folder)
    tokenizer(framed=True).save_pretrained(folder)
    return folder


def preset(filter_steps=80, generator_steps=500):
    """Random weights need higher rates than pretrained ones."""
    cpu = PRESETS["cpu"]
    return replace(
        cpu,
        filter=replace(
            cpu.filter,
            schedule=Schedule(16, 0, filter_steps, 1000),
            trunk_schedule=Schedule(16, 0, filter_steps, 1000),
            encoder_rate=3e-3,
            layer_rate=1e-2,
            head_rate=2e-2,
            background_passages=4,
        ),
        generator=replace(cpu.generator, schedule=Schedule(16, 0, generator_steps, 1000), rate=5e-3, rank=8),
    )
