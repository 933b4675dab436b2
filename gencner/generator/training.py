"""Training one task's LoRA on tree-packed sentences."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from peft import LoraConfig, PeftModel, get_peft_model
from peft.helpers import disable_input_dtype_casting
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from torch.nn.utils.rnn import pad_sequence

from gencner.corpus.examples import Example
from gencner.generator.engines.interface import Tokens
from gencner.generator.prompts import Prompts
from gencner.generator.tree import Tree
from gencner.training import Run, Schedule, plan_batches, train

ORDINALS = 12
TAGGING_DEPTH = 0.55  # the share of the layers below the tagging head
_CHECKPOINTING_FROM_PARAMETERS = 10**9


@dataclass(frozen=True, slots=True)
class GeneratorSettings:
    schedule: Schedule
    rate: float
    rank: int


class Packed(NamedTuple):
    tree: Tree
    targets: list[tuple[int, int]]  # a node, and the token that should follow it
    tags: dict[int, list[int]]  # a node of the text, and its class for each label


def pack(example: Example, labels: Sequence[str], prompts: Prompts) -> Packed:
    """The text, with a branch for each label's count and, below that, one for each of its mentions."""
    words = prompts.words(example.words)
    tree = Tree()
    text = tree.add(prompts.text(words))
    targets: list[tuple[int, int]] = []

    def teach(question: Tokens, answer: Tokens) -> None:
        node = tree.add(question, below=text)
        for position, token in enumerate(answer):
            targets.append((node, token))
            if position + 1 < len(answer):
                node = tree.add([token], below=node)

    last_nodes = [start - 1 for start in prompts.word_starts(words)[1:]]
    tags = {node: [0] * len(labels) for node in last_nodes}
    for column, label in enumerate(labels):
        spans = [span for span in example.spans if span.label == label]
        teach(prompts.ask_count(label), prompts.count(len(spans)))
        for index, span in enumerate(spans, start=1):
            teach(
                prompts.ask_mention(label, len(spans), index), prompts.mention(words[span.first : span.end])
            )
            for position in range(span.first, span.end):
                tags[last_nodes[position]][column] = 2 * min(index, ORDINALS) - (position == span.first)
        if not prompts.mentions_see_count:
            teach(prompts.ask_mention(label, len(spans), len(spans) + 1), prompts.mention([]))
    return Packed(tree, targets, tags)


def model_inputs(trees: Sequence[Tree], model: Any) -> dict[str, Tensor]:
    """A padded batch of trees, for any causal model that takes a four-dimensional mask."""
    size = max(map(len, trees))
    visible = torch.eye(size, dtype=torch.bool).repeat(len(trees), 1, 1, 1)
    for row, tree in enumerate(trees):
        visible[row, 0, : len(tree), : len(tree)] = torch.from_numpy(tree.visibility())
    inputs = {
        "input_ids": pad_sequence([torch.tensor(tree.tokens) for tree in trees], batch_first=True),
        "position_ids": pad_sequence([torch.tensor(tree.depths) for tree in trees], batch_first=True),
        "attention_mask": visible,
    }
    return {name: tensor.to(model.device) for name, tensor in inputs.items()}


def add_lora(model: Any, settings: GeneratorSettings, seed: int) -> PeftModel:
    torch.manual_seed(seed)
    if model.num_parameters() >= _CHECKPOINTING_FROM_PARAMETERS:
        # Its new name, activation_checkpointing_enable, is missing from transformers 5.16.
        model.gradient_checkpointing_enable({"use_reentrant": False})
    config = LoraConfig(
        task_type="CAUSAL_LM",
        r=settings.rank,
        lora_alpha=2 * settings.rank,
        target_modules="all-linear",
    )
    adapted = get_peft_model(model, config)
    assert isinstance(adapted, PeftModel)
    return adapted


def answer_loss(model: Any, hidden: Tensor, batch: Sequence[Packed]) -> Tensor:
    """Cross-entropy on the answers. The output layer runs on those nodes alone."""
    targets = [(row, node, token) for row, packed in enumerate(batch) for node, token in packed.targets]
    rows, nodes, tokens = torch.tensor(targets, device=hidden.device).T
    return cross_entropy(model.get_output_embeddings()(hidden[rows, nodes]).float(), tokens)


def learn_task(
    model: Any,
    prompts: Prompts,
    labels: Sequence[str],
    examples: Sequence[Example],
    settings: GeneratorSettings,
    run: Run,
) -> PeftModel:
    """Beside the answers, a throw-away head learns to number the mentions as the text is read."""
    adapted = add_lora(model, settings, run.seed)
    width = model.config.hidden_size
    tagger = nn.Sequential(
        nn.LayerNorm(width, elementwise_affine=False), nn.Linear(width, len(labels) * (2 * ORDINALS + 1))
    ).to(model.device)
    tagged_layer = round(TAGGING_DEPTH * model.config.num_hidden_layers)

    def loss_of(batch: list[Packed]) -> Tensor:
        inputs = model_inputs([packed.tree for packed in batch], model)
        output = model.base_model(**inputs, use_cache=False, output_hidden_states=True)
        tags = [(row, node, *tag) for row, packed in enumerate(batch) for node, tag in packed.tags.items()]
        table = torch.tensor(tags, device=model.device)
        logits = tagger(output.hidden_states[tagged_layer][table[:, 0], table[:, 1]].float())
        tagging = cross_entropy(logits.view(-1, 2 * ORDINALS + 1).float(), table[:, 2:].flatten())
        return answer_loss(model, output.last_hidden_state, batch) + tagging

    packed = [pack(example, labels, prompts) for example in examples]
    batches = plan_batches(packed, lambda item: len(item.tree), settings.schedule, run.seed)
    weights = [weight for weight in adapted.parameters() if weight.requires_grad]
    # Under autocast, PEFT's own cast of each input to float32 would be undone at once.
    with disable_input_dtype_casting(adapted, active=model.dtype != torch.float32):
        train(adapted, [(settings.rate, [*weights, *tagger.parameters()])], batches, loss_of, run)
    return adapted
