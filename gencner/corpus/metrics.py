"""Precision, recall and F1 on exact offsets, from 0 to 100."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from gencner.corpus.documents import Mention
from gencner.entities import Result


@dataclass(frozen=True, slots=True)
class Counts:
    hits: int = 0
    predicted: int = 0
    gold: int = 0

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(self.hits + other.hits, self.predicted + other.predicted, self.gold + other.gold)

    @property
    def precision(self) -> float:
        return 100 * self.hits / max(1, self.predicted)

    @property
    def recall(self) -> float:
        return 100 * self.hits / max(1, self.gold)

    @property
    def f1(self) -> float:
        return 200 * self.hits / max(1, self.predicted + self.gold)

    def to_dict(self) -> dict[str, float]:
        return {name: round(getattr(self, name), 2) for name in ("precision", "recall", "f1")}


@dataclass(frozen=True, slots=True)
class Scores:
    labels: dict[str, Counts]

    @property
    def micro(self) -> Counts:
        return sum(self.labels.values(), Counts())

    def to_dict(self) -> dict[str, Any]:
        labels = {name: counts.to_dict() | {"support": counts.gold} for name, counts in self.labels.items()}
        return {"micro": self.micro.to_dict(), "labels": labels}


def mentions_of(result: Result) -> list[Mention]:
    return [Mention(entity.start, entity.end, entity.label) for entity in result.entities]


def score(
    gold: Iterable[Collection[Mention]], predicted: Iterable[Collection[Mention]], labels: Iterable[str]
) -> Scores:
    """Compare two sets of mentions for each document. Other labels than `labels` are ignored."""
    hits, guessed, wanted = Counter[str](), Counter[str](), Counter[str]()
    for truth, guess in zip(map(set, gold), map(set, predicted), strict=True):
        hits.update(mention.label for mention in truth & guess)
        guessed.update(mention.label for mention in guess)
        wanted.update(mention.label for mention in truth)
    return Scores({label: Counts(hits[label], guessed[label], wanted[label]) for label in labels})


def paired_bootstrap(
    first: Sequence[Counts], second: Sequence[Counts], *, resamples: int = 10_000, seed: int = 0
) -> tuple[float, float]:
    """The 95% interval of F1(first) - F1(second), from each system's counts on the same documents."""
    import numpy as np

    rows = np.array([[(c.hits, c.predicted + c.gold) for c in system] for system in (first, second)])
    generator = np.random.default_rng(seed)
    gains = []
    for _ in range(resamples):
        hits, totals = rows[:, generator.integers(len(first), size=len(first))].sum(axis=1).T
        f1 = 200 * hits / np.maximum(totals, 1)
        gains.append(f1[0] - f1[1])
    low, high = np.percentile(gains, [2.5, 97.5])
    return float(low), float(high)
