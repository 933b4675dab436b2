"""Reading tables as programs and spreadsheets save them: CSV and TSV through `csv`, and Excel workbooks.

The caller knows the names of the columns that it wants, so the header shows where a table starts and what
separates its cells.
"""

import csv
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from datetime import datetime, time
from itertools import chain, islice
from math import isnan
from typing import Any, BinaryIO, NamedTuple

from gencner.errors import InputError
from gencner.system.files import MAX_LINE_CHARS, check_unpacked_size, parsing

HEADER_WITHIN_ROWS = 1_000
MAX_WIDE_TITLES = 3
MAX_WORKBOOK_BYTES = 500_000_000
SEPARATORS = ",;\t|"

_NO_SEPARATOR = "\x1f"
_OPEN_QUOTE = 'a quote is not closed. Put the whole cell in quotes, and write each quote inside it as "".'

Line = tuple[int, str]
Wanted = Sequence[Collection[str]]
"""For each column that the caller knows, the names that it may have. A header must have the first."""


class Row(NamedTuple):
    """`number` is its first line, or its row in a sheet. With a `fault`, the cells are not to be trusted."""

    number: int
    cells: list[str]
    fault: str | None = None

    @property
    def width(self) -> int:
        """Up to the last cell that holds something, so 0 for an empty row."""
        return next((at for at in range(len(self.cells), 0, -1) if self.cells[at - 1].strip()), 0)

    def cell(self, position: int | None) -> str | None:
        return self.cells[position] if position is not None and position < len(self.cells) else None


class Table(NamedTuple):
    """`rows` leaves out titles, empty rows and repeated headers.

    Where the wanted header was not `found`, `header` is the likeliest one, to show in a message, and `rows`
    has every row that is not empty. A `doubted` row has the wanted name, but may as well be data.
    """

    header: Row
    rows: Iterator[Row]
    found: bool = True
    doubted: Row | None = None


def same_name(found: str, wanted: str) -> bool:
    return found.strip().casefold() == wanted.strip().casefold()


def column_of(names: Sequence[str], wanted: Collection[str], source: str) -> int | None:
    """The position of the first of `wanted` that is among the `names`, in any case."""
    for name in wanted:
        matches = [at for at, found in enumerate(names) if found == name]
        matches = matches or [at for at, found in enumerate(names) if same_name(found, name)]
        if len(matches) > 1:
            raise InputError(f"{source} has {len(matches)} columns named {name!r}. Rename all but one.")
        if matches:
            return matches[0]
    return None


def read_table(lines: Iterable[Line], source: str, wanted: Wanted, usual: str = ",") -> Table:
    """`lines` keep their ends. `usual` is the separator that the file's name suggests."""
    lines = iter(lines)
    head: list[Line] = []
    chars = 0
    while chars <= MAX_LINE_CHARS and len(head) < HEADER_WITHIN_ROWS and (line := next(lines, None)):
        head.append(line)
        chars += len(line[1])
    tables = {s: find_table(_split_rows(head, source, s, padded=True), wanted) for s in usual + SEPARATORS}
    found = {each: table.header.number for each, table in tables.items() if table.found}
    separator = (
        min(found, key=found.__getitem__) if found else max(tables, key=lambda s: tables[s].header.width)
    )
    table = tables[separator]
    header = table.header
    if not table.found:
        return table._replace(rows=(r for r in _split_rows(chain(head, lines), source, separator) if r.width))
    heading = dict(head)[header.number]
    padded = heading.count(f"{separator} ") >= len(header.cells) - 1 > 0
    if len(header.cells) == 1:  # then a comma in a row can only be part of its text
        separator = _NO_SEPARATOR
    # Many programs write tab-separated text with no quoting at all.
    unquoted = len(header.cells) if usual == "\t" and not heading.startswith('"') else 0
    rows = _split_rows(chain(head, lines), source, separator, padded=padded, unquoted_width=unquoted)
    return Table(header, _marking_shifts(_below(header, rows), header, wanted))


def read_workbook(file: BinaryIO, source: str, wanted: Wanted) -> Iterator[tuple[str, Table]]:
    """Each sheet of an .xlsx file, with its name. A formula gives its saved value."""

    def rows(sheet: Any) -> Iterator[Row]:
        sheet.reset_dimensions()  # some programs state a size that leaves rows out
        unread = enumerate(sheet.iter_rows(values_only=True), start=1)
        while True:
            with parsing(source, "Excel workbook"):
                if not (chunk := list(islice(unread, 100))):
                    return
            yield from (Row(number, [_as_shown(value) for value in values]) for number, values in chunk)

    with parsing(source, "Excel workbook"):
        from openpyxl import load_workbook

        check_unpacked_size(file, source, MAX_WORKBOOK_BYTES)
        sheets = load_workbook(file, read_only=True, data_only=True).worksheets
    return ((sheet.title, find_table(rows(sheet), wanted)) for sheet in sheets)


def table_of(records: Sequence[Mapping[Any, object]]) -> Table:
    """Rows in memory, such as a data frame's, under the first one's keys. They count from 1."""
    names = list(records[0]) if records else []

    def cell(value: object) -> str:
        if isinstance(value, str):
            return value
        return "" if isinstance(value, float) and isnan(value) else _as_shown(value)

    rows = (Row(n, [cell(record.get(name)) for name in names]) for n, record in enumerate(records, start=1))
    return Table(Row(0, list(map(str, names))), (row for row in rows if row.width))


def split_line(line: str, separator: str) -> list[str]:
    """The cells of a row that cannot go on into the next line, so that a stray quote is plain text."""
    try:
        return next(csv.reader([line], delimiter=separator, strict=True))
    except csv.Error:
        return line.split(separator)


def _split_rows(
    lines: Iterable[Line], source: str, separator: str, *, padded: bool = False, unquoted_width: int = 0
) -> Iterator[Row]:
    """Every row, empty ones too. A stray quote spoils one row only: what it swallows is read again.

    `padded` drops spaces after a separator. `unquoted_width` is the width of a table that may have been
    written with no quoting, where a stray quote is plain text.
    """
    csv.field_size_limit(MAX_LINE_CHARS)
    unread, again = iter(lines), deque[Line]()
    taken: list[Line] = []
    reread = 0

    def feed() -> Iterator[str]:
        chars = 0
        while chars <= MAX_LINE_CHARS and (line := again.popleft() if again else next(unread, None)):
            taken.append(line)
            chars += len(line[1])
            yield line[1]

    while True:
        taken.clear()
        try:
            cells = next(csv.reader(feed(), delimiter=separator, skipinitialspace=padded, strict=True))
        except StopIteration:
            return
        except csv.Error:
            (number, raw), *swallowed = taken
            reread += len(swallowed)
            if reread > 2 * taken[-1][0] + HEADER_WITHIN_ROWS:  # or reading would take quadratic time
                raise InputError(
                    f"{source}:{number}: too many quotes are not closed to tell the rows apart. "
                    "Export the file again, with quoting."
                ) from None
            again.extendleft(reversed(swallowed))
            yield Row(number, raw.rstrip("\r\n").split(separator), None if unquoted_width else _OPEN_QUOTE)
        else:
            yield Row(taken[0][0], cells, _merged_rows(taken, unquoted_width) if unquoted_width else None)


def find_table(rows: Iterator[Row], wanted: Wanted) -> Table:
    """Only titles may stand above a header. Otherwise any cell that says "text" would pass for one."""
    head = [row for row in islice(rows, HEADER_WITHIN_ROWS) if row.width]
    widest_above, doubted = 0, None
    for above, row in enumerate(head):
        first, *others = (_position(row, names) for names in wanted)
        if first is not None:
            is_plain = row.width > widest_above or any(at is not None for at in others)
            if is_plain or (
                above <= MAX_WIDE_TITLES and (widest_above == 1 or _heads_prose(head[above:], first))
            ):
                return Table(row, _below(row, chain(head, rows)))
            doubted = doubted or row
        widest_above = max(widest_above, row.width)
    widest = max(head[:5], key=lambda row: row.width, default=Row(1, []))
    return Table(widest, (row for row in chain(head, rows) if row.width), found=False, doubted=doubted)


def _position(row: Row, names: Collection[str]) -> int | None:
    return next((at for at, cell in enumerate(row.cells) for name in names if same_name(cell, name)), None)


def _heads_prose(rows: Sequence[Row], column: int) -> bool:
    """Whether most rows below the first have several words in this column, and less in every other."""
    longest = ((max(row.cells, key=len), row.cell(column)) for row in rows[1:])
    return 2 * sum(cell == own and " " in cell.strip() for cell, own in longest) >= len(rows)


def _below(header: Row, rows: Iterable[Row]) -> Iterator[Row]:
    repeated = header.cells if header.width > 1 else None
    return (row for row in rows if row.number > header.number and row.width and row.cells != repeated)


def _marking_shifts(rows: Iterator[Row], header: Row, wanted: Wanted) -> Iterator[Row]:
    """A separator in a text pushes its end into the next column, and the last cell past the header."""
    columns = len(header.cells)
    first = list(islice(rows, 30))
    # Some programs end every row, but not the header, with a separator.
    usual = max(columns, min((len(row.cells) for row in first), default=0))
    is_text_last = _position(header, wanted[0]) == columns - 1
    for row in chain(first, rows):
        pushed_an_empty_cell = len(row.cells) > usual and row.width == columns and not is_text_last
        if not row.fault and (row.width > columns or pushed_an_empty_cell):
            row = row._replace(
                fault=f"the row has {len(row.cells)} cells and the header {columns}. "
                "Put quotes around each cell that holds the separator."
            )
        yield row


def _merged_rows(lines: Sequence[Line], width: int) -> str | None:
    """The fault of a row of several lines, each of which could be a tab-separated row itself."""
    split = [raw.split("\t") for _, raw in lines]
    if len(lines) == 1 or not all(len(cells) == width > 1 and cells[0].strip() for cells in split):
        return None
    return (
        f"lines {lines[0][0]} to {lines[-1][0]} are one row with a quoted cell, or else {len(lines)} "
        "rows with stray quotes. Save the file with every cell in quotes, or as JSONL."
    )


def _as_shown(value: object) -> str:
    match value:
        case None:
            return ""
        case str() if "_x" in value:  # Excel saves a carriage return as _x000D_
            from openpyxl.utils.escape import unescape

            return str(unescape(value))
        case float():
            return f"{value:.15g}"  # all the digits that Excel keeps
        case datetime() if value.time() == time():
            return value.date().isoformat()
    return str(value)
