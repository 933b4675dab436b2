"""A task's slow expert at work. Needs NumPy alone."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file, save

from gencner.spanfilter.spans import (
    LENGTHS_TOLD_APART,
    MIN_SCORE,
    PARTS,
    Encoded,
    Floats,
    Scored,
    Spans,
    narrowed,
    reach_of,
    sigmoid,
)
from gencner.system.disk import write_atomically

EXPERT = "expert.safetensors"


@dataclass(frozen=True, slots=True)
class Expert:
    """A span layer, as in `layers.SpanLayer`, with a head for each label. Heads end in their bias.

    A span is scored only if the fast expert lets it through and every word of it passes the `gate`. Most
    words do not, so a task costs little on text that holds none of its mentions.
    """

    parts: Floats  # [part * SPAN_WIDTH, hidden]
    lengths: Floats  # [LENGTHS_TOLD_APART, SPAN_WIDTH]
    head: Floats  # [label, SPAN_WIDTH + 1]
    gate: Floats  # [label, hidden + 1]
    link_floor: float
    longest: int
    exclusive: bool  # whether a span has one label at most, so that the labels compete
    commonness: Floats | None = None  # [label]: by name, the share of all mentions that each claims

    @classmethod
    def load(cls, folder: Path) -> "Expert":
        saved = load_file(folder / EXPERT).items()
        values: dict[str, Any] = {name: a.astype(np.float32) if a.ndim else a.item() for name, a in saved}
        return cls(**values)

    def save(self, folder: Path) -> None:
        arrays = {
            field.name: np.asarray(getattr(self, field.name))
            for field in fields(self)
            if getattr(self, field.name) is not None
        }
        halved = {name: array.astype(np.float16) if array.ndim else array for name, array in arrays.items()}
        write_atomically(folder / EXPERT, save(halved))

    def __call__(self, encoded: Encoded) -> Scored:
        passed = np.asarray((_logits(encoded.states, self.gate) > 0).any(axis=1))
        if not passed.any():
            return Scored(nothing := np.zeros(0, np.int64), Spans(nothing, nothing), np.zeros(0))
        reach = reach_of(encoded.links, self.link_floor, self.longest)
        rows, links, reach = narrowed(encoded.links, passed, reach)
        spans = Spans.within(reach)
        scores = self._scores(self._span_logits(encoded.states[rows], links, spans))
        kept, labels = np.nonzero(scores >= MIN_SCORE)
        return Scored(labels, Spans(rows[spans.firsts[kept]], rows[spans.lasts[kept]]), scores[kept, labels])

    def _span_logits(self, states: Floats, links: Floats, spans: Spans) -> np.ndarray:
        """Length by length, so that no passage's rounding reaches the next through a running sum."""
        first, before, last, after, inner = np.split(states @ self.parts.T, len(PARTS), axis=1)
        goes_on = np.isfinite(links[:-1, None])
        first[1:] += before[:-1] * goes_on
        last[:-1] += after[1:] * goes_on
        lengths, sums = spans.lasts - spans.firsts + 1, np.zeros_like(inner)
        logits = np.empty((len(lengths), len(self.head)), np.float32)
        for length in range(1, lengths.max() + 1):
            own = np.flatnonzero(lengths == length)
            firsts, lasts = spans.firsts[own], spans.lasts[own]
            sums[firsts] = total = sums[firsts] + inner[lasts]
            vectors = first[firsts] + last[lasts] + total / length
            vectors += self.lengths[min(length, LENGTHS_TOLD_APART) - 1]
            logits[own] = _logits(np.maximum(vectors, 0), self.head)
        return logits

    def _scores(self, logits: np.ndarray) -> np.ndarray:
        """Where the labels compete, they do so with no label too, whose logit is 0."""
        if self.commonness is not None:
            return _given_to_the_most_specific(sigmoid(logits), self.commonness)
        if not self.exclusive:
            return sigmoid(logits)
        logits = logits.astype(np.float64)
        return np.asarray(np.exp(logits - np.logaddexp.reduce(logits, axis=1, keepdims=True, initial=0)))


def _given_to_the_most_specific(scores: np.ndarray, commonness: Floats) -> np.ndarray:
    """By name alone, `person` outscores `researcher` on every researcher.

    So a span's best score goes to the label that most exceeds its usual score. The others keep just under it.
    """
    best = scores.max(axis=1, keepdims=True)
    is_chosen: np.ndarray = np.arange(len(commonness)) == (scores / commonness).argmax(axis=1, keepdims=True)
    return np.asarray(np.where(is_chosen, best, np.minimum(scores, 0.99 * best)))


def _logits(vectors: np.ndarray, head: Floats) -> np.ndarray:
    return np.asarray(vectors @ head[:, :-1].T + head[:, -1])
