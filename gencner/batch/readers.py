"""Reading documents from plain text, JSON lines and Parquet."""

import io
import json
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO

import regex

from gencner.batch.fields import MAX_DOCUMENT_CHARS, Layout
from gencner.batch.records import BATCH_RECORDS, Record
from gencner.corpus.jsonfiles import Record as JsonRecord
from gencner.corpus.jsonfiles import read_json
from gencner.corpus.problems import excerpt
from gencner.errors import InputError
from gencner.system.files import MAX_LINE_CHARS, JsonError, parse_json
from gencner.system.tables import Line, same_name

OPENING_LINES = 4
PROBED_LINES = 20
MAX_ARRAY_CHARS = 100_000_000

_OPENS_RECORD = regex.compile(r'\s*+\[?\s*+\{\s*+"')
_OPENS_ONE_VALUE = regex.compile(r"\s*(?:\{\s*$|\[\s*(?:[{\]]|$))")
_LEADING_ID = regex.compile(r'\s*\{\s*"id"\s*:\s*(?:"(?P<name>[^"\\]{1,200})"|(?P<number>\d{1,18})\s*,)')


def read_text(stream: TextIO, layout: Layout, head: str = "") -> Iterator[Record]:
    """The whole stream as one document. `head` is what has been read of it already."""
    text = (head + stream.read(MAX_DOCUMENT_CHARS + 2)).removeprefix("\ufeff")  # utf-16-le keeps the mark
    fault = layout.undecodable(text)
    yield layout.failure(fault) if fault else layout.record(text)


def read_lines(stream: TextIO, layout: Layout) -> Iterator[Record]:
    """Each line that is not blank as a document."""
    for number, line in layout.lines(stream):
        if fault := layout.undecodable(line):
            yield layout.failure(fault, line=number)
        elif line.strip():
            yield layout.record(line.rstrip("\r\n"), line=number)


def read_unnamed(stream: TextIO, layout: Layout) -> Iterator[Record]:
    """Where no name tells the format, as in a pipe: JSON lines if it opens with a record, or else a text."""
    head = [stream.readline(MAX_LINE_CHARS + 3) for _ in range(OPENING_LINES)]
    if not _OPENS_RECORD.match("".join(head)):
        layout.require_no_columns()
        return read_text(stream, layout, "".join(head))
    return _read_json_lines(layout.lines(stream, head), layout)


def read_jsonl(stream: TextIO, layout: Layout) -> Iterator[Record]:
    return _read_json_lines(layout.lines(stream), layout)


def _read_json_lines(lines: Iterator[Line], layout: Layout) -> Iterator[Record]:
    filled: Iterator[Line] = ((number, line.rstrip("\r\n")) for number, line in lines if line.strip())
    head = list(islice(filled, PROBED_LINES))
    if head and _OPENS_ONE_VALUE.match(head[0][1]):
        filled = _one_a_line(chain(head, filled), layout)
        head = list(islice(filled, PROBED_LINES))
    _require_columns([line for _, line in head], layout)
    for number, line in chain(head, filled):
        yield _json_record(line, number, layout)


def _one_a_line(lines: Iterator[Line], layout: Layout) -> Iterator[Line]:
    """The records of an array, or indented ones. Unlike lines, these can only be parsed all at once."""
    whole, last = io.StringIO(), 1
    for number, line in lines:
        whole.write("\n" * (number - last) + line)
        last = number
        if whole.tell() > MAX_ARRAY_CHARS:
            raise InputError(
                f"{layout.source} is a JSON array of over {MAX_ARRAY_CHARS:,} characters. "
                "Write one record a line, as `jq -c '.[]'` does."
            )
    whole.seek(0)
    for record in read_json(whole, "[{", layout.source)[0]:
        assert isinstance(record, JsonRecord)  # only single lines can fail alone
        yield record.line, json.dumps(record.value, ensure_ascii=False)


def _require_columns(lines: list[str], layout: Layout) -> None:
    """One message for a fault of the whole file, in place of an error record for each of its lines."""
    if objects := [value for line in lines if isinstance(value := _parse(line), dict)]:
        names = list(dict.fromkeys(name for value in objects for name in value))
        for wanted, option in ((layout.text_column, "--text-column"), (layout.id_column, "--id-column")):
            if wanted and not any(same_name(name, wanted) for name in names):
                raise layout.no_column(wanted, names, option)


def _json_record(line: str, number: int, layout: Layout) -> Record:
    value = _parse(line)
    id = _take(value, layout.id_column or "id") if isinstance(value, dict) else _salvage_id(line, layout)
    if fault := layout.undecodable(line):
        return layout.failure(fault, id, number)
    if isinstance(value, JsonError):
        return layout.failure(str(value), id, number)
    if not isinstance(value, dict):
        return layout.failure(f"expected a JSON object, but found {excerpt(value)}.", id, number)
    text = id if layout.id_column == layout.text_column else _take(value, layout.text_column)
    return layout.record(text, id, number, value.items())


def _parse(line: str) -> Any:
    try:
        return parse_json(line)
    except JsonError as error:
        return error


def _take(value: dict[str, Any], wanted: str) -> object:
    """The field, removed from the record."""
    found = wanted if wanted in value else next((name for name in value if same_name(name, wanted)), wanted)
    return value.pop(found, None)


def _salvage_id(line: str, layout: Layout) -> str | int | None:
    """A record that was cut off usually still has its id, which comes first."""
    if layout.id_column not in (None, "id") or not (match := _LEADING_ID.match(line)):
        return None
    return match["name"] or int(match["number"])


def read_parquet(path: Path, layout: Layout) -> Iterator[Record]:
    """A row's number stands for its line."""
    import pyarrow
    from pyarrow.parquet import ParquetFile

    try:
        with ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file:
            names = file.schema_arrow.names
            text, id = (None if at is None else names[at] for at in layout.columns(names))
            others = [name for name in names if name not in (text, id)] if layout.keep_columns else []
            chunks = file.iter_batches(BATCH_RECORDS, columns=[*{text, id} - {None}, *others])
            for number, row in enumerate((row for chunk in chunks for row in chunk.to_pylist()), start=1):
                yield layout.record(row[text], row.get(id), number, ((name, row[name]) for name in others))
    except (pyarrow.ArrowException, OSError, UnicodeError) as error:
        raise InputError(
            f"{layout.source} is not a whole Parquet file ({error}). Copy or export it again."
        ) from error
