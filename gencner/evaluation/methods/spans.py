"""The span baselines: SpanKL, FSE with its ablations, and the non-continual upper bound."""

import json
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits as bce

from gencner.corpus.examples import Example
from gencner.entities import DEFAULT_THRESHOLD
from gencner.evaluation.methods.baseline import Baseline, Loss, proposals_in, size_of
from gencner.evaluation.methods.fse import FseNetwork, Vectors, bernoulli_kl, fused_logits, slow_logits
from gencner.evaluation.methods.grids import gold_grid, over_spans, sampled, span_grid, span_lengths
from gencner.evaluation.methods.interface import Bench, Proposals, System
from gencner.evaluation.spec import SpanBaseline
from gencner.extraction.cascade import PairScores, rescale
from gencner.learning.fitting import NEGLIGIBLE_SCORE, DevSet, fit_filter
from gencner.learning.task_data import TaskData
from gencner.spanfilter.bilinear import WIDTH
from gencner.store.pretrained import Pretrained
from gencner.text.windows import Span, split_windows
from gencner.training import mixed_precision

LENGTH_LIMIT = 10
THRESHOLDS = "thresholds.json"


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
        self._uses_thresholds, self._freezes_old_heads = settings.fit_threshold, settings.freeze_old_heads
        self.later_pace = settings.later_pace or 1.0

    def identity(self, *, is_first: bool) -> object:
        """Thresholds are always fitted, so a method that uses them shares the models of one that does not."""
        learning: dict[str, Any] = {k: v for k, v in self.settings().items() if k != "fit_threshold"}
        return self.first_identity(self._variant) if is_first else learning

    def new_network(self, seed: int) -> SpanNetwork:
        return SpanNetwork(self.encoder, seed, self._variant)

    def add_task(self, network: SpanNetwork, data: TaskData) -> None:
        network.add_task(data.task, [label for label in data.labels if label not in network.labels])

    def frozen(self, network: SpanNetwork) -> list[nn.Parameter]:
        """A slice may hold no mention of an old label, whose head would then only ever be pushed down."""
        *old, _ = network.slow_experts.values()
        return [weight for head in old for weight in head.parameters()] if self._freezes_old_heads else []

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
        return self._scored(network, DEFAULT_THRESHOLD, sentences)

    def conclude(
        self, network: SpanNetwork, loss: Loss, data: TaskData, previous: Path | None, folder: Path
    ) -> dict[str, float]:
        """Fit the task's threshold as `learn` does. Earlier tasks keep theirs, since their dev is gone."""
        windows = [split_windows(document.text) for document in data.dev]
        with mixed_precision():
            proposed = proposals_in(windows, partial(self._scored, network, NEGLIGIBLE_SCORE), data.labels)
        evidence = [
            [PairScores(window, label, found[label]) for window, found in own for label in found]
            for own in proposed
        ]
        fit = fit_filter(DevSet(data.dev, evidence))
        earlier = json.loads((previous / THRESHOLDS).read_text()) if previous else {}
        (folder / THRESHOLDS).write_text(json.dumps(earlier | dict.fromkeys(data.labels, fit.threshold)))
        return {"threshold": fit.threshold, "f1_at_threshold": fit.f1}

    def load(self, tasks: Sequence[TaskData], folder: Path) -> System:
        network = self.restore(tasks, folder)
        propose = partial(self.propose, network)
        if self._uses_thresholds:
            propose = partial(self._over_thresholds, network, json.loads((folder / THRESHOLDS).read_text()))
        is_shared = self._variant.fast_expert == "shared"
        return System({"": partial(self.extract, propose)}, network if is_shared else None, size_of(network))

    def _scored(
        self, network: SpanNetwork, lowest: float, sentences: Sequence[Sequence[str]]
    ) -> list[Proposals]:
        logits = network.logits(network.inputs(network.encode(sentences)))
        spans = span_grid([Example(tuple(words), ()) for words in sentences]).to(logits.device)
        allowed = spans & (span_lengths(spans) <= self._variant.max_words)
        found = (logits >= math.log(lowest / (1 - lowest))) & allowed[:, None]
        proposals: list[dict[str, dict[Span, float]]] = [defaultdict(dict) for _ in sentences]
        # In double precision, because the scores of sure spans still decide their overlaps.
        scores = logits[found].cpu().double().sigmoid().tolist()
        for (row, label, first, last), score in zip(found.nonzero().tolist(), scores, strict=True):
            proposals[row][network.labels[label]][first, last + 1] = score
        return list(proposals)

    def _over_thresholds(
        self, network: SpanNetwork, thresholds: Mapping[str, float], sentences: Sequence[Sequence[str]]
    ) -> list[Proposals]:
        """Each label's threshold lands on 0.5 before overlaps are resolved, as in the product."""
        return [
            {
                label: {
                    span: rescale(p, thresholds[label]) for span, p in spans.items() if p >= thresholds[label]
                }
                for label, spans in found.items()
            }
            for found in self._scored(network, min(thresholds.values()), sentences)
        ]

    def _trained_spans(self, spans: Tensor, gold: Tensor) -> Tensor:
        spans = spans & (span_lengths(spans) <= self._variant.max_words)
        return sampled(spans, gold) if self._variant.sampling else spans
