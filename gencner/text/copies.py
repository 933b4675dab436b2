"""Recognising a text that has been saved in another way."""

import unicodedata
from collections.abc import Iterable
from itertools import pairwise

import regex

_STOP = regex.compile(r"\p{Sentence_Terminal}")
_LAYOUT = regex.compile(r"[^\p{L}\p{M}\p{N}\p{So}\p{Sm}\p{Sc}]+")
_SPACE_OUTSIDE_NUMBERS = regex.compile(r"(?<!\d) | (?!\d)")


class KnownTexts:
    """It holds their copies too: tokenised, cut into sentences, joined, or with other accents and quotes."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._positions: dict[str, int] = {}
        self._neighbours: set[tuple[str | None, str | None]] = set()  # None is a text's start or end
        for position, text in enumerate(texts):
            for piece in (pieces := _pieces(text)):
                self._positions.setdefault(piece, position)
            self._neighbours.update(pairwise([None, *pieces, None]))

    def __contains__(self, text: str) -> bool:
        return self.position_of(text) is not None

    def position_of(self, text: str) -> int | None:
        """If it is a copy, that of the first known text to hold its longest piece."""
        pieces = _pieces(text)
        is_copy = pieces and all(self._may_follow(*pair) for pair in pairwise(pieces))
        return self._positions.get(max(pieces, key=len)) if is_copy else None

    def _may_follow(self, first: str, second: str) -> bool:
        """Within a text, or where two are joined. Otherwise 12.50 and 30.75 would make 12.75 known."""
        return (first, second) in self._neighbours or {(first, None), (None, second)} <= self._neighbours


def _pieces(text: str) -> list[str]:
    """Cut at every stop, since the rules for sentences would cut a tokenised copy elsewhere."""
    parts = _STOP.split(unicodedata.normalize("NFKC", text))
    return [piece for part in parts if (piece := _SPACE_OUTSIDE_NUMBERS.sub("", _LAYOUT.sub(" ", part)))]
