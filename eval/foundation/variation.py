"""Making a corpus's clean, single sentences look like the text that people really have."""

import random
from collections.abc import Callable, Sequence
from dataclasses import replace

from gencner.corpus.examples import Example, LabelledSpan
from gencner.spanfilter.swapping import MentionSwapper
from gencner.text.windows import MAX_WINDOW_WORDS
from gencner.text.words import Gap

SWAPPED_SHARE = 0.12
JOINED_SHARE = 0.3
_CAPITALISED = {"person", "location", "organization", "film or tv program", "written work", "musical work"}
_CAPITALISED |= {"software", "company", "group", "creative work", "art work", "vehicle"}
_SMALL_WORDS = {"of", "the", "and", "in", "for", "de", "a", "to", "on", "s"}


def varied(
    examples: Sequence[Example], passes: float, generator: random.Random, joined_share: float = JOINED_SHARE
) -> list[Example]:
    """`passes` times as many sentences, each varied anew, and some joined into passages."""
    swap = MentionSwapper(examples)
    whole, share = divmod(passes, 1)
    drawn = [*list(examples) * int(whole), *generator.sample(examples, round(share * len(examples)))]
    generator.shuffle(drawn)
    passages: list[Example] = []
    for example in drawn:
        example = swap(example, generator) if generator.random() < SWAPPED_SHARE else example
        fits = passages and len(passages[-1].words) + len(example.words) <= MAX_WINDOW_WORDS
        if fits and generator.random() < joined_share:
            passages[-1] = _joined(passages[-1], example, generator)
        else:
            passages.append(example)
    for chance, vary in _VARIATIONS:
        passages = [vary(each, generator) if generator.random() < chance else each for each in passages]
    return passages


def _joined(first: Example, second: Example, generator: random.Random) -> Example:
    gaps = [Gap.LINE, Gap.WRAP] + [Gap.SPACE] * 8 * (first.words[-1] in (".", "!", "?"))
    shift = len(first.words)
    return Example(
        (*first.words, _after(generator.choice(gaps), second.words[0]), *second.words[1:]),
        (*first.spans, *(LabelledSpan(s.first + shift, s.end + shift, s.label) for s in second.spans)),
    )


def _after(gap: Gap, word: str) -> str:
    return gap + Gap.parted(word)[1]


def _with_capitals(example: Example, generator: random.Random) -> Example:
    """For the corpora that were published in lower case."""
    if not "".join(example.words).islower():
        return example
    named = {at for first, end, label in example.spans if label in _CAPITALISED for at in range(first, end)}
    opening = {0, *(at + 1 for at, word in enumerate(example.words) if word == ".")}
    words = (
        word.title() if at in opening or (at in named and word not in _SMALL_WORDS) else word
        for at, word in enumerate(example.words)
    )
    return replace(example, words=tuple(words))


def _recased(change: Callable[[str], str]) -> Callable[[Example, random.Random], Example]:
    return lambda example, generator: replace(example, words=tuple(map(change, example.words)))


def _wrapped(example: Example, generator: random.Random) -> Example:
    gap, shortest = generator.choice([(Gap.WRAP, 8)] * 5 + [(Gap.LINE, 5)])
    words = list(example.words)
    if any(Gap.parted(word)[0] for word in words):
        return example
    for at in range(
        generator.randint(3, shortest + 4), len(words), generator.randint(shortest, shortest + 5)
    ):
        if words[at].isalnum():
            words[at] = _after(gap, words[at])
    return replace(example, words=tuple(words))


def _with_footnote(example: Example, generator: random.Random) -> Example:
    at = generator.choice([span.end for span in example.spans] + [generator.randint(1, len(example.words))])
    if not example.words[at - 1].isalpha():
        return example
    return _inserted(example, at, Gap.NONE + str(generator.randint(1, 40)))


def _with_initial(example: Example, generator: random.Random) -> Example:
    for first, end, label in example.spans:
        if label == "person" and end - first > 1 and (name := example.words[first]).isalpha() and name[1:]:
            cut = replace(example, words=(*example.words[:first], name[0], *example.words[first + 1 :]))
            return _inserted(cut, first + 1, ".")
    return example


def _inserted(example: Example, at: int, word: str) -> Example:
    spans = (LabelledSpan(s.first + (s.first >= at), s.end + (s.end > at), s.label) for s in example.spans)
    return Example((*example.words[:at], word, *example.words[at:]), tuple(spans))


def _without_full_stop(example: Example, generator: random.Random) -> Example:
    is_free = len(example.words) > 1 and all(span.end < len(example.words) for span in example.spans)
    return replace(example, words=example.words[:-1]) if is_free and example.words[-1] == "." else example


_VARIATIONS = (
    (0.5, _with_capitals),
    (0.06, _with_initial),
    (0.03, _with_footnote),
    (0.08, _wrapped),
    (0.08, _without_full_stop),
    (0.05, _recased(str.lower)),
    (0.03, _recased(str.upper)),
    (0.015, _recased(str.title)),
)
