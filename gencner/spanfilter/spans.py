"""A trunk's output for many passages, laid end to end, and the spans that its fast expert lets through."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Positions = NDArray[np.int64]
Flags = NDArray[np.bool_]

MIN_SCORE = 0.005
SPAN_WIDTH = 256
LENGTHS_TOLD_APART = 12
# What a span's vector is made of, in the order of the span layer's weights.
PARTS = ("first", "before", "last", "after", "mean")


class Encoded(NamedTuple):
    """A link is the fast expert's logit that a word and the next lie in one mention.

    It is minus infinity at the end of a passage or of a table's cell, which no span crosses.
    """

    states: Floats  # [word, hidden]
    links: Floats  # [word]

    @classmethod
    def joined(cls, parts: Sequence["Encoded"]) -> "Encoded":
        return cls(
            np.concatenate([part.states for part in parts]), np.concatenate([part.links for part in parts])
        )


ReadPassages = Callable[[Sequence[Sequence[str]]], Iterable[tuple[int, Encoded]]]
"""A trunk at work. It batches the passages as suits it, and gives each one's position with its output."""


class Spans(NamedTuple):
    firsts: Positions
    lasts: Positions

    @classmethod
    def within(cls, reach: Positions) -> "Spans":
        """From each word, the spans of up to `reach` words, the shortest first."""
        firsts = np.repeat(np.arange(len(reach)), reach)
        return cls(firsts, firsts + np.arange(len(firsts)) - (np.cumsum(reach) - reach)[firsts])


class Scored(NamedTuple):
    """The spans that score at least MIN_SCORE, once for each label that they do so for."""

    labels: Positions
    spans: Spans
    scores: NDArray[np.float64]


def sigmoid(logits: np.ndarray) -> NDArray[np.float64]:
    return np.asarray(0.5 + 0.5 * np.tanh(logits.astype(np.float64) / 2))


def run_lengths(goes_on: Flags) -> Positions:
    """For each word, how many words there are up to the first that does not go on. The last must not."""
    positions = np.arange(len(goes_on))
    ends = np.flatnonzero(~goes_on)
    return ends[np.searchsorted(ends, positions)] - positions + 1


def reach_of(links: Floats, floor: float, longest: int) -> Positions:
    """How far a span may run from each word: over weak links up to `longest` words, over sure ones freely."""
    return np.maximum(np.minimum(run_lengths(links > floor), longest), run_lengths(links > 0))


def narrowed(links: Floats, passed: Flags, reach: Positions) -> tuple[Positions, Floats, Positions]:
    """Keep to the spans whose words have all `passed`.

    Gives the rows that scoring them needs, which are those words and their neighbours, with links and reach.
    """
    reach = np.where(passed, np.minimum(reach, run_lengths(passed & np.append(passed[1:], False))), 0)
    rows = np.flatnonzero(passed | np.roll(passed, 1) | np.roll(passed, -1))
    has_next = np.append(np.diff(rows) == 1, False)[: len(rows)]
    return rows, np.where(has_next, links[rows], np.float32(-np.inf)), reach[rows]
