"""Undoing the drift of the earlier labels' filter scores, with no labels for them.

Where a task's text holds few mentions of an earlier label, all of that label's scores sink together. They
keep their order, so one offset in log-odds brings most of the lost mentions back.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from gencner.extraction.cascade import PairScores
from gencner.learning.fitting import logit, sigmoid
from gencner.store.manifest import MAX_OFFSET, Task

OFFSETS = np.arange(-60, 61) / 20
SMOOTHING = 0.5  # in log-odds
# The variance of a count that has not drifted. It keeps a handful of mentions from moving a label.
LEAST_NOISE = 10.0
NOISE_PER_MENTION = 0.1


def recentred(task: Task, before: Sequence[PairScores], after: Sequence[PairScores]) -> Task:
    """The evidence is on text that the filter has not trained on, from before and after it learned."""
    threshold = task.calibration.fast_threshold
    offsets = {}
    for label in task.labels:
        old, new = (_margins((p for p in pairs if p.label == label), threshold) for pairs in (before, after))
        total = round(task.offsets.get(label, 0) + _offset(old, new), 2)
        offsets[label] = min(MAX_OFFSET, max(-MAX_OFFSET, total))
    return task.model_copy(update={"offsets": offsets})


def _margins(pairs: Iterable[PairScores], threshold: float) -> np.ndarray:
    scores = [score for pair in pairs for score in pair.filtered.values()]
    return np.asarray(logit(np.array(scores)) - logit(np.array(threshold)))


def _offset(old: np.ndarray, new: np.ndarray) -> float:
    """The smallest that has the new filter accept about as many spans as the old one did."""
    accepted = sigmoid(old / SMOOTHING).sum()
    shifted = sigmoid((new + OFFSETS[:, None]) / SMOOTHING).sum(axis=1)
    misfit = (shifted - accepted) ** 2 / (LEAST_NOISE + NOISE_PER_MENTION * accepted)
    return float(OFFSETS[(misfit + OFFSETS**2).argmin()])
