"""The answer that a chat model is asked for, and where its mentions stand in the text."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import regex
from pydantic import BaseModel, TypeAdapter, ValidationError

from gencner.corpus.documents import Document, Mention
from gencner.text.words import split_words

_OPENS_ANSWER = regex.compile(r'\[\s*+[{\]]|\{\s*+"')
_WORD_BEFORE = regex.compile(r"\w[^\w\n]*+", regex.REVERSE)
_WORD_AFTER = regex.compile(r"[^\w\n]*+\w")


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


_ITEMS = TypeAdapter(list[_Item])


def write_answer(document: Document) -> str:
    named = [{"text": document.text[start:end], "label": label} for start, end, label in document.mentions]
    return json.dumps(named, ensure_ascii=False)


def read_answer(answer: str) -> list[Named] | None:
    """None unless it gives one list of mentions. Reasoning, words or a code fence may surround that."""
    answer = answer.rpartition("</think>")[2]
    if "<think>" in answer:  # it never came to an answer
        return None
    try:
        lists = set(_lists_in(answer))
    except (ValueError, ValidationError, RecursionError):
        return None
    if len(lists) > 1:
        lists.discard(())
    return list(lists.pop()) if len(lists) == 1 else None


def _lists_in(answer: str) -> Iterator[tuple[Named, ...]]:
    """But for those that quote the instruction: its form of an answer, and a [] inside a sentence."""
    end = 0
    while opening := _OPENS_ANSWER.search(answer, end):
        items, end = json.JSONDecoder(parse_float=str).raw_decode(answer, opening.start())
        if isinstance(items, dict) and len(items) == 1:  # as in {"entities": [...]}
            (items,) = items.values()
        named = tuple(Named(item.text, item.label) for item in _ITEMS.validate_python(items))
        is_inside = _WORD_BEFORE.match(answer, 0, opening.start()) and _WORD_AFTER.match(answer, end)
        if named != (("...", "..."),) and (named or not is_inside):
            yield named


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
        name = regex.split(r"[:(]", mention.label)[0]  # a label may be echoed with its description
        if not (
            label := known.get(mention.label) or known.get(_plain(mention.label)) or known.get(_plain(name))
        ):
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
