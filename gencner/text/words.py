"""Splitting text into words, the same way for raw text and for a corpus's tokens."""

import unicodedata
from collections.abc import Iterator
from enum import StrEnum
from typing import NamedTuple

import regex

MAX_WORD_CHARS = 32

_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_LETTER = rf"[[\p{{L}}\p{{N}}]--{_UNSPACED}]\p{{M}}*"
_JOINER = r"[\u00ad\u200c\u200d\u2060]"  # invisible, and part of a word only between two of its letters
_WORD = regex.compile(
    rf"""
      {_LETTER} (?: (?!n['’]t\b) {_JOINER}* {_LETTER} ){{0,{MAX_WORD_CHARS - 1}}}  # corpora write "do n't"
    | `` | ''                                                                    # and quotes like this
    | [^\s\p{{M}}\p{{Cc}}\p{{Cf}}] \p{{M}}*
    """,
    regex.VERBOSE | regex.VERSION1,
)
_IS_UNSPACED = regex.compile(_UNSPACED)
_INVISIBLE = regex.compile(r"[\s\p{Cf}\p{Variation_Selector}]")
_SURROGATE = regex.compile(r"\p{Cs}")
_FOOTNOTE = regex.compile(r"(?<=\p{L}{2}\p{Ll}\p{M}*)[0-9]{1,3}$|(?<=[^⁰¹²³⁴-⁹])[⁰¹²³⁴-⁹]+$")
_QUOTES = {"``": '"', "''": '"', "“": '"', "”": '"', "‘": "'", "’": "'"}


class Gap(StrEnum):
    """What lies before a word. Each is a control character, which no word holds, so it can prefix one."""

    SPACE = ""
    LINE = "\n"
    WRAP = "\r"  # the end of a line that is long enough to have been wrapped
    CELL = "\t"
    NONE = "\b"  # before digits that were split off a word

    @classmethod
    def parted(cls, marked: str) -> tuple["Gap", str]:
        return (cls(marked[0]), marked[1:]) if marked[0] < " " else (cls.SPACE, marked)


class Word(NamedTuple):
    """A word at `[start, end)`. The models read its `form`, never the original characters."""

    start: int
    end: int
    form: str
    gap: Gap = Gap.SPACE


def split_words(text: str) -> list[Word]:
    """Runs of letters and digits are words; so is each other visible character."""
    return [Word(*match.span(), _form(match[0])) for match in _WORD.finditer(text)]


def split_footnote(text: str, word: Word) -> Iterator[Word]:
    """Paris12 becomes two words, so that a model can leave the digits out. B12 and 3M stay whole."""
    if digits := _FOOTNOTE.search(text[word.start : word.end]):
        cut = word.start + digits.start()
        yield Word(word.start, cut, _form(text[word.start : cut]), word.gap)
        yield Word(cut, word.end, _form(digits[0]), Gap.NONE)
    else:
        yield word


def is_unspaced(form: str) -> bool:
    """Whether the word belongs to a script that is written without spaces."""
    return _IS_UNSPACED.match(form) is not None


def _form(word: str) -> str:
    if word in _QUOTES:
        return _QUOTES[word]
    if word.isascii():
        return word
    form = _INVISIBLE.sub("", unicodedata.normalize("NFKC", word))
    return _SURROGATE.sub("\ufffd", form)[:MAX_WORD_CHARS] or "\ufffd"
