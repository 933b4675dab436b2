"""Writing records in each output format, one record at a time."""

import csv
import io
import json
from bisect import bisect_left, bisect_right
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from importlib.metadata import version
from itertools import pairwise
from typing import Any, BinaryIO, TextIO

import regex

from gencner.batch.formats import OutputFormat
from gencner.batch.records import Record, batches
from gencner.batch.views import write_html, write_terminal
from gencner.entities import DEFAULT_THRESHOLD
from gencner.errors import InputError
from gencner.text.sentences import split_sentences
from gencner.text.words import split_words

TABLE_COLUMNS = ("id", "start", "end", "text", "label", "score", "warnings", "error")

# JSON allows these as they are, but terminals obey them, line splitters cut at them, or UTF-8 lacks them.
_UNSAFE_IN_JSON = regex.compile(r"[\x7f-\x9f\u2028\u2029\p{Cs}]")
_SURROGATE = regex.compile(r"\p{Cs}")
_FORMULA = regex.compile(r"(?!-[0-9]+(?:[.,][0-9]+)?\Z)(?:[\t\r\n]|[\s\p{C}]*[=+\-@＝＋－＠])")


def write(
    records: Iterable[Record],
    format: OutputFormat,
    file: BinaryIO,
    kept: Sequence[str] = (),
    *,
    explain: bool = False,
) -> None:
    """Text formats are UTF-8, whatever the locale. The file is left open.

    `kept` names the records' kept columns, which a table must know before its first row.
    `explain` adds each entity's source to JSONL and to tables.
    """
    if format == "parquet":
        _write_parquet(records, file, kept, explain)
        return
    stream = io.TextIOWrapper(file, "utf-8", newline="", write_through=True)
    try:
        if format in ("csv", "tsv"):
            _write_table(records, stream, "," if format == "csv" else "\t", kept, explain)
        elif format == "jsonl":
            stream.writelines(_json(record.to_dict(explain=explain)) + "\n" for record in records)
        else:
            _TEXT_WRITERS[format](records, stream)
    finally:
        stream.detach()


def _json(value: object) -> str:
    return _UNSAFE_IN_JSON.sub(lambda match: f"\\u{ord(match[0]):04x}", json.dumps(value, ensure_ascii=False))


def _encodable(value: Any) -> Any:
    """Half an emoji, which JSON input can hold, becomes one U+FFFD, so that the offsets still hold."""
    match value:
        case str():
            return _SURROGATE.sub("\ufffd", value)
        case list():
            return [_encodable(item) for item in value]
        case dict():
            return {name: _encodable(item) for name, item in value.items()}
    return value


def _located_error(record: Record) -> str:
    return f"{record.place}: {record.error}" if record.error else ""


def _write_table(
    records: Iterable[Record], stream: TextIO, separator: str, kept: Sequence[str], explain: bool
) -> None:
    names = [*TABLE_COLUMNS, *["source"] * explain, *kept]
    csv.writer(stream, delimiter=separator).writerow(map(_never_a_formula, _encodable(names)))
    table = csv.writer(stream, delimiter=separator, quoting=csv.QUOTE_NONNUMERIC)
    for record in records:
        notes = {"warnings": "; ".join(record.warnings), "error": _located_error(record)}
        has_row = any(notes.values()) or record.columns is not None
        cells = _kept_cells(record, kept)
        for entity in [entity.to_dict(explain=explain) for entity in record.entities or ()] or [{}] * has_row:
            row = {"id": record.id, **entity, **notes, **cells}
            table.writerow(_never_a_formula(_encodable(row.get(name))) for name in names)


def _kept_cells(record: Record, kept: Sequence[str]) -> dict[str, str | None]:
    """As text, since one column may hold values of any type."""
    columns = record.columns or {}
    if late := columns.keys() - kept:
        raise InputError(
            f"{record.place} has the column {min(late)!r}, and the table's header is already written. "
            "Name a file with --output, or write JSONL."
        )
    return {name: cell if isinstance(cell, str | None) else _json(cell) for name, cell in columns.items()}


def _never_a_formula(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def _write_conll(records: Iterable[Record], stream: TextIO) -> None:
    for record in records:
        comments = [("id", record.id), *(("warning", warning) for warning in record.warnings)]
        comments += [("error", _located_error(record))] if record.error else []
        stream.write("-DOCSTART-\tO\n\n")
        stream.writelines(f"# {name} = {_json(value)}\n" for name, value in comments)
        stream.write(_encodable("".join(_tagged_lines(record))) or "\n")


def _tagged_lines(record: Record) -> Iterator[str]:
    """IOB2. A word is cut at an entity's edge, and a sentence does not end inside an entity."""
    if record.text is None or record.error:
        return
    ahead = deque(record.entities or ())
    edges = sorted({edge for entity in ahead for edge in (entity.start, entity.end)})
    last = None
    for number, sentence in enumerate(split_sentences(record.text, split_words(record.text))):
        if number and not (last and last.end > sentence[0].start):
            yield "\n"
        for word in sentence:
            cuts = edges[bisect_right(edges, word.start) : bisect_left(edges, word.end)]
            for start, end in pairwise([word.start, *cuts, word.end]):
                while ahead and ahead[0].end <= start:
                    ahead.popleft()
                entity = ahead[0] if ahead and ahead[0].start <= start else None
                tag = f"{'I' if entity is last else 'B'}-{entity.label}" if entity else "O"
                yield f"{record.text[start:end]}\t{tag}\n"
                last = entity
    yield "\n"


def _write_label_studio(records: Iterable[Record], stream: TextIO) -> None:
    model = f"gencner {version('gencner')}"
    stream.write("[")
    for position, record in enumerate(records):
        stream.write(("," if position else "") + "\n" + _json(_label_studio_task(record, model)))
    stream.write("\n]\n")


def _label_studio_task(record: Record, model: str) -> dict[str, Any]:
    """For a project with `<Labels name="label" toName="text">` and `<Text name="text" value="$text"/>`."""
    data = {"text": record.text or "", "id": record.id, **(record.columns or {})}
    if record.error:
        return {"data": data | {"error": _located_error(record)}, "predictions": []}
    if record.warnings:
        data["warnings"] = "; ".join(record.warnings)
    regions = [
        {
            "id": f"e{number}",
            "from_name": "label",
            "to_name": "text",
            "type": "labels",
            "score": round(entity.score, 4),
            "value": {
                "start": entity.start,
                "end": entity.end,
                "text": entity.text,
                "labels": [entity.label],
            },
        }
        for number, entity in enumerate(record.entities or (), start=1)
    ]
    # The weakest entity's score, so that sorting by it brings up the tasks most in need of a look.
    # A text with no entity may hold one that was missed, so it counts as doubtful.
    score = round(min((entity.score for entity in record.entities or ()), default=DEFAULT_THRESHOLD), 4)
    return {"data": data, "predictions": [{"model_version": model, "score": score, "result": regions}]}


def _write_parquet(records: Iterable[Record], file: BinaryIO, kept: Sequence[str], explain: bool) -> None:
    import pyarrow as pa
    from pyarrow.parquet import ParquetWriter

    text, number = pa.string(), pa.int64()
    fields = {"start": number, "end": number, "text": text, "label": text, "score": pa.float64()}
    entity = pa.struct(fields | ({"source": text} if explain else {}))
    schema = pa.schema(
        {
            "id": text,
            "text": text,
            "entities": pa.list_(entity),
            "warnings": pa.list_(text),
            "error": text,
            "source": text,
            "line": number,
            **dict.fromkeys(kept, text),
        }
    )
    with ParquetWriter(file, schema) as table:
        for batch in batches(records, scale=40):  # each is a row group, and small ones read slowly
            rows = [
                each.to_dict(explain=explain) | {"id": str(each.id)} | _kept_cells(each, kept)
                for each in batch
            ]
            table.write_table(pa.Table.from_pylist(_encodable(rows), schema))


_TEXT_WRITERS: dict[OutputFormat, Callable[[Iterable[Record], TextIO], None]] = {
    "conll": _write_conll,
    "label-studio": _write_label_studio,
    "html": write_html,
    "terminal": write_terminal,
}
