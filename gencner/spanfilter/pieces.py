"""Turning words into the encoder's input."""

from collections.abc import Sequence
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from gencner.text.words import Gap, is_unspaced

MAX_PIECES = 510
GAP_NUMBERS = {gap: number for number, gap in enumerate(Gap)}


class Shape(IntEnum):
    """How a word is written, which an uncased encoder cannot see for itself."""

    NONE = 0
    CONTINUATION = 1
    LOWER = 2
    TITLE = 3
    UPPER = 4
    INITIAL = 5
    MIXED = 6
    DIGITS = 7
    ALPHANUMERIC = 8
    OTHER = 9

    @classmethod
    def of(cls, word: str) -> "Shape":
        if word.isdigit():
            return cls.DIGITS
        if any(character.isdigit() for character in word):
            return cls.ALPHANUMERIC
        if word.islower():
            return cls.LOWER
        if word.isupper():
            return cls.UPPER if len(word) > 1 else cls.INITIAL
        if word.istitle():
            return cls.TITLE
        return cls.OTHER if word.lower() == word else cls.MIXED


class Pieces(NamedTuple):
    """A padded batch. `shapes` is NONE on padding; `firsts` holds each word's first piece."""

    ids: NDArray[np.int64]  # [sentence, piece]
    shapes: NDArray[np.int64]  # [sentence, piece]
    gaps: NDArray[np.int64]  # [sentence, piece]
    firsts: NDArray[np.int64]  # [sentence, word]


class PieceEncoder:
    """A word may start with the mark of its gap."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        tokenizer.no_padding()
        tokenizer.no_truncation()
        self.tokenizer = tokenizer
        framed = tokenizer.encode("a")
        inner = [position for position, special in enumerate(framed.special_tokens_mask) if not special]
        self._opening, self._closing = framed.ids[: inner[0]], framed.ids[inner[-1] + 1 :]
        self._word = lru_cache(maxsize=1 << 13)(self._encode_word)

    def __call__(self, sentences: Sequence[Sequence[str]]) -> Pieces:
        columns = zip(*map(self._encode_sentence, sentences), strict=True)
        return Pieces(*map(_padded, columns))

    def length(self, words: Sequence[str]) -> int:
        return sum(len(self._word(word)[0]) for word in words)

    def _encode_sentence(self, words: Sequence[str]) -> tuple[list[int], ...]:
        encoded = [self._word(word) for word in words]
        # Every word keeps its first pieces even where all of them together would not fit.
        fits = sum(len(pieces) for pieces, _, _ in encoded) <= MAX_PIECES
        limit = MAX_PIECES if fits else MAX_PIECES // len(words)
        ids, firsts = list(self._opening), []
        shapes: list[int] = [Shape.OTHER] * len(ids)
        gaps = [0] * len(ids)
        for pieces, shape, gap in encoded:
            firsts.append(len(ids))
            ids += pieces[:limit]
            shapes += [shape] + [Shape.CONTINUATION] * (len(ids) - len(shapes) - 1)
            gaps += [gap] + [0] * (len(ids) - len(gaps) - 1)
        closing = len(self._closing)
        return ids + self._closing, shapes + [Shape.OTHER] * closing, gaps + [0] * closing, firsts

    def _encode_word(self, marked: str) -> tuple[list[int], Shape, int]:
        gap, word = Gap.parted(marked)
        is_one_character = is_unspaced(word) or not word[0].isalnum()
        spaced = word if is_unspaced(word) else f" {word}"
        pieces = self.tokenizer.encode(spaced, add_special_tokens=False).ids
        # In labelled text an unknown piece is mostly part of a foreign name, which an emoji is not.
        if not pieces or not (word[0].isalnum() or self.tokenizer.decode(pieces)):
            pieces = self.tokenizer.encode(" ,", add_special_tokens=False).ids
        # SentencePiece puts a space before any text. As a piece of its own, it would stand for the character.
        if len(pieces) > 1 and is_one_character and not self.tokenizer.decode(pieces[:1]):
            pieces = pieces[1:]
        return pieces, Shape.of(word), GAP_NUMBERS[gap]


def cut_links(pieces: Pieces, sentences: Sequence[Sequence[str]]) -> NDArray[np.bool_]:
    """[sentence, word]: whether the word is the last of its sentence or of its cell."""
    opens_cell = np.take_along_axis(pieces.gaps, pieces.firsts, axis=1) == GAP_NUMBERS[Gap.CELL]
    cut: NDArray[np.bool_] = np.roll(opens_cell, -1, axis=1)
    cut[np.arange(len(sentences)), [len(words) - 1 for words in sentences]] = True
    return cut


def _padded(rows: Sequence[list[int]]) -> NDArray[np.int64]:
    array = np.zeros((len(rows), max(map(len, rows))), dtype=np.int64)
    for target, row in zip(array, rows, strict=True):
        target[: len(row)] = row
    return array
