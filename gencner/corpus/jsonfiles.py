"""Finding the records of a JSON file, each with its place, whether it has one a line or one big array."""

import json
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, TextIO

import regex

from gencner.corpus.problems import Problem, Unit
from gencner.errors import InputError
from gencner.system.files import MAX_LINE_CHARS, JsonError, numbered_lines, parse_json, parse_json_at

MAX_ARRAY_FILE_CHARS = 500_000_000

# A CoNLL file may start with a bracket too, as a token, but then its tag follows.
_JSON = regex.compile(r"""\s*(?:\{\s*(?:"|'\w+':|\})|\[\s*(?:["\[{]|\]\s*$))""")
_SPANS_LINES = regex.compile(r"\s*(?:\{[ \t]*[\r\n]|\[\s*[\[\]{])")
_ARRAY_OF_RECORDS = regex.compile(r"\[(?=\s*[\[\]{])")
_SEPARATOR = regex.compile(r"[\s,\ufeff]*")


class Record(NamedTuple):
    line: int
    value: Any


def as_json(line: int, value: Any) -> Record | Problem:
    """A Python value as if it had been saved and read again, so that tuples and arrays are lists."""

    def plain(other: Any) -> Any:
        if isinstance(other, Mapping):
            return dict(other)
        return other.tolist() if hasattr(other, "tolist") else str(other)

    try:
        return Record(line, parse_json(json.dumps(value, default=plain)))
    except (JsonError, TypeError, ValueError, RecursionError) as error:
        return Problem("error", "record", line, f"expected plain lists and dicts: {error}")


def is_json(head: str) -> bool:
    """Whether a file that starts with `head` is JSON of some kind."""
    return _JSON.match(head) is not None


def read_json(stream: TextIO, head: str, source: str) -> tuple[list[Record | Problem], Unit]:
    if not _SPANS_LINES.match(head):
        return list(_one_a_line(stream, source)), "line"
    text = stream.read(MAX_ARRAY_FILE_CHARS + 1)
    if len(text) > MAX_ARRAY_FILE_CHARS:
        raise InputError(f"{source} has over {MAX_ARRAY_FILE_CHARS:,} characters. Write one record a line.")
    try:
        records = list(_free_form(text))
    except JsonError as error:
        raise InputError(f"{source}:{error.line}: {error}") from error
    if len({record.line for record in records}) == len(records):
        return list(records), "line"
    return [Record(number, record.value) for number, record in enumerate(records, start=1)], "record"


def _one_a_line(stream: TextIO, source: str) -> Iterator[Record | Problem]:
    for number, line in numbered_lines(stream, source):
        if line.strip():
            try:
                yield Record(number, parse_json(line))
            except JsonError as error:
                yield Problem("error", "json", number, str(error))


def _free_form(text: str) -> Iterator[Record]:
    """The items of arrays, or indented records one after another. Parsing each alone tells its line."""
    position, line, counted_to = 0, 1, 0
    in_array = False
    while (position := _skip_separators(text, position)) < len(text):
        line += text.count("\n", counted_to, position)
        counted_to = position
        if text[position] == "]" if in_array else _ARRAY_OF_RECORDS.match(text, position):
            in_array = not in_array
            position += 1
            continue
        value, position = parse_json_at(text, position)
        if position - counted_to > MAX_LINE_CHARS:
            raise JsonError(f"the record is longer than {MAX_LINE_CHARS:,} characters. Split it.", line)
        yield Record(line, value)
    if in_array:
        raise JsonError("the file ends before its array does. Export or copy it again.", line)


def _skip_separators(text: str, position: int) -> int:
    match = _SEPARATOR.match(text, position)
    return match.end() if match else position
