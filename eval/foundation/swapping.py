"""Swapping the mentions of training sentences, so that a model learns contexts and not only names."""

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


def _labels_by_span(example: Example) -> dict[Span, tuple[str, ...]]:
    by_span = groupby(sorted(example.spans), key=lambda span: (span.first, span.end))
    return {span: tuple(each.label for each in same) for span, same in by_span}
