"""Fitting a task's slow expert on a frozen trunk's output, and tuning a trunk of the task's own."""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits as bce

from gencner.corpus.examples import Example
from gencner.spanfilter.experts import Expert
from gencner.spanfilter.layers import PRIOR_LOGIT, SpanLayer, logits
from gencner.spanfilter.names import GATE_MARGIN
from gencner.spanfilter.scarcity import (
    held_to_names,
    with_even_odds,
    with_mentions_repeated,
    with_varied_repeats,
)
from gencner.spanfilter.spans import SPAN_WIDTH, Encoded, narrowed, reach_of
from gencner.spanfilter.targets import Targets
from gencner.spanfilter.trunk import Trunk
from gencner.system import hardware
from gencner.training import Run, Schedule, plan_batches, train

ALWAYS_TRAINED_WORDS = 2  # longer spans are trained on only where the gate lets them through
LINK_MARGIN = 3.0  # in log-odds, under the weakest links of the training mentions
LENGTH_MARGIN = 2  # in words, over the longest training mention
RUN_ON_SHARE = 0.3
AMPLE_MENTIONS = 3000
FASTEST_PACE = 3.0
NARROW_ENCODER = 384

Item = TypeVar("Item")


@dataclass(frozen=True, slots=True)
class FilterSettings:
    """`schedule` is the expert's, and `trunk_schedule` that of a trunk of the task's own."""

    schedule: Schedule
    trunk_schedule: Schedule
    encoder_rate: float
    layer_rate: float = 1e-3
    head_rate: float = 3e-3
    dropout: float = 0.3
    gate_weight: float = 0.3  # of the gate's loss, beside the spans'
    inside_weight: float = 8.0  # of a mention's words in the gate's loss: what it drops is lost for good
    background_weight: float = 0.1
    background_passages: int = 8  # in each step
    undone: float = 0.3  # of a tuned encoder's change, which serves text unlike the file's better
    knows_names: bool = True

    def from_scratch(self, mentions: int, hidden: int) -> "FilterSettings":
        """For a trunk that has not learned entities. The fewer the mentions, the larger its steps must be.

        A wide encoder does not bear them as a narrow one does.
        """
        pace = min(max(AMPLE_MENTIONS / max(1, mentions), 1), FASTEST_PACE)
        return replace(
            self,
            encoder_rate=self.encoder_rate * max(1, pace * min(1, NARROW_ENCODER / hidden)),
            layer_rate=self.layer_rate * pace,
            head_rate=self.head_rate * pace,
            undone=0,  # it has no knowledge of entities to go back to
            knows_names=False,
        )


class Passage(NamedTuple):
    """A labelled passage with a frozen trunk's output.

    In the background, the spans of `example` are likely mentions that nobody labelled, and are spared.
    """

    example: Example
    encoded: Encoded


class _Layers(nn.Module):
    """An expert in a form that can be differentiated."""

    def __init__(self, start: Expert, labels: Sequence[str], settings: FilterSettings) -> None:
        super().__init__()
        self._start, self._labels, self._settings = start, labels, settings
        self.spans = SpanLayer(start.parts.shape[1])
        self.spans.load_state_dict(
            {"parts.weight": torch.tensor(start.parts), "lengths.weight": torch.tensor(start.lengths)}
        )
        self.head, self.gate = nn.Parameter(torch.tensor(start.head)), nn.Parameter(torch.tensor(start.gate))
        self.to(hardware.device())

    def rates(self) -> list[tuple[float, list[nn.Parameter]]]:
        settings = self._settings
        return [
            (settings.layer_rate, [*self.spans.parameters()]),
            (settings.head_rate, [self.head, self.gate]),
        ]

    def expert(self) -> Expert:
        weights = self.spans.parts.weight, self.spans.lengths.weight, self.head, self.gate
        parts, lengths, head, gate = (weight.detach().cpu().half().float().numpy() for weight in weights)
        return replace(self._start, parts=parts, lengths=lengths, head=head, gate=gate)

    def loss(self, states: Tensor, links: Tensor, batch: Sequence[Example]) -> tuple[Tensor, Targets]:
        states, links = _dropped(states, self._settings.dropout), _run_on(links.detach())
        of_words = logits(states, self.gate).float()
        near = (of_words > 0).any(dim=1).cpu().numpy() | _inside(batch)
        near |= np.roll(near, 1) | np.roll(near, -1)
        reach = self._reach(links)
        rows, _, gated = narrowed(links.detach().cpu().numpy(), near, reach)
        reach = reach.clip(max=ALWAYS_TRAINED_WORDS)
        reach[rows] = np.maximum(reach[rows], gated)
        targets = Targets.of(batch, self._labels, reach)
        inside = targets.inside.to(states.device)
        weights = 1 + (self._settings.inside_weight - 1) * inside
        of_gate = bce(of_words - GATE_MARGIN, inside, weights, reduction="sum")
        return self._span_loss(states, links, targets) + self._settings.gate_weight * of_gate, targets

    def background_loss(self, states: Tensor, links: Tensor, batch: Sequence[Example]) -> Tensor:
        """Only what passes the gate could be a false hit, so the rest is never projected."""
        free = ~_inside(batch)
        of_words = logits(states, self.gate).float()
        of_gate = nn.functional.softplus(of_words[torch.from_numpy(free)] - GATE_MARGIN).sum()
        passed = (of_words > 0).any(dim=1).cpu().numpy() & free
        rows, kept_links, reach = narrowed(links.detach().cpu().numpy(), passed, self._reach(links))
        kept = _dropped(states[torch.from_numpy(rows)], self._settings.dropout)
        targets = Targets.of([], self._labels, reach)
        of_spans = self._span_loss(kept, torch.from_numpy(kept_links).to(states.device), targets)
        return self._settings.background_weight * (of_spans + self._settings.gate_weight * of_gate)

    def _reach(self, links: Tensor) -> np.ndarray:
        return reach_of(links.detach().cpu().numpy(), self._start.link_floor, self._start.longest)

    def _span_loss(self, states: Tensor, links: Tensor, targets: Targets) -> Tensor:
        of_spans = logits(self.spans(states, links, targets.spans), self.head).float()
        mentions = targets.mentions.to(states.device)
        if not self._start.exclusive:
            return bce(of_spans, mentions, reduction="sum")
        return nn.functional.pad(of_spans, (0, 1)).logsumexp(dim=1).sum() - (of_spans * mentions).sum()


def untrained_expert(hidden: int, labels: int, seed: int) -> Expert:
    """For a trunk that is not the foundation's, and so cannot start from the labels' names."""
    torch.manual_seed(seed)
    layer = SpanLayer(hidden).requires_grad_(False)
    head, gate = (np.zeros((labels, width + 1), np.float32) for width in (SPAN_WIDTH, hidden))
    head[:, -1], gate[:, -1] = PRIOR_LOGIT, GATE_MARGIN - 2
    return Expert(layer.parts.weight.numpy(), layer.lengths.weight.numpy(), head, gate, 0, 0, False)


def fit_expert(
    start: Expert,
    labels: Sequence[str],
    passages: Sequence[Passage],
    background: Sequence[Passage],
    settings: FilterSettings,
    run: Run,
) -> Expert:
    layers = _Layers(_fitted_to_mentions(start, passages), labels, settings)

    def as_inputs(batch: Sequence[Passage]) -> tuple[Tensor, Tensor, list[Example]]:
        states, links = (
            torch.from_numpy(a).to(layers.head.device) for a in Encoded.joined([p.encoded for p in batch])
        )
        return states.float(), links, [passage.example for passage in batch]

    def loss_of(step: tuple[list[Passage], list[Passage]]) -> Tensor:
        own, general = step
        # In bfloat16 these small products are no quicker, and a CPU keeps a kernel for each of their shapes.
        with torch.autocast(hardware.device().type, enabled=False):
            loss, _ = layers.loss(*as_inputs(own))
            return (loss + layers.background_loss(*as_inputs(general)) if general else loss) / len(own)

    counts = Counter(span.label for passage in passages for span in passage.example.spans)
    if not settings.knows_names:
        passages = with_mentions_repeated(passages, lambda passage: passage.example.spans)
    batches = plan_batches(passages, lambda passage: 0, settings.schedule, run.seed)  # nothing is padded
    steps = list(
        zip(batches, _draws(background, settings.background_passages, len(batches), run.seed), strict=True)
    )
    train(layers, layers.rates(), steps, loss_of, run)
    expert = layers.expert()
    if settings.knows_names:
        expert = held_to_names(expert, start, counts.total())
    return with_even_odds(expert, labels, counts)


def tune_trunk(
    trunk: Trunk,
    start: Expert,
    labels: Sequence[str],
    examples: Sequence[Example],
    background: Sequence[Example],
    settings: FilterSettings,
    run: Run,
) -> Expert:
    """Changes `trunk`, and gives the expert that goes with it. `start` was fitted on it as it was."""
    # The trunk has a dropout of its own, and each background passage costs as much as a labelled one.
    fewer = max(1, settings.background_passages // 4)
    weight = settings.background_weight * settings.background_passages / fewer
    layers = _Layers(start, labels, replace(settings, dropout=0.1, background_weight=weight))

    def loss_of(step: tuple[list[Example], list[Example]]) -> Tensor:
        own, general = step
        states, links = trunk.end_to_end([example.words for example in own])
        loss, targets = layers.loss(states, links, own)
        if general:
            loss = loss + layers.background_loss(*trunk.end_to_end([e.words for e in general]), general)
        return (loss + targets.link_loss(links)) / len(own)

    drawn = examples if settings.knows_names else with_varied_repeats(examples, run.seed)
    batches = plan_batches(drawn, trunk.pieces_in, settings.trunk_schedule, run.seed)
    del batches[settings.trunk_schedule.steps(len(examples)) :]  # the repeats are to cost no time
    steps = list(zip(batches, _draws(background, fewer, len(batches), run.seed), strict=True))
    rates = [*trunk.rates(settings.encoder_rate, settings.layer_rate), *layers.rates()]
    to_undo = trunk.encoder.parameters() if settings.undone else ()
    before = [(weight, weight.data.clone()) for weight in to_undo if weight.requires_grad]
    train(nn.ModuleList([trunk, layers]), rates, steps, loss_of, run)
    for weight, as_it_was in before:
        weight.data.lerp_(as_it_was, settings.undone)
    return replace(layers.expert(), link_floor=min(start.link_floor, -2 * LINK_MARGIN))


def _fitted_to_mentions(start: Expert, passages: Sequence[Passage]) -> Expert:
    """The fast expert may prune only spans that are longer, or more weakly linked, than the mentions are."""
    mentions = [(passage, first, end) for passage in passages for first, end, _ in passage.example.spans]
    weakest = [passage.encoded.links[first : end - 1].min(initial=0) for passage, first, end in mentions]
    floor = float(np.quantile([0, *filter(np.isfinite, weakest)], 0.005)) - LINK_MARGIN
    return replace(
        start,
        commonness=None,
        link_floor=min(floor, -2 * LINK_MARGIN),
        longest=max([4, *(end - first for _, first, end in mentions)]) + LENGTH_MARGIN,
        exclusive=len({(id(passage), first, end) for passage, first, end in mentions}) == len(mentions),
    )


def _draws(items: Sequence[Item], count: int, steps: int, seed: int) -> list[list[Item]]:
    """A batch for every step, with no repeat until all have been drawn."""
    shuffled = random.Random(seed).sample(items, len(items))
    return [
        [shuffled[(step * count + n) % len(items)] for n in range(count) if items] for step in range(steps)
    ]


def _inside(batch: Sequence[Example]) -> np.ndarray:
    flags = [np.zeros(len(example.words), bool) for example in batch]
    for own, example in zip(flags, batch, strict=True):
        for first, end, _ in example.spans:
            own[first:end] = True
    return np.concatenate(flags)


def _run_on(links: Tensor) -> Tensor:
    """Some passages run on into the next, or single sentences would teach nothing about spans across ends."""
    runs_on = links.isinf() & (torch.rand_like(links) < RUN_ON_SHARE)
    runs_on[-1] = False
    return links.masked_fill(runs_on, -1)


def _dropped(states: Tensor, share: float) -> Tensor:
    """Dropout. Torch's own draws its mask several times more slowly on a CPU."""
    return states * (torch.rand_like(states) >= share) / (1 - share)
