"""Recognising a text that has been saved in another way."""

import unicodedata
from collections.abc import Iterable

import regex

_STOP = regex.compile(r"\p{Sentence_Terminal}")
_LAYOUT = regex.compile(r"[^\p{L}\p{M}\p{N}\p{So}]+")


class KnownTexts:
    """It holds their copies too: tokenised, cut into sentences, joined, or with other accents and quotes."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._pieces = {piece for text in texts for piece in _pieces(text)}

    def __contains__(self, text: str) -> bool:
        pieces = _pieces(text)
        return bool(pieces) and self._pieces.issuperset(pieces)


def _pieces(text: str) -> list[str]:
    """Cut at every stop, since the rules for sentences would cut a tokenised copy elsewhere."""
    parts = _STOP.split(unicodedata.normalize("NFKC", text))
    return [piece for part in parts if (piece := _LAYOUT.sub("", part))]
