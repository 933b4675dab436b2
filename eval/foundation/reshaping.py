"""Shapes of text that the generator meets in use and the corpora lack: lists, repeats and excerpts."""

import random
from collections.abc import Sequence

from eval.foundation.variation import varied
from gencner.corpus.documents import Document
from gencner.corpus.examples import Example, LabelledSpan, to_examples
from gencner.text.words import Gap

LIST_SHARE, REPEAT_SHARE, EXCERPT_SHARE, JOINED_SHARE = 0.06, 0.03, 0.25, 0.04
LIST_LENGTHS = (2, 3, 3, 4, 4, 5, 5, 6, 7, 9, 12, 16, 22, 30)
MOST_WORDS = 96
CONTEXT_WORDS = 7


def drawn_from(documents: Sequence[Document], sentences: float, generator: random.Random) -> list[Example]:
    """About this many sentences, varied, with a share of them in each shape."""
    count = max(1, round(sentences))
    examples = to_examples(generator.sample(documents, min(count, len(documents))))
    drawn = [without_gaps(e) for e in varied(examples, count / len(examples), generator, JOINED_SHARE)]
    for chance, reshape in (
        (LIST_SHARE, Lists(drawn)),
        (REPEAT_SHARE, with_repeat),
        (EXCERPT_SHARE, excerpt),
    ):
        drawn = [reshape(e, generator) if e.spans and generator.random() < chance else e for e in drawn]
    return drawn


class Lists:
    """Grows a mention into a list of others with the same labels."""

    def __init__(self, examples: Sequence[Example]) -> None:
        self._mentions: dict[frozenset[str], list[tuple[str, ...]]] = {}
        for example in examples:
            for span in example.spans:
                others = self._mentions.setdefault(_labels_at(example, span), [])
                others.append(example.words[span.first : span.end])

    def __call__(self, example: Example, generator: random.Random) -> Example:
        span = generator.choice(example.spans)
        labels = _labels_at(example, span)
        if any(s.first < span.end < s.end for s in example.spans):
            return example
        separator, last = generator.choice([(",", "and")] * 4 + [(",", ",")] * 2 + [(";", ";"), (",", "or")])
        items = generator.choices(self._mentions[labels], k=generator.choice(LIST_LENGTHS) - 1)
        while items and len(example.words) + sum(len(item) + 1 for item in items) > MOST_WORDS:
            items.pop()
        words, spans = list(example.words[: span.end]), [s for s in example.spans if s.end <= span.end]
        for number, item in enumerate(items, start=1):
            words.append(last if number == len(items) else separator)
            spans += [LabelledSpan(len(words), len(words) + len(item), label) for label in sorted(labels)]
            words += item
        later = _shifted([s for s in example.spans if s.end > span.end], len(words) - span.end)
        return Example((*words, *example.words[span.end :]), (*spans, *later))


def with_repeat(example: Example, generator: random.Random) -> Example:
    """The words around a mention come again, as in "Ann wrote; Ann wrote"."""
    again = excerpt(example, generator, context=2)
    spans = (*example.spans, *_shifted(again.spans, len(example.words) + 1))
    return Example((*example.words, generator.choice(";,-"), *again.words), spans)


def excerpt(example: Example, generator: random.Random, context: int = CONTEXT_WORDS) -> Example:
    """A few words around a mention or a capital, as `cascade` shows them. No mention is cut."""
    capitals = [(at, at + 1) for at, word in enumerate(example.words) if at and word[:1].isupper()]
    first, end = generator.choice([span[:2] for span in example.spans] * 2 + capitals or [(0, 1)])
    first, end = max(0, first - generator.randint(0, context)), end + generator.randint(0, context)
    while cut := [s for s in example.spans if s.first < first < s.end or s.first < end < s.end]:
        first, end = min(first, cut[0].first), max(end, cut[0].end)
    inside = [span for span in example.spans if first <= span.first and span.end <= end]
    return Example(example.words[first:end], _shifted(inside, -first))


def without_gaps(example: Example) -> Example:
    """The generator is shown no layout."""
    return Example(tuple(Gap.parted(word)[1] for word in example.words), example.spans)


def _labels_at(example: Example, span: LabelledSpan) -> frozenset[str]:
    return frozenset(other.label for other in example.spans if other[:2] == span[:2])


def _shifted(spans: Sequence[LabelledSpan], by: int) -> tuple[LabelledSpan, ...]:
    return tuple(LabelledSpan(span.first + by, span.end + by, span.label) for span in spans)
