from string import ascii_lowercase

import pytest
import torch
from transformers import AutoTokenizer

from gencner.corpus.examples import Example, LabelledSpan
from gencner.generator.decoys import NO_LABEL
from gencner.generator.engines.tree_cache import ATTENTION, TreeKVCache
from gencner.generator.model import load_base_model
from gencner.generator.prompts import Prompts, read_template
from gencner.generator.training import (
    GeneratorSettings,
    add_lora,
    answer_loss,
    model_inputs,
    pack,
    train_lora,
)
from gencner.generator.tree import ROOT
from gencner.store.pretrained import Pretrained
from gencner.system import hardware
from gencner.training import Run, Schedule
from support import tiny

LABELS = ["person", "location", "drug"]
EXAMPLES = [
    Example(
        ("Mira", "Olsen", "met", "Tavi", "in", "Oslo"),
        (LabelledSpan(0, 2, "person"), LabelledSpan(3, 4, "person"), LabelledSpan(5, 6, "location")),
    ),
    Example(("Nothing", "happened"), ()),
]


@pytest.mark.parametrize(
    ("template", "has_start_token", "expected"),
    [("compact", False, ". Oslo"), ("compact", True, "<s> Oslo"), ("padellm", False, "text:\n Oslo")],
)
def test_a_text_gets_a_lead_in_only_where_nothing_else_opens_the_prompt(template, has_start_token, expected):
    tokenizer = tiny.tokenizer(framed=has_start_token)
    prompts = Prompts(tokenizer, read_template(template))
    tree, _, tags = pack(Example(("Oslo",), ()), {"location": "location"}, prompts)
    [(last_node, _, _)] = tags
    assert tokenizer.decode(path_to(tree, last_node)) == expected


def path_to(tree, node):
    return [] if node == ROOT else [*path_to(tree, tree.parents[node]), tree.tokens[node]]


def separately(model, tree):
    """Each node's logits, from a sequence of its own."""
    return torch.stack([model(torch.tensor([path_to(tree, n)])).logits[0, -1] for n in range(len(tree))])


@pytest.fixture(scope="module", params=["llama", "mistral", "qwen3"])
def base_model(request, tmp_path_factory):
    return Pretrained(str(tiny.save_base_model(tmp_path_factory.mktemp("base"), request.param)))


@pytest.mark.parametrize("template", ["compact", "padellm"])
@torch.inference_mode()
def test_packed_logits_equal_those_of_separate_sequences(base_model, template):
    model = load_base_model(base_model, torch.float32).cpu()
    prompts = Prompts(base_model.load(AutoTokenizer), read_template(template))
    trees = [pack(example, dict(zip(LABELS, LABELS, strict=True)), prompts).tree for example in EXAMPLES]
    for tree, packed in zip(trees, model(**model_inputs(trees, model)).logits, strict=True):
        torch.testing.assert_close(packed[: len(tree)], separately(model, tree), atol=1e-4, rtol=0)


@pytest.mark.filterwarnings("error::FutureWarning")
def test_a_large_model_recomputes_its_layers_and_gets_the_same_gradients(base_model, monkeypatch):
    prompts = Prompts(base_model.load(AutoTokenizer), read_template("compact"))
    batch = [pack(example, {"person": "person"}, prompts) for example in EXAMPLES]

    def gradients():
        model, passes = load_base_model(base_model, torch.float32), []
        adapted = add_lora(model, rank=2, seed=0).train()
        model.base_model.layers[0].self_attn.register_forward_pre_hook(lambda *_: passes.append(1))
        inputs = model_inputs([each.tree for each in batch], model)
        answer_loss(model, model.base_model(**inputs, use_cache=False).last_hidden_state, batch).backward()
        return [weight.grad for weight in adapted.parameters() if weight.requires_grad], len(passes)

    stored, once = gradients()
    monkeypatch.setattr("gencner.generator.training._CHECKPOINTING_FROM_PARAMETERS", 0)
    recomputed, twice = gradients()
    assert (once, twice) == (1, 2) and any(gradient.any() for gradient in stored)
    torch.testing.assert_close(recomputed, stored)


def test_a_batch_in_parts_trains_as_it_does_whole(base_model, monkeypatch):
    prompts = Prompts(base_model.load(AutoTokenizer), read_template("compact"))
    packed = [pack(example, {label: label for label in LABELS}, prompts) for example in EXAMPLES]
    settings = GeneratorSettings(Schedule(batch_size=2, epochs=4, min_steps=0, max_epochs=4), 1e-2, rank=4)

    def trained(most_nodes):
        monkeypatch.setattr("gencner.generator.training._NODES_PER_CPU_PART", most_nodes)
        model, losses, rows = load_base_model(base_model, torch.float32), [], set()
        model.base_model.register_forward_hook(lambda _, __, output: rows.add(len(output[0])))
        train_lora(add_lora(model, 4, 0), packed, settings, Run(on_step=lambda *step: losses.append(step[2])))
        return losses, rows

    (whole, together), (parted, apart) = trained(10_000), trained(1)
    assert (together, apart) == ({2}, {2} if hardware.device().type != "cpu" else {1})
    assert parted == pytest.approx(whole, rel=0.01) and whole[-1] < 0.95 * whole[0]


def assert_equals_separate_sequences(forest, plain):
    for row, tree in enumerate(forest.trees):
        states = torch.stack([forest.state(row, node) for node in range(len(tree))])
        torch.testing.assert_close(forest.model.lm_head(states), separately(plain, tree), atol=1e-4, rtol=0)


@torch.inference_mode()
def test_a_forest_grown_in_steps_equals_separate_sequences(base_model):
    plain = load_base_model(base_model, torch.float32).cpu()
    model = load_base_model(base_model, torch.float32, attention=ATTENTION).cpu()
    forest = TreeKVCache(model, "aaa", assign=lambda names: None)
    for row, tokens in [(0, [5, 6, 7]), (1, [8]), (2, [9, 9]), (0, [5, 6, 30, 31]), (1, range(8, 50))]:
        forest.trees[row].add(tokens)
        if row:
            forest.compute_new_nodes()
    assert_equals_separate_sequences(forest, plain)


@torch.inference_mode()
def test_a_long_text_does_not_share_a_pass_with_many_short_ones(base_model):
    model = load_base_model(base_model, torch.float32, attention=ATTENTION)
    passes = []
    forest = TreeKVCache(model, ascii_lowercase[:21], assign=lambda names: passes.append(len(set(names))))
    for tree, length in zip(forest.trees, [5] * 20 + [200], strict=True):
        tree.add([7] * length)
    forest.compute_new_nodes()
    assert passes == [20, 1]


@torch.inference_mode()
def test_passes_are_filled_to_the_brim_and_an_adapter_computes_a_first_token_once(base_model, monkeypatch):
    monkeypatch.setattr("gencner.generator.engines.tree_cache._NODES_PER_CPU_PASS", 4)
    plain = load_base_model(base_model, torch.float32).cpu()
    model, passes = load_base_model(base_model, torch.float32, attention=ATTENTION).cpu(), []
    forest = TreeKVCache(model, "aaaab", assign=lambda names: passes.append("".join(names)))
    for tree, tokens in zip(forest.trees, [[5, 6, 7], [5, 8, 9], [5], [6, 8], [5, 8, 9]], strict=True):
        tree.add(tokens)
    forest.trees[4].add(range(20, 27), below=0)
    forest.compute_new_nodes()
    assert passes == ["aaaa", "aaab", "bbbb", "bbbb", "b"]
    assert_equals_separate_sequences(forest, plain)


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("compact", ["person:2\n", "person:#1 Mira Olsen\n", "person:#2 Tavi\n", "person:#3\n"]),
        (
            "padellm",
            [
                "person\n\n<num>2\n",
                "person\n\n<num>2\n<mention 1> Mira Olsen\n",
                "person\n\n<num>2\n<mention 2> Tavi\n",
            ],
        ),
    ],
)
def test_what_is_taught(template, expected):
    tokenizer = tiny.tokenizer()
    prompts = Prompts(tokenizer, read_template(template))
    tree, targets, _ = pack(EXAMPLES[0], {"person": "person"}, prompts)
    text = len(prompts.text(prompts.words(EXAMPLES[0].words)))
    taught = [tokenizer.decode([*path_to(tree, node)[text:], t]) for node, t in targets if t == prompts.stop]
    assert taught == expected


def test_a_check_is_taught_the_spans_label_or_an_empty_answer():
    tokenizer = tiny.tokenizer()
    prompts = Prompts(tokenizer, read_template("compact"))
    checks = [LabelledSpan(0, 2, "person"), LabelledSpan(1, 3, NO_LABEL)]
    tree, targets, _ = pack(EXAMPLES[0], {}, prompts, checks)
    taught = [tokenizer.decode([*path_to(tree, node), t]) for node, t in targets if t == prompts.stop]
    text = ". Mira Olsen met Tavi in Oslo\n"
    assert taught == [f"{text} Mira Olsen = person\n", f"{text} Olsen met =\n"]
