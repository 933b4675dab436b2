"""brat's standoff format: a text in NAME.txt, and its mentions in NAME.ann."""

import codecs
from collections.abc import Iterator
from pathlib import Path

import regex

from gencner.corpus.documents import Document
from gencner.corpus.offsets import Claim, from_browser, read_claims
from gencner.corpus.problems import Problem, excerpt
from gencner.errors import InputError
from gencner.system.files import MAX_LINE_CHARS, numbered_lines, open_text

_MENTION = regex.compile(
    r"T\S*\s+(?P<label>\S[^\t]*?) (?:(?P<start>\d{1,12}) (?P<end>\d{1,12});?)+(?:\s+(?P<quoted>.*))?"
)
# Relations, events, attributes, normalisations, equivalences and notes.
_OTHER = regex.compile(r"(?:[REAMN#]\d\S*|[*#])\s|\s*$")


def annotation_files(path: Path) -> list[Path]:
    """The .ann files that a folder holds, or the one that a file is or stands beside."""
    if path.is_dir():
        return sorted(file for file in path.rglob("*.ann") if not file.name.startswith("."))
    beside = path.with_suffix(".ann") if path.suffix in (".ann", ".txt") else None
    return [beside] if beside and beside.is_file() else []


def read_brat(path: Path, encoding: str) -> Iterator[Document | Problem]:
    text_path = path.with_suffix(".txt")
    if not text_path.is_file():
        raise InputError(f"{path} holds brat's mentions, but not their text. Put {text_path.name} beside it.")
    with open_text(text_path, encoding) as stream:
        text = stream.read(MAX_LINE_CHARS + 1)
    if len(text) > MAX_LINE_CHARS:
        raise InputError(f"{text_path} has over {MAX_LINE_CHARS:,} characters. Split it.")
    claims = []
    with open_text(path, encoding) as stream:
        for number, line in numbered_lines(stream, str(path)):
            if not (match := _MENTION.fullmatch(line)):
                if not _OTHER.match(line):
                    message = f"expected a line like 'T1 person 0 3 Ann', but found {excerpt(line)}."
                    yield Problem("error", "record", number, message)
                continue
            starts, ends = (list(map(int, match.captures(name))) for name in ("start", "end"))
            # brat writes a mention that runs over a line's end in pieces too.
            if any(text[end:start].strip() for end, start in zip(ends, starts[1:], strict=False)):
                message = f"{excerpt(match['quoted'])} has a gap, so it is left out. Label it as one span."
                yield Problem("warning", "gap", number, message, match["label"])
            else:
                claims.append(Claim(starts[0], ends[-1], match["label"], match["quoted"] or None, number))
    with text_path.open("rb") as file:
        if file.read(3) == codecs.BOM_UTF8:  # brat counts the mark as a character
            shifted = [claim._replace(start=claim.start - 1, end=claim.end - 1) for claim in claims]
            claims = max(claims, shifted, key=lambda cs: sum(text[c.start : c.end] == c.quoted for c in cs))
    yield from read_claims(text, from_browser(text, claims, prefer_browser=False), 1)
