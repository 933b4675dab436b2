"""Windows: the stretches of words that the models read."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from gencner.text.sentences import split_sentences
from gencner.text.words import Gap, Word, split_words

MAX_WINDOW_WORDS = 96
OVERLAP_WORDS = 32
LEFT_CONTEXT_WORDS = 8

Span = tuple[int, int]
"""Positions in a window: the first word, and the last word plus one."""


@dataclass(frozen=True, slots=True)
class Window:
    """A sentence or a passage, or a part of an overlong one.

    Parts overlap, and each answers only for the spans that start in `owned`, so none is found twice.
    """

    words: Sequence[Word]
    owned: range
    is_passage: bool = False
    breaks: tuple[int, ...] = ()  # the words at which a passage's later sentences seem to start

    @property
    def sentences(self) -> list[Span]:
        """Those that reach into `owned`."""
        spans = pairwise([0, *self.breaks, len(self.words)])
        return [(first, end) for first, end in spans if first < self.owned.stop and end > self.owned.start]

    @property
    def forms(self) -> tuple[str, ...]:
        return tuple(word.form for word in self.words)

    @property
    def marked_forms(self) -> tuple[str, ...]:
        """Each form after its gap, as a trunk reads them."""
        return tuple(word.gap + word.form for word in self.words)

    def cells(self, sentence: Span) -> list[Span]:
        """Its parts between tabs. A field's name, which ends in a colon, stays with its value."""
        first, end = sentence
        starts = [
            at
            for at in range(first + 1, end)
            if self.words[at].gap == Gap.CELL and self.words[at - 1].form != ":"
        ]
        return list(pairwise([first, *starts, end]))

    def crosses_cells(self, span: Span) -> bool:
        return any(word.gap == Gap.CELL for word in self.words[span[0] + 1 : span[1]])

    def offsets(self, span: Span) -> tuple[int, int]:
        return self.words[span[0]].start, self.words[span[1] - 1].end


def overlap(one: Span, other: Span) -> bool:
    return one[0] < other[1] and other[0] < one[1]


def within(shown: Span, scores: Mapping[Span, float]) -> dict[Span, float]:
    """The spans that lie in `shown`, counted from its first word."""
    start, stop = shown
    return {(a - start, b - start): score for (a, b), score in scores.items() if start <= a and b <= stop}


def split_windows(text: str) -> list[Window]:
    sentences = split_sentences(text, split_words(text), "en")  # as the tasks that read these were trained
    return [window for sentence in sentences for _, window in cut_into_windows(sentence)]


def cut_into_windows(sentence: Sequence[Word]) -> Iterator[tuple[int, Window]]:
    """Each with the position of its first word."""
    stride = MAX_WINDOW_WORDS - OVERLAP_WORDS
    firsts = range(0, max(1, len(sentence) - OVERLAP_WORDS), stride)
    for first in firsts:
        words = sentence[first : first + MAX_WINDOW_WORDS]
        owned_from = 0 if first == 0 else LEFT_CONTEXT_WORDS
        owned_to = len(words) if first == firsts[-1] else stride + LEFT_CONTEXT_WORDS
        yield first, Window(words, range(owned_from, owned_to))
