"""PaDeLLM's offsets, which count words or characters, with an inclusive end or not, depending on the file."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import regex

from gencner.corpus.documents import Document
from gencner.corpus.fields import Spans
from gencner.corpus.offsets import Claim, read_claims, says_the_same
from gencner.corpus.problems import Problem, excerpt

_WORD = regex.compile(r"[^ ]+")

_Units = Sequence[tuple[int, int]]


class _Counting(NamedTuple):
    by_word: bool
    end_is_inclusive: bool

    def units(self, text: str) -> _Units:
        if self.by_word:
            return [match.span() for match in _WORD.finditer(text)]
        return [(position, position + 1) for position in range(len(text))]

    def locate(self, units: _Units, claim: Claim) -> Claim | None:
        """The claim in code points, if it lies in the text."""
        last = claim.end if self.end_is_inclusive else claim.end - 1
        if not 0 <= claim.start <= last < len(units):
            return None
        return claim._replace(start=units[claim.start][0], end=units[last][1])


_COUNTINGS = [_Counting(by_word, inclusive) for by_word in (True, False) for inclusive in (True, False)]


def read_padellm(records: Sequence[tuple[int, Spans]]) -> Iterator[Document | Problem]:
    """The whole file is read in the one way under which most offsets give their mention's text."""
    counting = max(_COUNTINGS, key=lambda counting: sum(_matches(counting, spans) for _, spans in records))
    for line, spans in records:
        text, claims = spans.text, spans.claims
        units = counting.units(text)
        located = []
        for claim in claims:
            place = counting.locate(units, claim)
            if place and _is_right(text, place):
                located.append(place)
            else:
                yield Problem("error", "offsets", line, _mismatch(counting, text, claim), claim.label)
        yield from read_claims(text, located, line)


def _matches(counting: _Counting, spans: Spans) -> int:
    units = counting.units(spans.text) if spans.claims else []
    places = (counting.locate(units, claim) for claim in spans.claims)
    return sum(_is_right(spans.text, place) for place in places if place)


def _is_right(text: str, place: Claim) -> bool:
    return says_the_same(text[place.start : place.end], place.quoted or "")


def _mismatch(counting: _Counting, text: str, claim: Claim) -> str:
    units = counting.units(text)
    place = counting.locate(units, claim)
    found = excerpt(text[place.start : place.end]) if place else "outside the text"
    message = (
        f"{excerpt(claim.label)} at {claim.start} to {claim.end} is {found}, but the file says "
        f"{excerpt(claim.quoted)}. This file counts {'words' if counting.by_word else 'characters'}, "
        f"with an {'inclusive' if counting.end_is_inclusive else 'exclusive'} end."
    )
    length = len(counting.units(claim.quoted or "")) - counting.end_is_inclusive
    for start in sorted(range(claim.start - 5, claim.start + 6), key=lambda start: abs(start - claim.start)):
        meant = counting.locate(units, claim._replace(start=start, end=start + length))
        if meant and _is_right(text, meant):
            return f"{message} Did you mean {start} to {start + length}?"
    return message
