"""Telling which cells of a list or a table are terms, and which are labels. What is in doubt is refused."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from gencner.corpus.problems import excerpt
from gencner.errors import InputError
from gencner.system.files import ending, numbered_lines, open_bytes, open_text, require_readable_ending
from gencner.system.tables import Line, Row, Table, column_of, find_table, read_table, read_workbook

MAX_UNHEADED_LABELS = 20

Pairs = Iterator[tuple[str, str]]
"""Each term with its label."""

_TERM, _VAGUE = ("term", "terms"), ("name", "names", "phrase")
_LABEL = ("label", "type", "category")
_NO_HEADER = [()]


@dataclass(frozen=True, slots=True)
class Naming:
    """The task, and the labels that the user has named."""

    task: str
    wanted: Sequence[str] = ()

    @property
    def default(self) -> str | None:
        """The label of terms that have none."""
        return None if len(self.wanted) > 1 else (*self.wanted, self.task)[0]

    @property
    def own(self) -> dict[str, str | None]:
        """The headings that are named like the task or a label, each with its column's label."""
        labels = {self.task: self.default} | {label: label for label in self.wanted}
        return {heading: label for name, label in labels.items() for heading in _spellings(name)}

    @property
    def headings(self) -> list[Sequence[str]]:
        return [(*_TERM, *_VAGUE, *self.own), _LABEL]


class _Sheet(NamedTuple):
    """`rows` gives all that are not empty, for when the table's header turns out to be none."""

    source: str
    table: Table
    rows: Callable[[], Iterable[Row]]


def terms_in_file(path: Path, naming: Naming, encoding: str, warn: Callable[[str], None]) -> Pairs:
    sheets = _workbook(path, naming) if ending(path) == ".xlsx" else {"": _text(path, naming, encoding)}
    headed = {name: table for name, sheet in sheets.items() if (table := _with_header(sheet, naming))}
    named = [name for name in sheets if name.strip().casefold() in naming.headings[0]]
    chosen = (
        list(sheets) if len(sheets) == 1 else [name for name in sheets if name in headed or name in named]
    )
    if sheets and not chosen:
        raise InputError(
            f"Nothing shows which sheets of {path} hold terms: {excerpt(list(sheets))}. "
            "Put the heading `term` above each column of terms."
        )
    for name, sheet in sheets.items():
        if name in headed:
            yield from terms_in_table(headed[name], sheet.source, naming)
        elif name in chosen:
            yield from _without_header(list(sheet.rows()), sheet.source, naming)
        else:
            warn(f"{sheet.source} is left out, as it has no column headed `term`.")


def terms_in_table(table: Table, source: str, naming: Naming) -> Pairs:
    names = table.header.cells
    term, vague = (column_of(names, wanted, source) for wanted in (_TERM, _VAGUE))
    own = {at: naming.own[key] for at, name in enumerate(names) if (key := _key(name)) in naming.own}
    if term is not None or not own:
        at = vague if term is None else term
        if at is None:
            raise _no_term_column(source, names)
        columns, label_column = {at: naming.default}, column_of(names, _LABEL, source)
    elif vague is None or vague in own:  # the heading is the label, so a `type` beside it is something else
        columns, label_column = own, column_of(names, ["label"], source)
    else:
        raise _no_term_column(source, names)
    for row in table.rows:
        for column, default in columns.items():
            yield _pair(row, column, label_column, default, source)


def _spellings(name: str) -> set[str]:
    name = name.casefold()
    plain = name.replace("_", " ").replace("-", " ")
    stems = {name, plain, plain.replace(" ", "_")}
    stems |= {stem.removesuffix(end) for stem in stems for end in ("s", "es")}
    stems |= {f"{stem[:-3]}y" if stem.endswith("ies") else stem for stem in stems}
    plurals = {f"{stem[:-1]}ies" for stem in stems if stem.endswith("y")}
    return plurals | {stem + end for stem in stems if stem for end in ("", "s", "es", " name", "_name")}


def _key(cell: str | None) -> str:
    return (cell or "").strip().casefold()


def _workbook(path: Path, naming: Naming) -> dict[str, _Sheet]:
    with open_bytes(path) as file:
        sheets = {name: list(table.rows) for name, table in read_workbook(file, str(path), _NO_HEADER)}
    return {
        name: _Sheet(f"{path}, sheet {name!r}", find_table(iter(rows), naming.headings), rows.copy)
        for name, rows in sheets.items()
        if rows
    }


def _text(path: Path, naming: Naming, encoding: str) -> _Sheet:
    """A .txt file without tabs is a plain list, in which a comma is part of a term."""
    require_readable_ending(path)
    with open_text(path, encoding) as stream:
        lines = list(numbered_lines(stream, str(path)))
    is_csv = ending(path) == ".csv"

    def rows() -> Iterable[Row]:
        if is_csv:
            return _csv_rows(lines, str(path))
        return (Row(number, line.split("\t")) for number, line in lines if line.strip())

    return _Sheet(str(path), read_table(lines, str(path), naming.headings, "," if is_csv else "\t"), rows)


def _csv_rows(lines: Sequence[Line], source: str) -> list[Row]:
    """Among rows of one cell, `Globex, Inc.` is a term that was typed without quotes."""
    rows = list(read_table(lines, source, _NO_HEADER).rows)
    wide = [row for row in rows if len(row.cells) > 1]
    if 2 * len(wide) > len(rows) or not all(cell.startswith(" ") for row in wide for cell in row.cells[1:]):
        return rows
    return [row._replace(cells=[lines[row.number - 1][1]]) if len(row.cells) > 1 else row for row in rows]


def _with_header(sheet: _Sheet, naming: Naming) -> Table | None:
    """None where what reads like a heading is a term or a label."""
    if not sheet.table.found:
        return None
    header, below = sheet.table.header, list(sheet.table.rows)
    table = Table(header, iter(below))
    if header.width > 1 and any(_key(cell) in _LABEL for cell in header.cells):
        return table
    if header.number > 1 and 2 * sum(row.width > 1 for row in below) <= len(below):
        # In a plain list, only an empty line tells a title from a term.
        above = list(takewhile(lambda row: row.number < header.number, sheet.rows()))
        if len(above) > 1 or (above and above[0].number + 1 == header.number):
            return None
    if header.width == 2 and _key(header.cells[0]) not in naming.headings[0]:
        # `Acme,customer` may be a first row of term and label, where `id,customer` is none.
        heading, seconds = _key(header.cells[1]), [row.cell(1) or "" for row in below]
        has_ids = any(character.isdigit() for row in below[:1] for character in row.cells[0])
        like_labels = heading in naming.own and not has_ids and all(map(str.islower, seconds))
        if like_labels or heading in map(_key, seconds):
            return None
    return table


def _without_header(rows: Sequence[Row], source: str, naming: Naming) -> Pairs:
    if (wide := next((row for row in rows if row.width > 1), None)) and not _has_labels(rows, naming):
        raise InputError(
            f"{source} has no heading that shows which column holds the terms, and row {wide.number} has "
            f"several: {excerpt(wide.cells)}. Head the terms `term`, and their labels, if any, `label`. "
            "For a plain list with commas in its terms, the heading `term` alone will do."
        )
    return (_pair(row, 0, 1, naming.default, source) for row in rows)


def _has_labels(rows: Sequence[Row], naming: Naming) -> bool:
    """Whether the rows are plainly of term and label. An unknown heading would not recur in its column."""
    if any(row.width != 2 for row in rows):
        return False
    counts = Counter(row.cells[1] for row in rows)
    if {label.strip() for label in counts} <= {naming.task, *naming.wanted}:
        return True
    # Unlike the ends of `Globex, Inc.` and `Smith, Ann`.
    are_names = all((label[0].isalpha() or label.islower()) and not label.endswith(".") for label in counts)
    are_few = len(counts) <= min(MAX_UNHEADED_LABELS, 2 * len(rows) / 3)
    are_ids = all(row.cells[0].strip().isdigit() for row in rows)
    return are_names and are_few and counts[rows[0].cells[1]] > 1 and not are_ids


def _pair(
    row: Row, column: int, label_column: int | None, default: str | None, source: str
) -> tuple[str, str]:
    term, label = ((row.cell(at) or "").strip() for at in (column, label_column))
    label = label or default or ""
    if row.fault or (term and not label):
        fault = row.fault or "the term has no label. Add one, or name just one with --labels."
        raise InputError(f"{source}, row {row.number}: {fault}")
    return term, label


def _no_term_column(source: str, names: Sequence[str]) -> InputError:
    return InputError(
        f"Nothing shows which column of {source} holds the terms: {excerpt(list(names))}. Head it `term`."
    )
