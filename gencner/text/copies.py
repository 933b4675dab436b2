"""Recognising a text that has been saved in another way."""

import unicodedata
from collections.abc import Iterable

import regex

_STOP = regex.compile(r"\p{Sentence_Terminal}")
_LAYOUT = regex.compile(r"[^\p{L}\p{M}\p{N}\p{So}]+")


class KnownTexts:
    """It holds their copies too: tokenised, cut into sentences, joined, or with other accents and quotes."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._positions: dict[str, int] = {}
        for position, text in enumerate(texts):
            for piece in _pieces(text):
                self._positions.setdefault(piece, position)

    def __contains__(self, text: str) -> bool:
        return self.position_of(text) is not None

    def position_of(self, text: str) -> int | None:
        """That of the first known text to hold the longest part of this one, if all its parts are known."""
        pieces = _pieces(text)
        is_known = pieces and all(piece in self._positions for piece in pieces)
        return self._positions[max(pieces, key=len)] if is_known else None


def _pieces(text: str) -> list[str]:
    """Cut at every stop, since the rules for sentences would cut a tokenised copy elsewhere."""
    parts = _STOP.split(unicodedata.normalize("NFKC", text))
    return [piece for part in parts if (piece := _LAYOUT.sub("", part))]
