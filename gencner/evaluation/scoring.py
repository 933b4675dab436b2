"""Scoring one step's predictions."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import replace

import regex

from gencner.corpus.documents import Document, Mention
from gencner.corpus.metrics import Counts, score
from gencner.entities import Entity
from gencner.evaluation.curriculum import Step
from gencner.extraction.overlaps import flatten, in_reading_order
from gencner.text.words import is_unspaced

_TOKEN = regex.compile(r"[^ ]+")

Predictions = Sequence[Sequence[Mention]]
"""For each test document so far, its predicted mentions."""


class Tokens:
    """A benchmark sentence's own tokens, which are coarser than the words that the models read."""

    def __init__(self, document: Document) -> None:
        text = document.text
        self._text = text
        if " " not in text and any(map(is_unspaced, text)):
            spans = [(at, at + 1) for at in range(len(text))]
        else:
            spans = [match.span() for match in _TOKEN.finditer(text)]
        self._starts, self._ends = [start for start, _ in spans], [end for _, end in spans]

    def positions(self, start: int, end: int) -> tuple[int, int]:
        """The first token that the characters touch, and the last plus one."""
        return bisect_right(self._ends, start), bisect_left(self._starts, end)

    def around(self, start: int, end: int) -> tuple[int, int]:
        """The offsets of the whole tokens that the characters touch."""
        first, last = self.positions(start, end)
        return self._starts[first], self._ends[last - 1]

    def widen(self, entities: Sequence[Entity]) -> list[Entity]:
        """A benchmark labels whole tokens. Two entities may come to share one, and the better stays."""
        widened = []
        for entity in entities:
            start, end = self.around(entity.start, entity.end)
            widened.append(replace(entity, start=start, end=end, text=self._text[start:end]))
        return in_reading_order(flatten(widened))


def is_tokenised(documents: Sequence[Document]) -> bool:
    """Whether every mention is made of whole tokens. In raw text, `Oslo` is only a part of `Oslo.`"""
    for document in documents:
        tokens = Tokens(document)
        if any(tokens.around(start, end) != (start, end) for start, end, _ in document.mentions):
            return False
    return True


def by_offsets(steps: Sequence[Step], test: Sequence[Document], predicted: Predictions) -> dict[str, Counts]:
    """Exact start, end and label, on all of each task's test documents."""
    counts: dict[str, Counts] = {}
    for step in steps:
        gold, guessed = [test[at].mentions for at in step.tested], [predicted[at] for at in step.tested]
        counts |= score(gold, guessed, step.labels).labels
    return counts


def by_offsets_filtered(
    steps: Sequence[Step], test: Sequence[Document], predicted: Predictions
) -> dict[str, Counts]:
    """SpanKL's Filter test: only the sentences that hold a mention of a label learned so far."""
    labels = {label for step in steps for label in step.labels}
    kept = [
        guess if any(mention.label in labels for mention in document.mentions) else []
        for document, guess in zip(test, predicted, strict=False)
    ]
    return by_offsets(steps, test, kept)


def by_strings(steps: Sequence[Step], test: Sequence[Document], predicted: Predictions) -> dict[str, Counts]:
    """PaDeLLM's measure: sets of strings for each sentence and label, whatever their place and number."""

    def at_first_place(text: str, mentions: Sequence[Mention]) -> tuple[Mention, ...]:
        firsts = (text.index(text[start:end]) for start, end, _ in mentions)
        return tuple(
            Mention(at, at + m.end - m.start, m.label) for at, m in zip(firsts, mentions, strict=True)
        )

    gold = [Document(d.text, at_first_place(d.text, d.mentions)) for d in test]
    return by_offsets(steps, gold, [at_first_place(d.text, p) for d, p in zip(test, predicted, strict=False)])


def by_unseen(steps: Sequence[Step], test: Sequence[Document], predicted: Predictions) -> dict[str, Counts]:
    """Exact offsets, for the strings that never had their label in train, whatever their case."""

    def named(document: Document, mention: Mention) -> tuple[str, str]:
        return document.text[mention.start : mention.end].casefold(), mention.label

    seen = {named(d, m) for step in steps for d in step.train for m in d.mentions if m.label in step.labels}

    def unseen(document: Document, mentions: Sequence[Mention]) -> tuple[Mention, ...]:
        return tuple(mention for mention in mentions if named(document, mention) not in seen)

    gold = [Document(d.text, unseen(d, d.mentions)) for d in test]
    return by_offsets(steps, gold, [unseen(d, p) for d, p in zip(test, predicted, strict=False)])


MEASURES = {
    "offsets": by_offsets,
    "filtered": by_offsets_filtered,
    "strings": by_strings,
    "unseen": by_unseen,
}
