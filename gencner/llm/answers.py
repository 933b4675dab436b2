"""The answer that a chat model is asked for, and where its mentions stand in the text."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import regex
from pydantic import BaseModel, ValidationError

from gencner.corpus.documents import Document, Mention
from gencner.text.words import split_words

_OPENS_ANSWER = regex.compile(r'\[\s*+[{\]]|\{\s*+"')


class Named(NamedTuple):
    """A mention as the model gives it."""

    text: str
    label: str


class Unaligned(NamedTuple):
    """A mention that the model named, and why it has no offsets."""

    text: str
    label: str
    reason: str


class _Item(BaseModel, coerce_numbers_to_str=True):
    text: str
    label: str


def write_answer(document: Document) -> str:
    named = [{"text": document.text[start:end], "label": label} for start, end, label in document.mentions]
    return json.dumps(named, ensure_ascii=False)


def read_answer(answer: str) -> list[Named] | None:
    """None if it is not the list that was asked for. Reasoning, words or a code fence may surround it."""
    answer = answer.rpartition("</think>")[2]
    if not (opening := _OPENS_ANSWER.search(answer)):
        return None
    try:
        items, _ = json.JSONDecoder(parse_float=str).raw_decode(answer, opening.start())
        if isinstance(items, dict) and len(items) == 1:  # as in {"entities": [...]}
            (items,) = items.values()
        if not isinstance(items, list):
            return None
        return [Named(item.text, item.label) for item in map(_Item.model_validate, items)]
    except (ValueError, ValidationError, RecursionError):
        return None


def align(
    text: str, named: Iterable[Named], labels: Sequence[str], *, nested: bool = False
) -> tuple[list[Mention], list[Unaligned]]:
    """Mentions are matched by whole words, the longest first.

    Models often list a repeated mention once, so a string with one label takes it everywhere. A string with
    several labels takes them in the answer's order, provided that it was named as often as it occurs.
    """
    words = split_words(text)
    forms = tuple(word.form for word in words)
    known = {_plain(label): label for label in labels} | {label: label for label in labels}
    by_places: dict[tuple[range, ...], list[Named]] = defaultdict(list)
    unaligned = []
    for mention in named:
        if not (label := known.get(mention.label) or known.get(_plain(mention.label))):
            unaligned.append(Unaligned(*mention, "label not asked for"))
        elif places := _places(forms, tuple(word.form for word in split_words(mention.text))):
            by_places[places].append(Named(mention.text, label))
        else:
            unaligned.append(Unaligned(*mention, "not in the text"))
    taken: set[int] = set()
    mentions = set()
    for places, alike in sorted(by_places.items(), key=lambda item: -len(item[0][0])):
        free = []
        for place in places:
            if nested or taken.isdisjoint(place):
                free.append(place)
                taken.update(place)
        if len({mention.label for mention in alike}) == 1:
            alike = alike[:1] * len(free)
        if len(alike) == len(free):
            for place, mention in zip(free, alike, strict=True):
                mentions.add(Mention(words[place[0]].start, words[place[-1]].end, mention.label))
        elif free:
            unaligned += [Unaligned(*mention, "given several labels") for mention in alike]
    return sorted(mentions), unaligned


def _places(forms: tuple[str, ...], wanted: tuple[str, ...]) -> tuple[range, ...]:
    """Another case serves only where the model's own is absent, so that `US` does not claim `us`."""
    for spell in (str, str.casefold):
        have, want = tuple(map(spell, forms)), tuple(map(spell, wanted))
        starts = [at for at in range(len(have)) if want and have[at : at + len(want)] == want]
        if starts:
            return tuple(range(at, at + len(want)) for at in starts)
    return ()


def _plain(label: str) -> str:
    return regex.sub(r"[\s_-]+", " ", label).strip().casefold()
