"""Choosing the band of filter scores in which `cascade` asks the generator.

Asking costs time, so a band must be expected to repay it. A small file cannot show a gain of one point. There
the usual band is taken, on the strength of what it gains elsewhere. Any other must win by more than luck.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gencner.entities import Mode
from gencner.learning.fitting import (
    GENERATOR_PRIOR,
    DevSet,
    Fit,
    fit_filter,
    fit_generator,
    gains_of_bands,
    logit,
)
from gencner.spanfilter.spans import sigmoid
from gencner.store.manifest import Band, Calibration

HALF_WIDTHS = (0.2, 0.4, 0.6, 0.8, 1.0, 1.5, 2.0, 3.0)  # in log-odds, around the filter's threshold
WEIGHTS = (0.5, 0.2, 0.3, 0.4, 0.6, 0.8)
NEUTRAL = 0.35  # a check with this probability leaves the filter's score as it is
ASKING_COST = 5.0  # F1 points that having the generator read everything must win
LUCK = 2.5  # standard errors that a band must win by, being the best of many
USUAL_HALF_WIDTH, USUAL_WEIGHT = 1.5, 0.8
BAD_LUCK = 1.5  # standard errors that the usual band may lose by
USUAL_GAIN = 0.1  # of the F1 that the filter lacks, give or take as much
WEAKEST_GENERATOR = 1 / 3  # of the filter's F1, for the usual gain to be expected of it

OPEN_BAND = Band(low=0, high=1, weight=0.5, threshold=0.5, share=1, f1=0)


class Trial(NamedTuple):
    """A band's gain over the filter, the standard error of that, and its cost. All are in F1 points."""

    band: Band
    gain: float
    noise: float
    cost: float

    @property
    def proven_merit(self) -> float:
        return self.gain - LUCK * self.noise - self.cost

    @property
    def is_plausible(self) -> bool:
        """The usual gain is known for checks alone, and a band that met no pair has no known cost."""
        return bool(self.band.neutral and self.band.share) and self.gain >= -BAD_LUCK * self.noise

    def expected_merit(self, usual_gain: float, mentions: int) -> float:
        """The measured gain and the usual one, each weighed by how sure it is."""
        noise = math.hypot(self.noise, 100 / mentions)  # that a few mentions stay as they were proves little
        trust = usual_gain**2 / (usual_gain**2 + noise**2)
        return trust * self.gain + (1 - trust) * usual_gain - self.cost


def trial_bands(threshold: float, context: tuple[int, int] | None, neutral: float = NEUTRAL) -> list[Band]:
    """From narrowest to widest, around the filter's threshold. The last asks about every whole sentence."""
    centre = logit(np.array(threshold))
    edges = [np.round(sigmoid(centre + np.array([-half, half])), 4).tolist() for half in HALF_WIDTHS]
    reading = {"context": context, "neutral": neutral if context else None}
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
        untried = alone.model_copy(update={"generate_threshold": GENERATOR_PRIOR})
        return untried, {"cascade": fast.f1, "fast": fast.f1}
    generate, tried = fit_generator(asked), [try_band(asked, trial, fast) for trial in trials]
    merits = [(0.0, alone.band)]
    # A generator that finds nothing only lowers a band's scores, which a few mentions may reward by luck.
    if generate.f1:
        merits += [(trial.proven_merit, trial.band) for trial in tried]
    usual = try_band(asked, trials[HALF_WIDTHS.index(USUAL_HALF_WIDTH)], fast, [USUAL_WEIGHT])
    if usual.is_plausible and generate.f1 > WEAKEST_GENERATOR * fast.f1:
        merits.append((usual.expected_merit(USUAL_GAIN * (100 - fast.f1), asked.mentions), usual.band))
    _, best = max((each for each in merits if each[1].share <= budget), key=lambda each: each[0])
    bands = (alone.band, *(best if trial.band.low == best.low else trial.band for trial in tried))
    band = bands[-1] if always_ask else best
    calibration = Calibration(
        fast_threshold=fast.threshold, generate_threshold=generate.threshold, band=band, bands=bands
    )
    return calibration, {"cascade": band.f1, "generate": generate.f1, "fast": fast.f1}


def try_band(dev: DevSet, band: Band, fast: Fit, weights: Sequence[float] = WEIGHTS) -> Trial:
    """With its best weight. It keeps the threshold that more text fitted."""
    pairs = dev.pairs
    shown = [{excerpt.shown for excerpt in pair.unsure(band)} for pair in pairs]
    share = round(sum(map(bool, shown)) / len(shown), 4)
    words_read = sum(end - first for spans in shown for first, end in spans)
    cost = ASKING_COST * words_read / sum(len(pair.window.words) for pair in pairs)
    weighted = [band.model_copy(update={"weight": weight}) for weight in weights]
    gains = zip(weighted, gains_of_bands(dev, weighted, fast.threshold), strict=True)
    best, (gain, noise) = max(gains, key=lambda each: each[1][0])
    fitted = {"share": share, "threshold": fast.threshold, "f1": round(min(100, max(0, fast.f1 + gain)), 2)}
    return Trial(best.model_copy(update=fitted), gain, noise, cost)
