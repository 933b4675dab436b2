"""The span baselines: SpanKL, FSE with its ablations, and the non-continual upper bound."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits as bce

from gencner.corpus.examples import Example
from gencner.evaluation.methods.baseline import Baseline, Loss
from gencner.evaluation.methods.fse import FseNetwork, Vectors, bernoulli_kl, fused_logits, slow_logits
from gencner.evaluation.methods.grids import gold_grid, over_spans, sampled, span_grid, span_lengths
from gencner.evaluation.methods.interface import Bench, Proposals, System
from gencner.evaluation.spec import SpanBaseline
from gencner.learning.task_data import TaskData
from gencner.spanfilter.bilinear import WIDTH
from gencner.store.pretrained import Pretrained
from gencner.text.windows import Span

LENGTH_LIMIT = 10


@dataclass(frozen=True, slots=True)
class Variant:
    fast_expert: Literal["shared", "by task", "none"] = "shared"
    sampling: bool = True
    max_words: float = math.inf


VARIANTS = {
    "fse": Variant(),
    "upper-bound": Variant(),
    "spankl": Variant("none", sampling=False),
    "no-fast-expert": Variant("none"),
    "unshared-fast-expert": Variant("by task"),
    "no-sampling": Variant(sampling=False),
    "length-limit": Variant("none", max_words=LENGTH_LIMIT),
}


class SpanNetwork(FseNetwork):
    """The product's filter, with the switches that the papers' comparisons need."""

    def __init__(self, encoder: Pretrained, seed: int, variant: Variant) -> None:
        super().__init__(encoder, seed)
        self.variant = variant
        self.own_fast_experts = nn.ModuleList()
        self.task_sizes: list[int] = []

    def add_task(self, name: str, labels: Sequence[str]) -> None:
        super().add_task(name, labels)
        self.task_sizes.append(len(labels))
        if self.variant.fast_expert == "by task":
            expert = nn.Linear(self.fast_expert.in_features, 2 * WIDTH)
            self.own_fast_experts.append(expert.to(self.shapes.weight.device))

    def logits(self, inputs: Sequence[Tensor]) -> Tensor:
        """[sentence, label, first word, last word]"""
        vectors: Vectors = self(*inputs)
        match self.variant.fast_expert:
            case "shared":
                return fused_logits(vectors)
            case "none":
                return slow_logits(vectors)
        starts, ends = (side.split(self.task_sizes, dim=1) for side in (vectors.starts, vectors.ends))
        by_task = [
            fused_logits(vectors._replace(links=self._links(expert, vectors.words), starts=start, ends=end))
            for expert, start, end in zip(self.own_fast_experts, starts, ends, strict=True)
        ]
        return torch.cat(by_task, dim=1)

    def _links(self, expert: nn.Module, words: Tensor) -> Tensor:
        with torch.autocast(words.device.type, enabled=False):
            left, right = expert(self.dropout(words.float())).chunk(2, dim=-1)
            links: Tensor = (left[:, :-1] * right[:, 1:]).sum(-1) / math.sqrt(WIDTH)
            return links


class SpanMethod(Baseline[SpanNetwork]):
    def __init__(self, settings: SpanBaseline, bench: Bench) -> None:
        super().__init__(settings, bench)
        self.is_cumulative = settings.kind == "upper-bound"
        self._variant = VARIANTS[settings.ablation or settings.kind]

    def identity(self, *, is_first: bool) -> object:
        return self.first_identity(self._variant) if is_first else self.settings()

    def new_network(self, seed: int) -> SpanNetwork:
        return SpanNetwork(self.encoder, seed, self._variant)

    def add_task(self, network: SpanNetwork, data: TaskData) -> None:
        network.add_task(data.task, [label for label in data.labels if label not in network.labels])

    def loss(self, network: SpanNetwork, teacher: SpanNetwork | None, examples: Sequence[Example]) -> Loss:
        distilled = len(teacher.labels) if teacher and not self.is_cumulative else 0

        def loss_of(batch: list[Example]) -> Tensor:
            inputs = network.inputs(network.encode([example.words for example in batch]))
            logits = network.logits(inputs)
            gold = gold_grid(batch, network.labels[distilled:]).to(logits.device)
            kept = self._trained_spans(span_grid(batch).to(logits.device), gold)
            loss = over_spans(bce(logits[:, distilled:], gold.float(), reduction="none"), kept)
            if not (teacher and distilled):
                return loss
            with torch.no_grad():
                targets = teacher.logits(inputs)
            return loss + over_spans(bernoulli_kl(targets, logits[:, :distilled]), kept)

        return loss_of

    def propose(self, network: SpanNetwork, sentences: Sequence[Sequence[str]]) -> list[Proposals]:
        logits = network.logits(network.inputs(network.encode(sentences)))
        spans = span_grid([Example(tuple(words), ()) for words in sentences]).to(logits.device)
        found = (logits >= 0) & (spans & (span_lengths(spans) <= self._variant.max_words))[:, None]
        proposals: list[dict[str, dict[Span, float]]] = [defaultdict(dict) for _ in sentences]
        # In double precision, because the scores of sure spans still decide their overlaps.
        scores = logits[found].cpu().double().sigmoid().tolist()
        for (row, label, first, last), score in zip(found.nonzero().tolist(), scores, strict=True):
            proposals[row][network.labels[label]][first, last + 1] = score
        return list(proposals)

    def load(self, tasks: Sequence[TaskData], folder: Path) -> System:
        network = self.restore(tasks, folder)
        is_shared = self._variant.fast_expert == "shared"
        return System({"": partial(self.extract, network)}, network if is_shared else None)

    def _trained_spans(self, spans: Tensor, gold: Tensor) -> Tensor:
        spans = spans & (span_lengths(spans) <= self._variant.max_words)
        return sampled(spans, gold) if self._variant.sampling else spans
