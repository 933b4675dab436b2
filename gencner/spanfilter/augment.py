"""Variations of training sentences, so that a model learns contexts and not only names."""

import random
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

from gencner.corpus.examples import Example, LabelledSpan


class Augmenter:
    def __init__(self, examples: Sequence[Example], swap_share: float, lowercase_share: float) -> None:
        self._swap_share, self._lowercase_share = swap_share, lowercase_share
        self._mentions: dict[str, list[tuple[str, ...]]] = defaultdict(list)
        for example in examples:
            for first, end, label in example.spans:
                self._mentions[label].append(example.words[first:end])

    def __call__(self, example: Example, generator: random.Random) -> Example:
        if generator.random() < self._swap_share:
            example = self._swap_mentions(example, generator)
        if generator.random() < self._lowercase_share:
            example = Example(tuple(word.lower() for word in example.words), example.spans)
        return example

    def _swap_mentions(self, example: Example, generator: random.Random) -> Example:
        """Put other mentions of the same labels in. Sentences with nested mentions stay as they are."""
        if any(before.end > after.first for before, after in pairwise(example.spans)):
            return example
        words: list[str] = []
        spans, position = [], 0
        for first, end, label in example.spans:
            words += example.words[position:first]
            mention = generator.choice(self._mentions[label])
            spans.append(LabelledSpan(len(words), len(words) + len(mention), label))
            words += mention
            position = end
        return Example((*words, *example.words[position:]), tuple(spans))


class Renamer:
    """Puts other names into unlabelled text, so that a few sentences rehearse many of a teacher's answers."""

    def __init__(self, vocabulary: Sequence[str], share: float) -> None:
        self._vocabulary, self._share = vocabulary, share

    def __call__(self, example: Example, generator: random.Random) -> Example:
        words = [
            generator.choice(self._vocabulary).capitalize()
            if at and word.istitle() and self._vocabulary and generator.random() < self._share
            else word
            for at, word in enumerate(example.words)
        ]
        return Example(tuple(words), example.spans)
