"""Fitting a task's thresholds, unsure band and fusion weight on dev.

A dev set may hold twenty mentions or twenty thousand, so the fit is kept from chasing noise: F1 is
smoothed over the threshold, and each parameter is pulled to a prior with a force that fades as 1/mentions.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gencner.corpus.documents import Document, Mention
from gencner.entities import Entity, Mode, Result
from gencner.extraction.cascade import PairScores
from gencner.extraction.overlaps import flatten
from gencner.store.manifest import Band, Calibration

THRESHOLDS = np.round(np.arange(0.05, 0.96, 0.025), 3)
WEIGHTS = (0.2, 0.3, 0.4, 0.5, 0.6, 0.8)
BAND_HALF_WIDTHS = (0.25, 0.5, 0.75, 1.0, 1.5, 2.0, 3.0)  # in log-odds, around the filter's threshold
NEGLIGIBLE_SCORE = 0.02  # too far under the lowest threshold to count
SMOOTHING = 0.2  # in log-odds
PRIOR_WEIGHT = 0.3
PRIOR_MENTIONS = 0.75  # straying from a prior by one unit must win this many mentions
ASKING_COST = 5.0  # F1 points that having the generator read everything must win
REFINING_SHARE = 0.5

_UNSCALED = 0.5
OPEN_BAND = Band(low=0, high=1, weight=0.5, threshold=_UNSCALED, share=1, f1=0)
_Scorer = Callable[[PairScores, str], list[Entity]]


class _Fit(NamedTuple):
    merit: float
    threshold: float
    f1: float


@dataclass(frozen=True, slots=True)
class DevSet:
    """Documents, each with the evidence on all of its pairs."""

    documents: Sequence[Document]
    evidence: Sequence[Sequence[PairScores]]

    @property
    def pairs(self) -> list[PairScores]:
        return [pair for pairs in self.evidence for pair in pairs]

    @property
    def mentions(self) -> int:
        return sum(len(document.mentions) for document in self.documents)


def is_nested(documents: Sequence[Document]) -> bool:
    return any(a.end > b.start for document in documents for a, b in pairwise(document.mentions))


def trial_bands(dev: DevSet, context: tuple[int, int] | None) -> list[Band]:
    """From narrowest to widest, around the filter's threshold. The last asks about every whole sentence."""
    centre = logit(np.array(fit_filter(dev).threshold))
    edges = [np.round(sigmoid(centre + np.array([-half, half])), 4).tolist() for half in BAND_HALF_WIDTHS]
    around = [
        OPEN_BAND.model_copy(update={"low": low, "high": high, "context": context}) for low, high in edges
    ]
    return [*around, OPEN_BAND]


def calibrate(
    dev: DevSet, trials: Sequence[Band], *, always_ask: bool = False, budget: float = 1.0
) -> tuple[Calibration, dict[Mode, float]]:
    """The fitted values, and each mode's F1 with them. `dev` holds the answers for all of the trials."""
    fast = fit_filter(dev)
    generate = _fit_threshold(dev, partial(PairScores.by_generator, threshold=_UNSCALED))
    never = Band(low=1, high=1, weight=0, threshold=fast.threshold, share=0, f1=fast.f1)
    fitted = [(fast.merit, never), *(_fit_band(dev, trial) for trial in trials)]
    # A generator that finds nothing only lowers a band's scores, which a small dev set may reward by luck.
    eligible = fitted if generate.f1 else fitted[:1]
    _, best = max((item for item in eligible if item[1].share <= budget), key=lambda item: item[0])
    bands = tuple(band for _, band in fitted)
    band = bands[-1] if always_ask else best
    calibration = Calibration(
        fast_threshold=fast.threshold, generate_threshold=generate.threshold, band=band, bands=bands
    )
    return calibration, {"cascade": band.f1, "generate": generate.f1, "fast": fast.f1}


def fit_filter(dev: DevSet) -> _Fit:
    return _fit_threshold(dev, partial(PairScores.by_filter, threshold=_UNSCALED))


def _fit_band(dev: DevSet, trial: Band) -> tuple[float, Band]:
    """The band with its best weight and threshold, and its merit after the cost of asking."""
    shown = [{excerpt.shown for excerpt in pair.unsure(trial)} for pair in dev.pairs]
    share = round(sum(map(bool, shown)) / len(shown), 4)
    words_read = sum(end - first for spans in shown for first, end in spans)
    cost = ASKING_COST * words_read / sum(len(pair.window.words) for pair in dev.pairs)
    candidates = []
    for weight in WEIGHTS:
        band = trial.model_copy(update={"weight": weight, "share": share})
        fit = _fit_threshold(dev, partial(PairScores.by_cascade, band=band))
        merit = fit.merit - cost - _pull(dev) * ((weight - PRIOR_WEIGHT) / 0.3) ** 2
        candidates.append((merit, band.model_copy(update={"threshold": fit.threshold, "f1": fit.f1})))
    return max(candidates, key=lambda item: item[0])


def _fit_threshold(dev: DevSet, scorer: _Scorer) -> _Fit:
    """Overlaps are resolved by score, so resolving them once serves every threshold."""
    nested = is_nested(dev.documents)
    rows = []
    for document, pairs in zip(dev.documents, dev.evidence, strict=True):
        entities = [e for pair in pairs for e in scorer(pair, document.text) if e.score >= NEGLIGIBLE_SCORE]
        gold = set(document.mentions)
        rows += [
            (e.score, (e.start, e.end, e.label) in gold) for e in (entities if nested else flatten(entities))
        ]
    scores, hits = np.array(rows, dtype=float).reshape(-1, 2).T
    margins = logit(scores) - logit(THRESHOLDS)[:, None]

    def f1(accepted: np.ndarray) -> np.ndarray:
        return np.asarray(200 * (accepted @ hits) / (accepted.sum(axis=-1) + dev.mentions))

    merits = f1(sigmoid(margins / SMOOTHING)) - _pull(dev) * logit(THRESHOLDS) ** 2
    best = int(merits.argmax())
    return _Fit(float(merits[best]), float(THRESHOLDS[best]), round(float(f1(margins[best] >= 0)), 2))


def filter_recall(dev: DevSet, band: Band) -> float:
    """The share of gold mentions that the filter finds or passes on: those it scores from the band up."""
    floor = min(band.low, band.threshold)
    found = sum(
        entity.score >= floor and Mention(entity.start, entity.end, entity.label) in document.mentions
        for document, pairs in zip(dev.documents, dev.evidence, strict=True)
        for pair in pairs
        for entity in pair.by_filter(document.text, _UNSCALED)
    )
    return round(100 * found / dev.mentions, 2)


def refinements(documents: Sequence[Document], earlier: Sequence[Result]) -> dict[str, tuple[str, ...]]:
    """A new label refines an earlier one that claims most of its mentions, as `band` does `organization`."""
    totals = Counter(mention.label for document in documents for mention in document.mentions)
    claimed = Counter(
        (mention.label, entity.label)
        for document, result in zip(documents, earlier, strict=True)
        for mention in document.mentions
        for entity in result.entities
        if (entity.start, entity.end) == (mention.start, mention.end)
    )
    general = {
        label: tuple(
            sorted(old for (new, old), n in claimed.items() if new == label and n >= REFINING_SHARE * total)
        )
        for label, total in totals.items()
    }
    return {label: olds for label, olds in general.items() if olds}


def _pull(dev: DevSet) -> float:
    """One mention is worth about 50 / mentions F1 points."""
    return PRIOR_MENTIONS * 50 / dev.mentions


def logit(scores: np.ndarray) -> np.ndarray:
    clipped = np.clip(scores, 1e-6, 1 - 1e-6)
    return np.asarray(np.log(clipped / (1 - clipped)))


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return np.asarray(0.5 + 0.5 * np.tanh(logits / 2))
