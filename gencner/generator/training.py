"""Training a LoRA on tree-packed sentences."""

import math
import random
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import torch
from peft import LoraConfig, PeftModel, get_peft_model
from peft.helpers import disable_input_dtype_casting
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, layer_norm
from torch.nn.utils.rnn import pad_sequence

from gencner.corpus.examples import Example, LabelledSpan
from gencner.generator.decoys import spans_to_check
from gencner.generator.engines.interface import Tokens
from gencner.generator.prompts import Prompts
from gencner.generator.tree import Tree
from gencner.training import Run, Schedule, plan_batches, train

ORDINALS = 12
TAGS = 2 * ORDINALS + 1  # outside, and the first or a later word of each numbered mention
TAGGING_DEPTH = 0.55  # the share of the layers below the tagging head
_CHECKPOINTING_FROM_PARAMETERS = 10**9
_NODES_PER_CPU_PART = 1024  # each keeps megabytes for the backward pass


@dataclass(frozen=True, slots=True)
class GeneratorSettings:
    schedule: Schedule
    rate: float
    rank: int
    learns_checks: bool = True
    most_haste: float = 1.0  # times the rate

    def for_file(self, examples: int) -> "GeneratorSettings":
        """A file too small to come to the schedule's steps takes larger ones."""
        shortfall = max(1.0, self.schedule.min_steps / self.schedule.steps(examples))
        return replace(self, rate=self.rate * min(self.most_haste, math.sqrt(shortfall)))


class Packed(NamedTuple):
    tree: Tree
    targets: list[tuple[int, int]]  # a node, and the token that should follow it
    tags: list[tuple[int, str, int]]  # a node of the text, a label, and the node's tag for that label


class _Part(NamedTuple):
    """A batch or some of it, with their shares of its targets and of its tags."""

    packed: list[Packed]
    target_share: float = 1.0
    tag_share: float = 1.0


def pack(
    example: Example, names: Mapping[str, str], prompts: Prompts, checks: Iterable[LabelledSpan] = ()
) -> Packed:
    """The text, with a branch for each label's count and, below that, one for each of its mentions.

    `names` has the labels to ask about, each with the name to ask by. Each of `checks` gets a branch too.
    """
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
    tags: list[tuple[int, str, int]] = []
    for label, name in names.items():
        spans = [span for span in example.spans if span.label == label]
        teach(prompts.ask_count(name), prompts.count(len(spans)))
        own = [0] * len(words)
        for index, span in enumerate(spans, start=1):
            teach(prompts.ask_mention(name, len(spans), index), prompts.mention(words[span.first : span.end]))
            for position in range(span.first, span.end):
                own[position] = 2 * min(index, ORDINALS) - (position == span.first)
        if not prompts.mentions_see_count:
            teach(prompts.ask_mention(name, len(spans), len(spans) + 1), prompts.mention([]))
        tags += [(node, label, tag) for node, tag in zip(last_nodes, own, strict=True)]
    for span in checks:
        teach(prompts.ask_label(words[span.first : span.end]), prompts.label(span.label))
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
        "attention_mask": torch.where(visible, 0.0, torch.finfo(model.dtype).min).to(model.dtype),
    }
    return {name: tensor.to(model.device) for name, tensor in inputs.items()}


def add_lora(model: Any, rank: int, seed: int, start: Path | None = None) -> PeftModel:
    """A copy of the LoRA in the folder `start`, or else a new one of this `rank`."""
    torch.manual_seed(seed)
    if model.num_parameters() >= _CHECKPOINTING_FROM_PARAMETERS:
        # The older name is deprecated, and the only one in the transformers that vLLM allows.
        enable = (
            getattr(model, "activation_checkpointing_enable", None) or model.gradient_checkpointing_enable
        )
        enable({"use_reentrant": False})
    if start:
        return PeftModel.from_pretrained(model, start, is_trainable=True)
    config = LoraConfig(task_type="CAUSAL_LM", r=rank, lora_alpha=2 * rank, target_modules="all-linear")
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
    start: Path | None = None,
) -> PeftModel:
    adapted = add_lora(model, settings.rank, run.seed, start)
    names, generator = {label: label for label in labels}, random.Random(run.seed)
    packed = [
        pack(e, names, prompts, spans_to_check(e, names, generator) if settings.learns_checks else ())
        for e in examples
    ]
    train_lora(adapted, packed, settings, run)
    return adapted


def train_lora(adapted: PeftModel, packed: Sequence[Packed], settings: GeneratorSettings, run: Run) -> None:
    """Beside the answers, a throw-away head learns to number the mentions as the text is read."""
    model: Any = adapted.get_base_model()
    columns = {label: at for at, label in enumerate(sorted({tag[1] for each in packed for tag in each.tags}))}
    width = model.config.hidden_size
    # It starts at zero, so that its first guesses do not disturb a LoRA that has already learned.
    tagger = nn.Parameter(torch.zeros(len(columns), TAGS, width, device=model.device))
    tagged_layer = round(TAGGING_DEPTH * model.config.num_hidden_layers)

    def loss_of(part: _Part) -> Tensor:
        batch = part.packed
        inputs = model_inputs([each.tree for each in batch], model)
        output = model.base_model(**inputs, use_cache=False, output_hidden_states=True)
        table = [
            (row, n, columns[label], tag) for row, each in enumerate(batch) for n, label, tag in each.tags
        ]
        rows, nodes, labels, tags = torch.tensor(table, device=model.device).T
        asked, among_asked = labels.unique(return_inverse=True)
        states = layer_norm(output.hidden_states[tagged_layer].float(), [width])
        logits = torch.einsum("rnw,ltw->rnlt", states, tagger[asked])[rows, nodes, among_asked]
        answering = answer_loss(model, output.last_hidden_state, batch)
        return part.target_share * answering + part.tag_share * cross_entropy(logits.float(), tags)

    batches = [*map(_Part, plan_batches(packed, lambda each: len(each.tree), settings.schedule, run.seed))]
    weights = [weight for weight in adapted.parameters() if weight.requires_grad]
    parts_of = partial(_parts, most_nodes=_NODES_PER_CPU_PART if model.device.type == "cpu" else math.inf)
    # Under autocast, PEFT's own cast of each input to float32 would be undone at once.
    with disable_input_dtype_casting(adapted, active=model.dtype != torch.float32):
        train(adapted, [(settings.rate, [*weights, tagger])], batches, loss_of, run, parts_of)


def _parts(whole: _Part, most_nodes: float) -> Iterator[_Part]:
    """A task with many labels has large trees, of which a whole batch would take 10 GB."""
    rest = sorted(whole.packed, key=lambda each: -len(each.tree))
    targets, tags = sum(len(each.targets) for each in rest), sum(len(each.tags) for each in rest)
    while rest:
        count = int(min(len(rest), max(1, most_nodes / len(rest[0].tree))))
        part, rest = rest[:count], rest[count:]
        yield _Part(part, sum(len(p.targets) for p in part) / targets, sum(len(p.tags) for p in part) / tags)
