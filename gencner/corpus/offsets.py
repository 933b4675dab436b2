"""Checking the offsets that a file gives against its text, and suggesting the mend."""

import unicodedata
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import regex

from gencner.corpus.documents import Document, Mention
from gencner.corpus.problems import Problem, excerpt
from gencner.text.words import Word, split_words

OFF_BY_ONE = "off by one"

_VISIBLE = regex.compile(r"[^\s\p{Cc}\p{Cf}]")
_LAST_VISIBLE = regex.compile(_VISIBLE.pattern, regex.REVERSE)
_TWO_UTF16_UNITS = regex.compile(r"[\U00010000-\U0010ffff]")


class Claim(NamedTuple):
    """A mention as the file gives it. `quoted` is its text, in the formats that repeat that.

    It has a `line` where that is not its document's.
    """

    start: int
    end: int
    label: str
    quoted: str | None = None
    line: int | None = None


def read_claims(text: str, claims: Sequence[Claim], line: int) -> Iterator[Document | Problem]:
    """The document, without the mentions that are wrong, and a problem for each of those."""
    words = split_words(text) if any(claim.quoted is None for claim in claims) else []
    mentions = []
    for claim in claims:
        if fault := _fault(text, claim):
            yield Problem("error", "offsets", claim.line or line, f"{_name(claim)} {fault}", claim.label)
            continue
        mention = trimmed(text, *claim[:3])
        assert mention is not None  # or it would have a fault
        mentions.append(mention)
        if claim.quoted is None and (mend := off_by_one(words, mention)):
            message = (
                f"{_name(claim)} is {excerpt(text[claim.start : claim.end])}. {_suggest(text, claim, *mend)}"
            )
            yield Problem("error", OFF_BY_ONE, line, message, claim.label)
    yield Document(text, tuple(mentions), line)


def from_browser(text: str, claims: Sequence[Claim], *, prefer_browser: bool) -> Sequence[Claim]:
    """Offsets in code points, from a tool that may count an emoji as two characters, and CRLF as one.

    That depends on the tool's version, and on whether a span was drawn in it or imported. So the reading
    that fits the quoted text, or else the words, is taken.
    """
    emoji = [(match.start(), 1) for match in _TWO_UTF16_UNITS.finditer(text)]
    line_ends = [(match.start() + 1, -1) for match in regex.finditer("\r\n", text)]
    if not claims or not (emoji or line_ends):
        return claims
    readings = [claims, *(_recounted(claims, extras) for extras in (emoji, line_ends, emoji + line_ends))]
    words = split_words(text)
    starts, ends = {word.start for word in words}, {word.end for word in words}

    def fit(reading: Sequence[Claim]) -> tuple[int, int]:
        sound = [m for claim in reading if not _fault(text, claim) and (m := trimmed(text, *claim[:3]))]
        return len(sound), sum((mention.start in starts) + (mention.end in ends) for mention in sound)

    return max(reversed(readings) if prefer_browser else readings, key=fit)


def _recounted(claims: Sequence[Claim], extras: Sequence[tuple[int, int]]) -> list[Claim]:
    """`extras` says for the character at a position how much more than 1 the tool counted."""
    counted_ends, shifts = [], [0]
    for position, extra in sorted(extras):
        shifts.append(shifts[-1] + extra)
        counted_ends.append(position + 1 + shifts[-1])

    def code_points(offset: int) -> int:
        return offset - shifts[bisect_right(counted_ends, offset)]

    return [claim._replace(start=code_points(claim.start), end=code_points(claim.end)) for claim in claims]


def trimmed(text: str, start: int, end: int, label: str) -> Mention | None:
    """The mention without the spaces and invisible characters that were selected with it, if it has more."""
    first, last = _VISIBLE.search(text, start, end), _LAST_VISIBLE.search(text, start, end)
    return Mention(first.start(), last.end(), label) if first and last else None


def says_the_same(found: str, quoted: str) -> bool:
    """White space aside: tools trim it, and Label Studio spells a line break as a backslash and an n."""
    return found == quoted or _squeezed(found) == _squeezed(quoted)


def word_around(words: Sequence[Word], offset: int) -> Word | None:
    """The word that `offset` would cut in two."""
    position = bisect_right(words, offset, key=lambda word: word.end)
    return words[position] if position < len(words) and words[position].start < offset else None


def _squeezed(text: str) -> str:
    return "".join(unicodedata.normalize("NFC", text).replace("\\n", "").split())


def _name(claim: Claim) -> str:
    return f"{excerpt(claim.label)} at {claim.start} to {claim.end}"


def _fault(text: str, claim: Claim) -> str | None:
    start, end, quoted = claim.start, claim.end, claim.quoted
    found = text[start:end]
    if start < 0 or end > len(text) or start >= len(text):
        fault, mend = f"lies outside the text, which has {len(text)} characters", "Offsets count from 0."
    elif start > end:
        fault, mend = "ends before it starts", "Give the start, then the end."
    elif quoted is not None and not says_the_same(found, quoted):
        fault = f"is {excerpt(found)}, but the file says {excerpt(quoted)}"
        mend = "That is nowhere in the text: was the text edited after it was labelled?"
    elif not _VISIBLE.search(found):
        fault, mend = "holds no text", "Remove it, or mend its end, which is exclusive."
    else:
        return None
    if quoted and (meant := _nearest(text, quoted, start)) is not None:
        mend = _suggest(text, claim, meant, meant + len(quoted))
    elif quoted is None and 0 <= start < len(text) == end - 1:
        mend = f"Did you mean to end at {end - 1}?"
    return f"{fault}. {mend}"


def _nearest(text: str, quoted: str, start: int) -> int | None:
    start = min(max(start, 0), len(text))
    found = [text.rfind(quoted, 0, start + len(quoted)), text.find(quoted, start)]
    return min((at for at in found if at >= 0), key=lambda at: abs(at - start), default=None)


def _suggest(text: str, claim: Claim, start: int, end: int) -> str:
    reason = " The end is exclusive." if (start, end) == (claim.start, claim.end + 1) else ""
    return f"Did you mean {start} to {end}, {excerpt(text[start:end])}?{reason}"


def off_by_one(words: Sequence[Word], mention: Mention) -> tuple[int, int] | None:
    """The offsets that were probably meant, if the mention misses a word's edge by one character."""
    first, last = word_around(words, mention.start), word_around(words, mention.end)
    start, end = first.start if first else mention.start, last.end if last else mention.end
    return (start, end) if max(mention.start - start, end - mention.end) == 1 else None
