"""Reading a long list in halves.

To name its twentieth mention, a small model would have to count twenty of them as it reads, and it loses
count after a few. So a text with more is asked about again, in two parts that overlap.
"""

from dataclasses import replace
from typing import NamedTuple

from gencner.generator.answers import LIKELY_SCORE, Answer, Generated, Question
from gencner.text.windows import Span, within

# A half also shows words before and after its cut, so that no mention there is seen in part.
MARGINS, SHORT_TEXT_MARGINS = (3, 5), (1, 2)
SHORT_TEXT_WORDS = 11  # the usual margins would leave its halves nearly whole


class Half(NamedTuple):
    """It reads the words `shown`, and answers for the mentions that start in `owned`."""

    shown: Span
    owned: range

    def of(self, whole: Question) -> Question:
        return replace(whole, words=whole.words[slice(*self.shown)], hints=within(self.shown, whole.hints))

    def add_to(self, whole: Answer, own: Answer, question: Question) -> None:
        start = self.shown[0]
        for (first, end), probability in own.spans(within(self.shown, question.hints)).items():
            if start + first in self.owned:
                whole.mentions.append(Generated(((start + first, start + end),), probability))
        whole.readable &= own.readable
        whole.cut_short |= own.cut_short
        whole.warnings += own.warnings


def is_crowded(question: Question, count: int) -> bool:
    most = question.most_mentions
    return most is not None and count > most and _cut(question) is not None


def halves(question: Question) -> tuple[Half, Half]:
    size, cut = len(question.words), _cut(question)
    assert cut, "only a crowded text is halved"
    before, after = _margins(size)
    return Half((0, cut + after), range(cut)), Half((cut - before, size), range(cut, size))


def _margins(size: int) -> tuple[int, int]:
    return SHORT_TEXT_MARGINS if size <= SHORT_TEXT_WORDS else MARGINS


def _cut(question: Question) -> int | None:
    """Near the middle, where both halves are shorter than the whole and no likely mention outruns its own."""
    size = len(question.words)
    before, after = _margins(size)
    likely = [span for span, score in question.hints.items() if score >= LIKELY_SCORE]
    cuts = (
        cut
        for cut in range(before + 1, size - after)
        if not any(first < cut and end > cut + after for first, end in likely)
    )
    return min(cuts, key=lambda cut: abs(cut - size // 2), default=None)
