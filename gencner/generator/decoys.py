"""The spans from which a LoRA learns to check: the mentions, and decoys such as the filter falls for."""

import random
from collections.abc import Iterator, Mapping
from itertools import groupby

from gencner.corpus.examples import Example, LabelledSpan
from gencner.text.windows import Span

NO_LABEL = ""
NEAR_MISS_SHARE = 0.5  # of the mentions
MOST_NAMES = 2
PLAIN_SHARE = 0.5  # of the sentences


def spans_to_check(
    example: Example, names: Mapping[str, str], generator: random.Random
) -> list[LabelledSpan]:
    """Each has the name of its label, or NO_LABEL if it has none of those in `names`."""
    named = [span._replace(label=names[span.label]) for span in example.spans if span.label in names]
    mentions = sorted({(span.first, span.end) for span in example.spans})
    taken = {position for span in mentions for position in range(*span)}
    free = [at for at, word in enumerate(example.words) if at not in taken and word[:1].isalnum()]
    capitalised = list(_capitalised(example, free))
    decoys = {
        *mentions,
        *(_near_miss(span, mentions, generator) for span in mentions if generator.random() < NEAR_MISS_SHARE),
        *generator.sample(capitalised, min(MOST_NAMES, len(capitalised))),
    }
    if free and generator.random() < PLAIN_SHARE:
        # Long words are likelier to be taken for a term than "the" and "of" are.
        (first,) = generator.choices(free, [len(example.words[at]) ** 2 for at in free])
        decoys.add((first, first + generator.choice((1, 1, 2))))
    # A check names a span by its words, so another occurrence of a mention's would contradict it.
    strings = {example.words[span.first : span.end] for span in named}
    return named + [
        LabelledSpan(first, end, NO_LABEL)
        for first, end in sorted(decoys)
        if 0 <= first < end <= len(example.words) and example.words[first:end] not in strings
    ]


def _near_miss(span: Span, mentions: list[Span], generator: random.Random) -> Span:
    """A word more or less at either end, or run together with the next mention."""
    first, end = span
    merged = [(first, later_end) for later, later_end in mentions if 0 <= later - end <= 1]
    return generator.choice([(first - 1, end), (first, end + 1), (first + 1, end), (first, end - 1), *merged])


def _capitalised(example: Example, free: list[int]) -> Iterator[Span]:
    """Runs of capitalised words. A sentence's first word alone is no sign of a name."""
    capitals = [at for at in free if example.words[at] != example.words[at].lower()]
    for _, run in groupby(enumerate(capitals), key=lambda item: item[1] - item[0]):
        positions = [at for _, at in run]
        if positions != [0]:
            yield positions[0], positions[-1] + 1
