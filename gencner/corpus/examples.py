"""Turning labelled documents into windows with word spans, which both models train on."""

import random
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import NamedTuple

from gencner.corpus.documents import Document
from gencner.errors import InputError
from gencner.text.windows import Window, split_windows

HELD_OUT_SHARE = 0.15
MAX_HELD_OUT_CHARS = 150_000
MIN_EMPTY_SHARE = 0.15
MIN_STRETCH_WORDS = 4
TOO_FEW_TO_HOLD_OUT = (
    "The training file has too few documents with a mention to hold any out. "
    "Label more, split a long document into several, or name a second file with --dev."
)


class LabelledSpan(NamedTuple):
    first: int
    end: int
    label: str


@dataclass(frozen=True, slots=True)
class Example:
    words: tuple[str, ...]
    spans: tuple[LabelledSpan, ...]


def keep_labels(documents: Sequence[Document], labels: Collection[str]) -> list[Document]:
    """Mentions of other labels become plain text."""
    return [
        replace(document, mentions=tuple(m for m in document.mentions if m.label in labels))
        for document in documents
    ]


def to_examples(
    documents: Sequence[Document], split: Callable[[str], list[Window]] = split_windows
) -> list[Example]:
    return [example for document in documents for example in examples_of(document, split(document.text))]


def examples_of(document: Document, windows: Sequence[Window]) -> Iterator[Example]:
    """A mention that starts or ends inside a word is widened to the whole word."""
    starts = [mention.start for mention in document.mentions]
    for window in windows:
        begin, end = window.offsets((0, len(window.words)))
        # The margin admits a mention that was selected with the white space before it.
        nearby = document.mentions[bisect_left(starts, begin - 8) : bisect_left(starts, end)]
        spans = {
            LabelledSpan(*_covering(window, mention.start, mention.end), mention.label)
            for mention in nearby
            if not document.text[mention.start : begin].strip()
            and not document.text[end : mention.end].strip()
        }
        yield Example(window.marked_forms, tuple(sorted(s for s in spans if s.first < s.end)))


def _covering(window: Window, start: int, end: int) -> tuple[int, int]:
    return (
        bisect_right(window.words, start, key=lambda word: word.end),
        bisect_left(window.words, end, key=lambda word: word.start),
    )


def with_empty_examples(examples: Sequence[Example], seed: int) -> list[Example]:
    """Top up a file that has few mention-free sentences with the stretches between its mentions.

    Without them the models would learn that every sentence holds a mention.
    """
    missing = round(MIN_EMPTY_SHARE * len(examples)) - sum(not example.spans for example in examples)
    stretches = [stretch for example in examples if example.spans for stretch in _stretches(example)]
    return [*examples, *random.Random(seed).sample(stretches, max(0, min(missing, len(stretches))))]


def _stretches(example: Example) -> Iterator[Example]:
    taken = {position for span in example.spans for position in range(span.first, span.end)}
    for is_taken, run in groupby(enumerate(example.words), key=lambda item: item[0] in taken):
        words = tuple(word for _, word in run)
        if not is_taken and len(words) >= MIN_STRETCH_WORDS:
            yield Example(words, ())


def shuffled_groups(documents: Sequence[Document], seed: int) -> list[list[int]]:
    """The positions of documents that are held out together: those of one source, or copies of a text."""
    groups: dict[int | str, list[int]] = defaultdict(list)
    for at, document in enumerate(documents):
        groups[document.text if document.group is None else document.group].append(at)
    return random.Random(seed).sample(list(groups.values()), len(groups))


def hold_out(documents: Sequence[Document], seed: int) -> tuple[list[Document], list[Document]]:
    """Split into train and dev by document. Train keeps every label, and most of the text."""
    shuffled = [[documents[at] for at in group] for group in shuffled_groups(documents, seed)]
    sizes = [sum(len(document.text) for document in group) for group in shuffled]
    labels = [{mention.label for document in group for mention in document.mentions} for group in shuffled]
    holders = {label: n for n in sorted(range(len(sizes)), key=sizes.__getitem__) for label in labels[n]}
    spare = [n for n in range(len(shuffled)) if n not in holders.values()]
    if not (labelled := [n for n in spare if labels[n]]):
        raise InputError(TOO_FEW_TO_HOLD_OUT)
    room = min(HELD_OUT_SHARE * sum(sizes), MAX_HELD_OUT_CHARS)
    first = min(labelled, key=lambda n: max(sizes[n], room))  # one that fits, or else the smallest
    held_out, room = {first}, room - sizes[first]
    for n in spare:
        if n != first and sizes[n] <= room:
            held_out.add(n)
            room -= sizes[n]
    train = [document for n, group in enumerate(shuffled) if n not in held_out for document in group]
    return train, [document for n in sorted(held_out) for document in shuffled[n]]
