"""Fitting a task's thresholds, unsure band and fusion weight on held-out text.

That may hold twenty mentions or twenty thousand, so the fit is kept from chasing noise: F1 is smoothed over
the threshold, which is pulled to a prior, and a choice that costs time must win by more than luck would.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gencner.corpus.documents import Document, Mention
from gencner.entities import Entity, Mode
from gencner.extraction.cascade import PairScores
from gencner.extraction.overlaps import flatten
from gencner.spanfilter.spans import sigmoid
from gencner.store.manifest import Band, Calibration

THRESHOLDS = np.round([*np.arange(0.05, 0.96, 0.025), 0.965, 0.975, 0.985, 0.99], 3)
PRIOR_THRESHOLD = 0.3
PRIOR_MENTIONS = 1.5  # straying from it by one unit of log-odds must win this many mentions
GENERAL_ADAPTER_THRESHOLD = 0.25  # amid those that were fitted for the starter's labels
WEIGHTS = (0.3, 0.2, 0.4, 0.5, 0.6, 0.8)
NEUTRAL = 0.2  # a check with this probability leaves the filter's score as it is
BAND_HALF_WIDTHS = (0.25, 0.5, 0.75, 1.0, 1.5, 2.0, 3.0)  # in log-odds, around the filter's threshold
NEGLIGIBLE_SCORE = 0.02  # too far under the lowest threshold to count
SMOOTHING = 0.2  # in log-odds
ASKING_COST = 5.0  # F1 points that having the generator read everything must win
BAND_NOISE = 2.5  # standard errors that a band must win by, being the best of many
RESAMPLES = 1000
_Z = 1.96

_UNSCALED = 0.5
OPEN_BAND = Band(low=0, high=1, weight=0.5, threshold=_UNSCALED, share=1, f1=0)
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
    return _fit_threshold(dev, _BY_FILTER)


def fit_generator(dev: DevSet) -> Fit:
    return _fit_threshold(dev, partial(PairScores.by_generator, threshold=_UNSCALED))


def filter_at(dev: DevSet, threshold: float) -> Fit:
    return Fit(threshold, round(_f1(dev.gold, dev.accepted(_BY_FILTER, threshold)), 2))


def gain_over(before: DevSet, after: DevSet) -> tuple[float, float]:
    """What one filter gains over another on the same documents, and the standard error of that."""
    old, new = (dev.accepted(_BY_FILTER, fit_filter(dev).threshold) for dev in (before, after))
    return _gain(before.gold, old, new)


def trial_bands(threshold: float, context: tuple[int, int] | None) -> list[Band]:
    """From narrowest to widest, around the filter's threshold. The last asks about every whole sentence."""
    centre = logit(np.array(threshold))
    edges = [np.round(sigmoid(centre + np.array([-half, half])), 4).tolist() for half in BAND_HALF_WIDTHS]
    reading = {"context": context, "neutral": NEUTRAL if context else None}
    return [
        *(OPEN_BAND.model_copy(update={"low": low, "high": high} | reading) for low, high in edges),
        OPEN_BAND,
    ]


def calibrate(
    dev: DevSet, asked: DevSet, trials: Sequence[Band], *, always_ask: bool = False, budget: float = 1.0
) -> tuple[Calibration, dict[Mode, float]]:
    """The fitted values, and each mode's F1 with them.

    `asked` is the part of `dev` that holds the generator's answers for all of the `trials`. A band's F1 is
    the filter's on all of `dev`, plus what the band gains over it there.
    """
    fast = fit_filter(dev)
    alone = Calibration.never_asking(*fast)
    if not trials:
        untried = alone.model_copy(update={"generate_threshold": GENERAL_ADAPTER_THRESHOLD})
        return untried, {"cascade": fast.f1, "fast": fast.f1}
    generate = fit_generator(asked)
    fitted = [(0.0, alone.band), *(fit_band(asked, trial, fast) for trial in trials)]
    # A generator that finds nothing only lowers a band's scores, which a few mentions may reward by luck.
    eligible = fitted if generate.f1 else fitted[:1]
    _, best = max((item for item in eligible if item[1].share <= budget), key=lambda item: item[0])
    bands = tuple(band for _, band in fitted)
    band = bands[-1] if always_ask else best
    calibration = Calibration(
        fast_threshold=fast.threshold, generate_threshold=generate.threshold, band=band, bands=bands
    )
    return calibration, {"cascade": band.f1, "generate": generate.f1, "fast": fast.f1}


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


def fit_band(dev: DevSet, trial: Band, fast: Fit, weights: Sequence[float] = WEIGHTS) -> tuple[float, Band]:
    """The band with its best weight, and its merit. It keeps the threshold that more text fitted."""
    pairs, gold, by_filter = dev.pairs, dev.gold, dev.accepted(_BY_FILTER, fast.threshold)
    shown = [{excerpt.shown for excerpt in pair.unsure(trial)} for pair in pairs]
    share = round(sum(map(bool, shown)) / len(shown), 4)
    words_read = sum(end - first for spans in shown for first, end in spans)
    cost = ASKING_COST * words_read / sum(len(pair.window.words) for pair in pairs)
    candidates = []
    for weight in weights:
        band = trial.model_copy(update={"weight": weight, "share": share})
        gain, noise = _gain(
            gold, by_filter, dev.accepted(partial(PairScores.by_cascade, band=band), fast.threshold)
        )
        fitted = {"threshold": fast.threshold, "f1": round(min(100, max(0, fast.f1 + gain)), 2)}
        candidates.append((gain, gain - cost - BAND_NOISE * noise, band.model_copy(update=fitted)))
    return max(candidates, key=lambda item: item[0])[1:]


def _fit_threshold(dev: DevSet, scorer: _Scorer) -> Fit:
    gold = dev.gold
    rows = [(score, mention in gold) for mention, score in dev.candidates(scorer)]
    scores, hits = np.array(rows, dtype=float).reshape(-1, 2).T
    margins = logit(scores) - logit(THRESHOLDS)[:, None]

    def f1(accepted: np.ndarray) -> np.ndarray:
        return np.asarray(200 * (accepted @ hits) / (accepted.sum(axis=-1) + len(gold)))

    # One mention is worth about 50 / mentions F1 points.
    pull = PRIOR_MENTIONS * 50 / len(gold) * (logit(THRESHOLDS) - logit(np.array(PRIOR_THRESHOLD))) ** 2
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
