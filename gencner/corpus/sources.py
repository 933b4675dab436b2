"""Recognising what a source is, and handing it to the reader of its format."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from gencner.corpus import spreadsheet, webanno
from gencner.corpus.brat import annotation_files, read_brat
from gencner.corpus.conll import read_conll
from gencner.corpus.documents import Document
from gencner.corpus.fields import Malformed, NotGold, Spans
from gencner.corpus.huggingface import is_data_set, load_data_set, with_tag_names
from gencner.corpus.jsonfiles import Record, as_json, is_json, read_json
from gencner.corpus.labelstudio import settle_tasks
from gencner.corpus.offsets import read_claims
from gencner.corpus.padellm import read_padellm
from gencner.corpus.problems import Origin, Problem, Unit, excerpt
from gencner.corpus.records import PARSERS, format_of
from gencner.corpus.spacyfiles import is_python_list, read_docbin, read_python_list
from gencner.corpus.tags import Tagging
from gencner.corpus.tokenlists import Tagged, read_token_lists
from gencner.corpus.unreviewed import REVIEWED, without_unreviewed
from gencner.errors import InputError
from gencner.system.files import (
    bounded_lines,
    ending,
    numbered_lines,
    open_bytes,
    open_text,
    require_readable_ending,
)
from gencner.system.tables import read_table, read_workbook, table_of

FORMATS = ("conll", "webanno", "brat", "spreadsheet", *PARSERS, f"doccano{REVIEWED}", f"brat{REVIEWED}")
HEAD_CHARS = 4096

Items = Iterator[Document | Problem]


class Reading(NamedTuple):
    """The user's options."""

    encoding: str
    format: str | None
    tagging: Tagging
    is_reviewed: bool
    every_text: bool = False


class Part(NamedTuple):
    """All that one source holds."""

    source: str
    items: list[Document | Problem]
    unit: Unit


def read_memory(source: str, rows: Sequence[Any], features: Any, reading: Reading) -> Part:
    """`features` are those of a Hugging Face data set, if the rows come from one."""
    if reading.format in (None, "spreadsheet") and all(map(_is_plain_row, rows)):
        table = table_of(rows)
        if spreadsheet.is_mention_table(table):
            return Part(source, list(spreadsheet.read_mention_table(table, source)), "record")
    if reading.format not in (None, *PARSERS):
        raise InputError(f"--format {reading.format} does not fit {source}. Leave it out.")
    records = (as_json(number, row) for number, row in enumerate(rows, start=1))
    return Part(source, list(_read_records(with_tag_names(records, features), reading)), "record")


def _is_plain_row(row: Any) -> bool:
    """A record's "entities" or "label" is a list, where a spreadsheet has one value."""
    return isinstance(row, Mapping) and not any(
        isinstance(cell, Sized) and not isinstance(cell, str)
        for name, cell in row.items()
        if name in spreadsheet.MENTION or name in spreadsheet.LABEL
    )


def read_path(source: str, reading: Reading) -> Part:
    try:
        return _read_path(source, Path(source), reading)
    except OSError as error:
        raise InputError(f"Cannot read {source}: {error.strerror}.") from error


def _read_path(source: str, path: Path, reading: Reading) -> Part:
    if is_data_set(source):
        data = load_data_set(source)
        return read_memory(source, data.to_list(), data.features, reading)
    if reading.format in (None, "brat") and (files := annotation_files(path)):
        return Part(source, list(_read_brat(files, reading)), "line")
    if not path.is_file():
        cause = "is a folder or a pipe" if path.exists() else "does not exist"
        raise InputError(
            f"{source} {cause}. Name a labelled file, or a Hugging Face data set: hf:NAME:SPLIT."
        )
    if reading.format == "brat":
        raise InputError(f"{source} has no .ann file beside it. Name one, or leave out --format.")
    if ending(path) == ".xlsx":
        return Part(source, list(_read_workbook(path, source)), "row")
    if ending(path) == ".spacy":
        return Part(source, list(read_docbin(path)), "record")
    require_readable_ending(path)
    return _read_text(source, path, reading)


def _read_text(source: str, path: Path, reading: Reading) -> Part:
    format = reading.format
    with open_text(path, reading.encoding) as stream:
        head = stream.read(HEAD_CHARS).removeprefix("\ufeff")
    with open_text(path, reading.encoding) as stream:
        if format == "webanno" or (not format and head.lstrip().startswith(webanno.SIGN)):
            return Part(source, list(webanno.read_webanno(numbered_lines(stream, source))), "line")
        if format in (None, "spacy") and (ending(path) == ".py" or is_python_list(head)):
            return Part(source, list(_read_records(read_python_list(stream, source), reading)), "line")
        if format in PARSERS or (not format and (".jsonl" in path.suffixes or is_json(head))):
            records, unit = _unwrapped(*read_json(stream, head, source))
            return Part(source, list(_read_records(records, reading)), unit)
        if format != "conll":
            usual = "," if ending(path) == ".csv" else "\t"
            table = read_table(bounded_lines(stream, source), source, spreadsheet.HEADINGS, usual)
            if spreadsheet.is_mention_table(table):
                return Part(source, list(spreadsheet.read_mention_table(table, source)), "line")
            if format == "spreadsheet":
                return Part(source, [spreadsheet.missing_headings(table)], "line")
    with open_text(path, reading.encoding) as stream:
        return Part(source, list(read_conll(numbered_lines(stream, source), reading.tagging)), "line")


def _read_brat(files: Sequence[Path], reading: Reading) -> Items:
    items = [
        replace(item, origin=Origin(str(file), "line"))
        for file in files
        for item in read_brat(file, reading.encoding)
    ]
    yield from (item for item in items if isinstance(item, Problem))
    documents = [item for item in items if isinstance(item, Document)]
    yield from documents if reading.is_reviewed or len(files) == 1 else without_unreviewed(documents, "brat")


def _read_workbook(path: Path, source: str) -> Items:
    """Every sheet that has the headings. The others may be notes, or a list of the labels."""
    sheets, shown = 0, None
    with open_bytes(path) as file:
        for name, table in read_workbook(file, source, spreadsheet.HEADINGS):
            shown = shown if shown and shown.header.width else table
            origin = Origin(f"{source}, sheet {name!r}", "row")
            if spreadsheet.is_mention_table(table):
                sheets += 1
                items = spreadsheet.read_mention_table(table, source)
                yield from (replace(item, origin=origin) for item in items)
            elif table.found:
                yield replace(spreadsheet.missing_headings(table), severity="warning", origin=origin)
    if not sheets:
        yield spreadsheet.missing_headings(shown)


def _unwrapped(records: list[Record | Problem], unit: Unit) -> tuple[list[Record | Problem], Unit]:
    """NER Annotator wraps spaCy's pairs in one object, with null for a text that was skipped."""
    match records:
        case [Record(_, {"classes": _, "annotations": list(pairs)})]:
            return [Record(n, pair) for n, pair in enumerate(pairs, start=1) if pair is not None], "record"
    return records, unit


def _read_records(records: Iterable[Record | Problem], reading: Reading) -> list[Document | Problem]:
    # Records wait for the end, since the whole file shows how tags, offsets and empty texts are meant.
    items: list[Document | Problem] = []
    tagged: list[tuple[int, Tagged]] = []
    by_format: dict[str, list[tuple[int, Spans]]] = defaultdict(list)
    labellers: Counter[str] = Counter()
    for record in records:
        if isinstance(record, Problem):
            items.append(record)
            continue
        try:
            name = reading.format or format_of(record.value)
            parsed = PARSERS[name](record.value)
        except Malformed as error:
            items.append(Problem("error", "record", record.line, str(error)))
        except NotGold as reason:
            items.append(Problem("warning", "not gold", record.line, f"a record is left out, as {reason}."))
            if reading.every_text:
                items += (Document(text, (), record.line) for text in _texts_of(record.value))
        else:
            if name == "gencner" and (model := record.value.get("model_labelled")):
                labellers[str(model)] += 1
            if not isinstance(parsed, Tagged):
                by_format[name].append((record.line, parsed))
            else:
                tagged.append((record.line, parsed))
    items += (_model_labelled(model, count) for model, count in labellers.items())
    items += read_token_lists(tagged, reading.tagging)
    items += read_padellm(by_format.pop("padellm", []))
    by_format["label-studio"], refusals = settle_tasks(by_format["label-studio"])
    items += refusals
    unmarked = []
    for line, spans in (entry for entries in by_format.values() for entry in entries):
        if spans.doubt:
            items.append(Problem("warning", "doubtful", line, spans.doubt))
        for item in read_claims(spans.text, spans.claims, line):
            if spans.may_be_unreviewed and not reading.is_reviewed and isinstance(item, Document):
                unmarked.append(item)
            else:
                items.append(item)
    items += without_unreviewed(unmarked, "doccano")
    return sorted(items, key=lambda item: item.line or 0)


def _texts_of(record: dict[str, Any]) -> list[str]:
    """Where no field is named "text", any may be it."""
    fields = record["data"] if isinstance(record.get("data"), dict) else record
    return [
        text for text in ([fields["text"]] if "text" in fields else fields.values()) if isinstance(text, str)
    ]


def _model_labelled(model: str, records: int) -> Problem:
    message = (
        f"it is model-labelled ({records:,} of its records, by {excerpt(model)}), so an F1 on it measures "
        "agreement with that model. For accuracy, score on text that a person has labelled."
    )
    return Problem("warning", "model-labelled", None, message)
