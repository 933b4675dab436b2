"""Which words the generator reads where the filter is unsure.

A few words around the doubtful span cost half of what its sentence does, and hold few mentions to count.
"""

from collections.abc import Mapping
from typing import NamedTuple

from gencner.generator.answers import LIKELY_SCORE
from gencner.text.windows import Span, overlap

MOST_RIVALS = 3
WEAKEST_RIVAL = 0.2  # of the best span's odds: a check seldom makes up more


class Excerpt(NamedTuple):
    """The generator reads the words `shown`, and its answer counts for the spans that overlap `focus`.

    If some of those are named as `rivals`, it checks them and decodes nothing.
    """

    shown: Span
    focus: Span
    rivals: tuple[Span, ...] = ()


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


def with_rivals(excerpt: Excerpt, scores: Mapping[Span, float]) -> Excerpt:
    """The focus, and the other guesses at where that mention starts and ends that could overtake it."""
    (start, stop), focus, _ = excerpt
    best = scores[focus]
    others = [
        span
        for span, score in scores.items()
        if score <= best  # a better one has lost to another focus, so it is that one's rival if any
        and score * (1 - best) >= WEAKEST_RIVAL * best * (1 - score)
        and span != focus
        and overlap(span, focus)
        and start <= span[0] < span[1] <= stop
    ]
    others.sort(key=lambda span: (-scores[span], span))
    return excerpt._replace(rivals=(focus, *others)[:MOST_RIVALS])


def joined(sentences: list[Span], scores: Mapping[Span, float]) -> list[Span]:
    """A sentence has not ended where a likely mention goes on, as after an initial."""
    likely = _best_apart({span: score for span, score in scores.items() if score >= LIKELY_SCORE})
    whole = sentences[:1]
    for start, stop in sentences[1:]:
        if any(first < start < end for first, end in likely):
            start = whole.pop()[0]
        whole.append((start, stop))
    return whole


def _best_apart(scores: Mapping[Span, float]) -> list[Span]:
    kept: list[Span] = []
    for span in sorted(scores, key=lambda span: (-scores[span], span)):
        if not any(overlap(span, other) for other in kept):
            kept.append(span)
    return sorted(kept)
