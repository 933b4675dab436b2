"""Scoring spans at inference, from the network's vectors. Needs NumPy alone."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gencner.text.windows import Span

SOFTMIN_TEMPERATURE = 0.1
MIN_SCORE = 0.005

Floats = NDArray[np.float32]
SpanScores = dict[Span, float]

# The harmonic mean is under twice either expert's score, so a span pruned here could not reach MIN_SCORE.
_MIN_LOGIT = float(np.log(MIN_SCORE / 2))


class Outputs(NamedTuple):
    """The network's vectors for one sentence."""

    links: Floats  # [word - 1]
    starts: Floats  # [label, word, width]
    ends: Floats  # [label, word, width]


def unpadded(
    links: Floats, starts: Floats, ends: Floats, sentences: Sequence[Sequence[str]]
) -> Iterator[Outputs]:
    for row, words in enumerate(map(len, sentences)):
        yield Outputs(links[row, : words - 1], starts[row, :, :words], ends[row, :, :words])


@dataclass(frozen=True, slots=True)
class SpanFilter:
    """`network` batches the sentences as suits it, and gives each one's position with its vectors."""

    network: Callable[[Sequence[Sequence[str]]], Iterable[tuple[int, Outputs]]]
    labels: Sequence[str]

    def __call__(self, sentences: Sequence[Sequence[str]]) -> list[dict[str, SpanScores]]:
        """For each sentence and label, the spans that score at least MIN_SCORE."""
        scored = {at: score_spans(*outputs) for at, outputs in self.network(sentences)}
        return [dict(zip(self.labels, scored[at], strict=True)) for at in range(len(sentences))]


def fast_logits(links: Floats) -> NDArray[np.float64]:
    """[first word, last word]: the softmin of a span's links, and infinity where it has none."""
    words = len(links) + 1
    inside = np.arange(words)[:, None] < np.arange(words)
    weakness = np.where(inside, np.append(0.0, -links / SOFTMIN_TEMPERATURE), -np.inf)
    pooled: NDArray[np.float64] = np.logaddexp.accumulate(weakness, axis=1)
    return -SOFTMIN_TEMPERATURE * pooled


def score_spans(links: Floats, starts: Floats, ends: Floats) -> list[SpanScores]:
    """Either expert prunes a span. One product for all spans costs less than gathering many of them."""
    fast_grid, slow_grid = fast_logits(links), starts @ ends.transpose(0, 2, 1)
    labels, firsts, lasts = np.nonzero(np.triu(fast_grid > _MIN_LOGIT) & (slow_grid > _MIN_LOGIT))
    fast, slow = fast_grid[firsts, lasts], slow_grid[labels, firsts, lasts]
    harmonic = np.log(2) - np.logaddexp(-fast, -slow)
    scores = 0.5 + 0.5 * np.tanh(np.where(firsts == lasts, slow, harmonic) / 2)
    by_label: list[SpanScores] = [{} for _ in starts]
    for at in np.flatnonzero(scores >= MIN_SCORE):
        by_label[labels[at]][int(firsts[at]), int(lasts[at]) + 1] = float(scores[at])
    return by_label
