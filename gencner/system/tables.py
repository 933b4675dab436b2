"""Reading tables as programs and spreadsheets save them: CSV, TSV and Excel workbooks.

The caller knows the names of the columns that it wants. So the header shows where a table starts and what
separates its cells, and nothing is guessed from the data.
"""

import csv
import heapq
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, time
from itertools import chain, islice
from typing import Any, BinaryIO, NamedTuple

from gencner.errors import InputError
from gencner.system.files import MAX_LINE_CHARS, check_unpacked_size, parsing

HEADER_WITHIN_ROWS = 1_000
MAX_TITLES_ABOVE_ONE_COLUMN = 3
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


@dataclass(frozen=True, slots=True)
class Table:
    """`rows` leaves out titles, empty rows and repeated headers.

    Where the wanted header was not `found`, `header` is the likeliest one, to show in a message,
    and `rows` has every row that is not empty.
    """

    header: Row
    rows: Iterator[Row]
    found: bool = True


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
    head = _head(lines)

    def reading(separator: str) -> Iterator[tuple[Row, bool, str]]:
        rows = split_rows(head, source, separator, padded=True)
        return ((row, is_header, separator) for row, is_header in _marking_headers(rows, wanted))

    passed: list[tuple[Row, str]] = []
    readings = map(reading, dict.fromkeys(usual + SEPARATORS))
    for header, is_header, separator in heapq.merge(*readings, key=lambda read: read[0].number):
        if is_header:
            break
        passed.append((header, separator))
    else:
        first = passed[: 5 * len(SEPARATORS)]
        header, separator = max(first, key=lambda read: read[0].width, default=(Row(1, []), usual))
        rows = split_rows(chain(head, lines), source, separator)
        return Table(header, (row for row in rows if row.width), found=False)

    heading = dict(head)[header.number]
    padded = heading.count(f"{separator} ") >= len(header.cells) - 1 > 0
    if len(header.cells) == 1:  # then a comma in a row can only be part of its text
        separator = _NO_SEPARATOR
    # Many programs write tab-separated text with no quoting at all.
    unquoted = len(header.cells) if usual == "\t" and not heading.startswith('"') else None
    rows = split_rows(chain(head, lines), source, separator, padded=padded, unquoted_width=unquoted)
    return Table(header, _marking_shifts(_below(header, rows), header, wanted))


def read_workbook(file: BinaryIO, source: str, wanted: Wanted) -> Iterator[tuple[str, Table]]:
    """Each sheet of an .xlsx file, with its name. Read a table's rows before you take the next."""
    for name, rows in read_sheets(file, source):
        head = list(islice(rows, HEADER_WITHIN_ROWS))
        if header := next((row for row, is_header in _marking_headers(head, wanted) if is_header), None):
            # A file need not hold the empty cells at the end of a row.
            columns = len(header.cells)
            whole = (Row(at, cells + [""] * (columns - len(cells))) for at, cells, _ in chain(head, rows))
            yield name, Table(header, _below(header, whole))
        else:
            widest = max([row for row in head if row.width][:5], key=lambda r: r.width, default=Row(1, []))
            yield name, Table(widest, (row for row in chain(head, rows) if row.width), found=False)


def read_sheets(file: BinaryIO, source: str) -> Iterator[tuple[str, Iterator[Row]]]:
    """Each sheet's name and all of its rows, empty ones too. A formula gives its saved value."""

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
    return ((sheet.title, rows(sheet)) for sheet in sheets)


def find_separator(lines: Iterable[Line], source: str, fits: Callable[[list[str]], bool]) -> str | None:
    """For a table with no header: the separator under which most of the first rows' cells fit."""
    head = _head(iter(lines))
    for separator in SEPARATORS:
        rows = [row for line in head for row in split_rows([line], source, separator) if row.width]
        if rows and 2 * sum(fits(row.cells) for row in rows) >= len(rows):
            return separator
    return None


def split_rows(
    lines: Iterable[Line],
    source: str,
    separator: str,
    *,
    padded: bool = False,
    unquoted_width: int | None = None,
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


def _head(lines: Iterator[Line]) -> list[Line]:
    head, chars = [], 0
    for line in islice(lines, HEADER_WITHIN_ROWS):
        head.append(line)
        if (chars := chars + len(line[1])) > MAX_LINE_CHARS:
            break
    return head


def _marking_headers(rows: Iterable[Row], wanted: Wanted) -> Iterator[tuple[Row, bool]]:
    """Only titles may stand above a header. Otherwise any cell that says "text" would pass for one."""
    widest_above = 0
    for above, row in enumerate(row for row in rows if row.width):
        first, *others = (any(same_name(c, name) for c in row.cells for name in names) for names in wanted)
        is_lone_column = widest_above == 1 and above <= MAX_TITLES_ABOVE_ONE_COLUMN
        yield row, first and (any(others) or row.width > widest_above or is_lone_column)
        widest_above = max(widest_above, row.width)


def _below(header: Row, rows: Iterable[Row]) -> Iterator[Row]:
    repeated = header.cells if header.width > 1 else None
    return (row for row in rows if row.number > header.number and row.width and row.cells != repeated)


def _marking_shifts(rows: Iterator[Row], header: Row, wanted: Wanted) -> Iterator[Row]:
    """A separator in a text pushes its end into the next column, and the last cell past the header."""
    columns = len(header.cells)
    first = list(islice(rows, 30))
    # Some programs end every row, but not the header, with a separator.
    usual = max(columns, min((len(row.cells) for row in first), default=0))
    is_text_last = any(same_name(header.cells[-1], name) for name in wanted[0])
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
