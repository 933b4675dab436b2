"""Which words the generator reads where the filter is unsure.

A few words around the doubtful span cost half of what its sentence does, and hold few mentions to count.
"""

from collections.abc import Mapping
from typing import NamedTuple

from gencner.text.windows import Span

LIKELY_SCORE = 0.3


class Excerpt(NamedTuple):
    """The generator reads the words `shown`, and its answer counts for the spans that overlap `focus`."""

    shown: Span
    focus: Span


def excerpts_around(
    unsure: list[Span], scores: Mapping[Span, float], sentences: list[Span], context: tuple[int, int]
) -> list[Excerpt]:
    """Rival spans share the excerpt of the best of them, so a wider band adds excerpts and changes none."""
    before, after = context
    likely = [span for span, score in scores.items() if score >= LIKELY_SCORE]
    excerpts = []
    for focus in _best_apart(scores):
        if any(overlap(focus, span) for span in unsure):
            own = [focus, *(sentence for sentence in sentences if overlap(sentence, focus))]
            near = max(min(own)[0], focus[0] - before), min(max(end for _, end in own), focus[1] + after)
            firsts, ends = zip(near, *(span for span in likely if overlap(span, near)), strict=True)
            excerpts.append(Excerpt((min(firsts), max(ends)), focus))
    return excerpts


def within(shown: Span, scores: Mapping[Span, float]) -> dict[Span, float]:
    """The spans that lie in `shown`, counted from its first word."""
    start, stop = shown
    return {(a - start, b - start): score for (a, b), score in scores.items() if start <= a and b <= stop}


def overlap(one: Span, other: Span) -> bool:
    return one[0] < other[1] and other[0] < one[1]


def _best_apart(scores: Mapping[Span, float]) -> list[Span]:
    kept: list[Span] = []
    for span in sorted(scores, key=lambda span: (-scores[span], span)):
        if not any(overlap(span, other) for other in kept):
            kept.append(span)
    return sorted(kept)
