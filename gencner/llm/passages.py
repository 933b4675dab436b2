"""Cutting a long text into passages that a chat model can label in one answer."""

from collections.abc import Iterator

from gencner.text.sentences import split_sentences
from gencner.text.words import split_words

MAX_PASSAGE_CHARS = 2000  # in a longer text, models skip mentions

Passage = tuple[int, int]
"""Its start and end in the text."""


def split_passages(text: str) -> list[Passage]:
    """Whole sentences, as many as fit. A short text is one passage, and a blank one has none."""
    if len(text) <= MAX_PASSAGE_CHARS:
        return [(0, len(text))] if text.strip() else []
    passages: list[Passage] = []
    for start, end in _pieces(text):
        if passages and end - passages[-1][0] <= MAX_PASSAGE_CHARS:
            start, _ = passages.pop()
        passages.append((start, end))
    return passages


def _pieces(text: str) -> Iterator[Passage]:
    for sentence in filter(None, split_sentences(text, split_words(text))):
        if sentence[-1].end - sentence[0].start <= MAX_PASSAGE_CHARS:
            yield sentence[0].start, sentence[-1].end
        else:
            yield from ((word.start, word.end) for word in sentence)
