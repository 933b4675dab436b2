"""Reading the terms and patterns that a user gives a task."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from gencner.corpus.labels import normal_label
from gencner.errors import InputError
from gencner.extraction.rules import Patterns
from gencner.store.manifest import TERMS
from gencner.system.disk import write_atomically
from gencner.system.files import numbered_lines, open_text
from gencner.system.tables import Row, Table, column_of, read_table, read_workbook

ByLabel = dict[str, tuple[str, ...]]
Given = Mapping[str, str | Iterable[str]]

_TERM, _LABEL = ("term", "terms", "name", "phrase"), ("label", "type", "category")


def read_terms(source: str | Path | Given, default_label: str | None, encoding: str) -> ByLabel:
    """`default_label` goes to the terms of a list that names no labels."""
    if isinstance(source, Mapping):
        return _by_label(_pairs(source), "`terms`")
    path = Path(source)
    if not path.is_file():
        raise InputError(f"{path} is not a file. After --terms, name a table of term and label.")
    rows = (pair for table in _tables(path, encoding) for pair in _terms_in(table, path, default_label))
    return _by_label(rows, str(path))


def read_patterns(given: str | Iterable[str] | Given) -> ByLabel:
    pairs = (
        _pairs(given)
        if isinstance(given, Mapping)
        else map(_pattern, [given] if isinstance(given, str) else given)
    )
    patterns = _by_label(pairs, "`patterns`")
    Patterns(patterns)
    return patterns


def write_terms(terms: ByLabel, folder: Path) -> None:
    write_atomically(folder / TERMS, json.dumps(terms, indent=0).encode())


def _pattern(text: str) -> tuple[str, str]:
    label, _, pattern = text.partition("=")
    if not pattern:
        raise InputError(
            rf"Write a pattern as LABEL=EXPRESSION, as in 'ticket=INC-\d{{6}}', unlike {text!r}."
        )
    return pattern, label.strip()


def _pairs(given: Given) -> Iterator[tuple[str, str]]:
    return (
        (item, label)
        for label, items in given.items()
        for item in ([items] if isinstance(items, str) else items)
    )


def _by_label(pairs: Iterable[tuple[str, str]], source: str) -> ByLabel:
    grouped: dict[str, dict[str, None]] = defaultdict(dict)
    for item, label in pairs:
        if not isinstance(item, str) or not isinstance(label, str):
            raise InputError(f"{source} takes text alone, unlike {item!r} for the label {label!r}.")
        if item.strip():
            grouped[normal_label(label)][item] = None
    if not grouped:
        raise InputError(f"There is nothing to match in {source}.")
    return {label: tuple(items) for label, items in grouped.items()}


def _tables(path: Path, encoding: str) -> Iterator[Table]:
    """A .txt file without tabs is a plain list, in which a comma is part of a term."""
    if path.suffix.lower() == ".xlsx":
        with path.open("rb") as file:
            yield from (table for _, table in read_workbook(file, str(path), [_TERM, _LABEL]))
        return
    with open_text(path, encoding) as stream:
        lines = list(numbered_lines(stream, str(path)))
    is_csv = path.suffix.lower() == ".csv"
    table = read_table(lines, str(path), [_TERM, _LABEL], "," if is_csv else "\t")
    if table.found or is_csv:
        yield table
    else:
        rows = (Row(number, line.split("\t")) for number, line in lines if line.strip())
        yield Table(table.header, rows, found=False)


def _terms_in(table: Table, path: Path, default_label: str | None) -> Iterator[tuple[str, str]]:
    names: Sequence[str] = table.header.cells if table.found else ("term", "label")
    term_column, label_column = (column_of(names, wanted, str(path)) for wanted in (_TERM, _LABEL))
    for row in table.rows:
        term, label = ((row.cell(column) or "").strip() for column in (term_column, label_column))
        label = label or default_label or ""
        if fault := row.fault or (
            None if label else "the term has no label. Add one, or name one with --labels."
        ):
            raise InputError(f"{path}, row {row.number}: {fault}")
        yield term, label
