"""Fitting a task's thresholds on held-out text.

That may hold twenty mentions or twenty thousand, so the fit is kept from chasing noise: F1 is smoothed over
the threshold, which is pulled to a prior.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gencner.corpus.documents import Document, Mention
from gencner.entities import Entity
from gencner.extraction.cascade import PairScores
from gencner.extraction.overlaps import flatten
from gencner.spanfilter.spans import sigmoid
from gencner.store.manifest import Band

THRESHOLDS = np.round([*np.arange(0.05, 0.96, 0.025), 0.965, 0.975, 0.985, 0.99], 3)
FILTER_PRIOR = 0.3
GENERATOR_PRIOR = 0.2  # lower, since a mention's probability is shared among its indices and its bounds
PRIOR_MENTIONS = 1.5  # a threshold that strays from its prior by one unit of log-odds must win this many
NEGLIGIBLE_SCORE = 0.02  # too far under the lowest threshold to count
SMOOTHING = 0.2  # in log-odds
RESAMPLES = 1000
_Z = 1.96

_UNSCALED = 0.5
_Scorer = Callable[[PairScores, str], list[Entity]]
_Found = set[tuple[int, Mention]]
"""Mentions, each with its document's position."""

_BY_FILTER: _Scorer = partial(PairScores.by_filter, threshold=_UNSCALED)


class Fit(NamedTuple):
    threshold: float
    f1: float


@dataclass(frozen=True, slots=True)
class DevSet:
    """Held-out documents, each with the scores of all of its pairs."""

    documents: Sequence[Document]
    evidence: Sequence[Sequence[PairScores]]

    @classmethod
    def joined(cls, parts: Sequence["DevSet"]) -> "DevSet":
        return cls(
            [d for part in parts for d in part.documents], [e for part in parts for e in part.evidence]
        )

    @property
    def pairs(self) -> list[PairScores]:
        return [pair for pairs in self.evidence for pair in pairs]

    @property
    def gold(self) -> _Found:
        return {(at, mention) for at, document in enumerate(self.documents) for mention in document.mentions}

    @property
    def mentions(self) -> int:
        return sum(len(document.mentions) for document in self.documents)

    def candidates(self, scorer: _Scorer) -> Iterator[tuple[tuple[int, Mention], float]]:
        """Overlaps are resolved by score, so resolving them once serves every threshold."""
        nested = is_nested(self.documents)
        for at, (document, pairs) in enumerate(zip(self.documents, self.evidence, strict=True)):
            scored = (pair for pair in pairs if pair.filtered or pair.answers)
            found = [e for pair in scored for e in scorer(pair, document.text) if e.score >= NEGLIGIBLE_SCORE]
            for e in found if nested else flatten(found):
                yield (at, Mention(e.start, e.end, e.label)), e.score

    def accepted(self, scorer: _Scorer, threshold: float) -> _Found:
        return {mention for mention, score in self.candidates(scorer) if score >= threshold}


def is_nested(documents: Sequence[Document]) -> bool:
    return any(a.end > b.start for document in documents for a, b in pairwise(document.mentions))


def fit_filter(dev: DevSet) -> Fit:
    return _fit_threshold(dev, _BY_FILTER, FILTER_PRIOR)


def fit_generator(dev: DevSet) -> Fit:
    return _fit_threshold(dev, partial(PairScores.by_generator, threshold=_UNSCALED), GENERATOR_PRIOR)


def filter_at(dev: DevSet, threshold: float) -> Fit:
    return Fit(threshold, round(_f1(dev.gold, dev.accepted(_BY_FILTER, threshold)), 2))


def gain_over(before: DevSet, after: DevSet) -> tuple[float, float]:
    """What one filter gains over another on the same documents, and the standard error of that."""
    old, new = (dev.accepted(_BY_FILTER, fit_filter(dev).threshold) for dev in (before, after))
    return _gain(before.gold, old, new)


def f1_interval(dev: DevSet, threshold: float) -> tuple[float, float]:
    """95%, and the wider of two: a bootstrap knows that errors cluster, and Wilson's that few say little."""
    gold, found = dev.gold, dev.accepted(_BY_FILTER, threshold)
    hits, either = (
        np.bincount([at for at, _ in mentions], minlength=len(dev.documents))
        for mentions in (gold & found, gold | found)
    )
    share, spread = hits.sum() / either.sum(), _Z**2 / either.sum()
    margin = math.sqrt(spread * share * (1 - share) + spread**2 / 4)
    wilson = (share + spread / 2 + np.array([-margin, margin])) / (1 + spread)
    generator = np.random.default_rng(0)
    draws = (generator.integers(len(hits), size=len(hits)) for _ in range(RESAMPLES))
    resampled = np.percentile([hits[draw].sum() / max(1, either[draw].sum()) for draw in draws], [2.5, 97.5])
    low, high = (
        200 * each / (1 + each) for each in (min(wilson[0], resampled[0]), max(wilson[1], resampled[1]))
    )
    return round(max(0.0, float(low)), 2), round(float(high), 2)


def filter_recall(dev: DevSet, band: Band) -> float:
    """The share of gold mentions that the filter finds or passes on: those it scores from the band up."""
    floor = min(band.low, band.threshold)
    found = {
        (at, Mention(entity.start, entity.end, entity.label))
        for at, (document, pairs) in enumerate(zip(dev.documents, dev.evidence, strict=True))
        for pair in pairs
        for entity in _BY_FILTER(pair, document.text)
        if entity.score >= floor
    }
    return round(100 * len(found & dev.gold) / dev.mentions, 2)


def gains_of_bands(dev: DevSet, bands: Sequence[Band], threshold: float) -> Iterator[tuple[float, float]]:
    """What `cascade` gains over the filter with each band, and the standard error of that."""
    gold, by_filter = dev.gold, dev.accepted(_BY_FILTER, threshold)
    for band in bands:
        yield _gain(gold, by_filter, dev.accepted(partial(PairScores.by_cascade, band=band), threshold))


def _fit_threshold(dev: DevSet, scorer: _Scorer, prior: float) -> Fit:
    gold = dev.gold
    rows = [(score, mention in gold) for mention, score in dev.candidates(scorer)]
    scores, hits = np.array(rows, dtype=float).reshape(-1, 2).T
    margins = logit(scores) - logit(THRESHOLDS)[:, None]

    def f1(accepted: np.ndarray) -> np.ndarray:
        return np.asarray(200 * (accepted @ hits) / (accepted.sum(axis=-1) + len(gold)))

    # One mention is worth about 50 / mentions F1 points.
    pull = PRIOR_MENTIONS * 50 / len(gold) * (logit(THRESHOLDS) - logit(np.array(prior))) ** 2
    best = int((f1(sigmoid(margins / SMOOTHING)) - pull).argmax())
    return Fit(float(THRESHOLDS[best]), round(float(f1(margins[best] >= 0)), 2))


def _gain(gold: _Found, before: _Found, after: _Found) -> tuple[float, float]:
    """In F1, with its standard error: each mention on which they differ could have gone either way."""
    noise = 100 * math.sqrt(len(before ^ after)) / (len(before) + len(gold))
    return _f1(gold, after) - _f1(gold, before), noise


def _f1(gold: _Found, found: _Found) -> float:
    return 200 * len(found & gold) / (len(found) + len(gold))


def logit(scores: np.ndarray) -> np.ndarray:
    clipped = np.clip(scores, 1e-6, 1 - 1e-6)
    return np.asarray(np.log(clipped / (1 - clipped)))
