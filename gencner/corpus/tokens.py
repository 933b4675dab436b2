"""Making a text out of a corpus's tokens."""

import unicodedata
from collections.abc import Collection, Sequence
from typing import NamedTuple

from gencner.text.words import is_unspaced


class JoinedTokens(NamedTuple):
    text: str
    starts: list[int]
    ends: list[int]


def join_tokens(tokens: Sequence[str], glued: Collection[int] = ()) -> JoinedTokens:
    """Single spaces go between tokens, except after the `glued` ones and in scripts that have none."""
    # Chinese corpora give every character a line, the letters of Latin words too.
    by_character = all(len(token) <= 1 for token in tokens) and any(map(is_unspaced, tokens))
    pieces: list[str] = []
    starts, ends = [], []
    length = 0
    glued = set(glued)
    for position, token in enumerate(tokens):
        is_spaced = not by_character and position - 1 not in glued
        if token and pieces and is_spaced and not _touch(pieces[-1][-1], token[0]):
            pieces.append(" ")
            length += 1
        starts.append(length)
        if token:
            pieces.append(token)
            length += len(token)
        ends.append(length)
    return JoinedTokens("".join(pieces), starts, ends)


def _touch(left: str, right: str) -> bool:
    return not left.isascii() and _needs_no_space(left) and _needs_no_space(right)


def _needs_no_space(character: str) -> bool:
    is_wide = unicodedata.east_asian_width(character) in ("W", "F")
    return is_unspaced(character) or (is_wide and unicodedata.category(character).startswith("P"))
