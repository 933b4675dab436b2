"""Swapping the mentions and names of training sentences, so that a model learns their contexts too."""

import random
from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby, pairwise

from gencner.corpus.examples import Example, LabelledSpan
from gencner.text.windows import Span
from gencner.text.words import Gap


class MentionSwapper:
    def __init__(self, examples: Sequence[Example]) -> None:
        self._mentions: dict[tuple[str, ...], list[tuple[str, ...]]] = defaultdict(list)
        for example in examples:
            for (first, end), labels in _labels_by_span(example).items():
                self._mentions[labels].append(example.words[first:end])

    def __call__(self, example: Example, generator: random.Random) -> Example:
        """Put other mentions with the same labels in. Sentences with nested mentions stay as they are."""
        labelled = _labels_by_span(example)
        if any(end > first for (_, end), (first, _) in pairwise(labelled)):
            return example
        words: list[str] = []
        spans, position = [], 0
        for (first, end), labels in labelled.items():
            words += example.words[position:first]
            opening, *rest = generator.choice(self._mentions[labels])
            spans += [LabelledSpan(len(words), len(words) + 1 + len(rest), label) for label in labels]
            words += [Gap.parted(example.words[first])[0] + Gap.parted(opening)[1], *rest]
            position = end
        return Example((*words, *example.words[position:]), tuple(spans))


class Renamer:
    """It treats all names alike, labelled or not, so that a made-up one says nothing of its label."""

    def __init__(self, examples: Sequence[Example]) -> None:
        self._words = [example.words[at] for example in examples for name in _names(example) for at in name]

    def __call__(self, example: Example, share: float, generator: random.Random) -> Example:
        """Make up a `share` of the names anew, each word from those of all names."""
        words = list(example.words)
        for name in _names(example):
            if generator.random() < share:
                for at in name:
                    words[at] = generator.choice(self._words)
        return Example(tuple(words), example.spans)


def _names(example: Example) -> list[list[int]]:
    """The positions of each run of capitalised words. The first word alone is no sign of a name."""
    words = example.words
    runs = groupby(range(len(words)), key=lambda at: words[at].isalpha() and words[at][0].isupper())
    return [name for is_capitalised, run in runs if is_capitalised and (name := list(run)) != [0]]


def _labels_by_span(example: Example) -> dict[Span, tuple[str, ...]]:
    by_span = groupby(sorted(example.spans), key=lambda span: (span.first, span.end))
    return {span: tuple(each.label for each in same) for span, same in by_span}
