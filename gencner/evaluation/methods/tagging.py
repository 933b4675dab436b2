"""The tagging baselines: one softmax over the BIO tags so far, fine-tuned plainly or as ExtendNER."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, kl_div

from gencner.corpus.examples import Example, to_examples
from gencner.corpus.metrics import Counts
from gencner.evaluation.methods.baseline import Baseline, Loss
from gencner.evaluation.methods.bio import OUTSIDE, read_spans, viterbi
from gencner.evaluation.methods.interface import Bench, Proposals
from gencner.evaluation.methods.tagger import CosineTagger, Tagger
from gencner.evaluation.spec import TaggerSettings
from gencner.learning.task_data import TaskData
from gencner.training import mixed_precision

CFNER_STUDENT_TEMPERATURE = 2.0
CFNER_LATER_PACE = 0.2
OFFSETS = sorted(np.arange(-8, 2.5, 0.5).tolist(), key=abs)  # in logits; of equals, the smallest wins


class TaggingMethod(Baseline[Tagger]):
    """The two benchmarks' code differs in classifier, pace, temperature and decoding. Each is followed."""

    def __init__(self, settings: TaggerSettings, bench: Bench) -> None:
        super().__init__(settings, bench)
        self._is_cfner = bench.protocol == "fg-pg"
        self._fits_offset = bool(settings.fit_threshold)
        self._classifier = settings.classifier or ("cosine" if self._is_cfner else "linear")
        self.later_pace = settings.later_pace or (CFNER_LATER_PACE if self._is_cfner else 1.0)

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"classifier": self._classifier, "later_pace": self.later_pace}

    def identity(self, *, is_first: bool) -> object:
        first = self.first_identity("tagger", self._classifier, self._fits_offset)
        return first if is_first else self.settings()

    def new_network(self, seed: int) -> Tagger:
        return (CosineTagger if self._classifier == "cosine" else Tagger)(self.encoder, seed)

    def add_task(self, network: Tagger, data: TaskData) -> None:
        network.add_labels(data.labels)

    def initialise(self, network: Tagger, examples: Sequence[Example]) -> None:
        if isinstance(network, CosineTagger):
            with mixed_precision():
                network.imprint(self.batches(network, [e for e in examples if e.spans], epochs=1, seed=0))

    def loss(self, network: Tagger, teacher: Tagger | None, examples: Sequence[Example]) -> Loss:
        distils = self.settings()["kind"] == "extendner"
        temperature = CFNER_STUDENT_TEMPERATURE if self._is_cfner else 1.0

        def loss_of(batch: list[Example]) -> Tensor:
            sentences, tags = [example.words for example in batch], network.tags(batch)
            logits, _ = network(sentences)
            if not (teacher and distils):
                return cross_entropy(logits.transpose(1, 2), tags)
            with torch.no_grad():
                remembered, _ = teacher(sentences)
            return extendner_loss(logits, remembered, tags, temperature)

        return loss_of

    def propose(self, network: Tagger, sentences: Sequence[Sequence[str]]) -> list[Proposals]:
        logits, _ = network(sentences)
        rows = zip(sentences, logits.log_softmax(dim=-1).cpu().numpy(), strict=True)
        return [self._decoded(padded[: len(words)], network.labels) for words, padded in rows]

    @torch.no_grad()
    def conclude(
        self, network: Tagger, loss: Loss, data: TaskData, previous: Path | None, folder: Path
    ) -> dict[str, float]:
        """A slice is rich in its own label, which then outbids old labels that the tagger still knows."""
        if not self._fits_offset:
            return {}
        scored: list[tuple[Example, np.ndarray]] = []
        for batch in self.batches(network, to_examples(data.dev), epochs=1, seed=0):
            logits, _ = network([example.words for example in batch])
            scored += zip(batch, logits.cpu().numpy(), strict=True)
        is_new = np.arange(2 * len(network.labels) + 1) > 2 * (len(network.labels) - len(data.labels))

        def f1_with(offset: float) -> float:
            counts = Counts()
            for example, padded in scored:
                decoded = self._decoded(padded[: len(example.words)] + offset * is_new, network.labels)
                found = {(*span, label) for label in data.labels for span in decoded.get(label, ())}
                counts += Counts(len(found.intersection(example.spans)), len(found), len(example.spans))
            return counts.f1

        offset = max(OFFSETS, key=f1_with)
        network.shift_newest(len(data.labels), offset)
        return {"offset": offset, "f1_without_offset": f1_with(0), "f1_with_offset": f1_with(offset)}

    def _decoded(self, scores: np.ndarray, labels: Sequence[str]) -> Proposals:
        """From [word, tag]. A word's scores may all be off by the same amount."""
        tags = viterbi(scores) if self.bench.protocol == "spankl" else scores.argmax(-1).tolist()
        return read_spans(tags, labels)


def extendner_loss(logits: Tensor, teacher_logits: Tensor, tags: Tensor, temperature: float) -> Tensor:
    """Cross-entropy on the new labels' words, and on all others KL from a teacher that lacks the new tags."""
    is_new = tags > OUTSIDE
    entropy = cross_entropy(logits[is_new], tags[is_new], reduction="sum")
    divergence = logit_distillation(logits / temperature, teacher_logits, tags)
    return entropy / is_new.sum().clamp(min=1) + divergence


def logit_distillation(logits: Tensor, teacher_logits: Tensor, tags: Tensor) -> Tensor:
    """Mean KL on the O words. The student's softmax is over all tags, so the new ones are pushed down."""
    is_outside = tags == OUTSIDE
    student = logits[is_outside].log_softmax(dim=-1)[:, : teacher_logits.shape[-1]]
    divergence = kl_div(student, teacher_logits[is_outside].softmax(dim=-1), reduction="sum")
    return divergence / is_outside.sum().clamp(min=1)
