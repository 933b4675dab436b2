"""Reading documents from CSV and TSV, as programs and spreadsheets save them."""

import csv
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, dropwhile, islice
from math import inf
from typing import NamedTuple, TextIO

from gencner.batch.fields import Layout, Line, same_name
from gencner.batch.records import Record
from gencner.errors import InputError
from gencner.system.files import MAX_LINE_CHARS

HEADER_WITHIN_LINES = 30
SEPARATORS = ",;\t|"
NO_SEPARATOR = "\x1f"


class _Row(NamedTuple):
    """Where the quotes do not pair up, `cells` are the first line's, split with no regard for quotes."""

    line: int
    raw: str
    cells: list[str]
    quotes_pair: bool = True

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell.strip()]


@dataclass(frozen=True, slots=True)
class _Dialect:
    separator: str
    padded: bool = False


def read_table(stream: TextIO, layout: Layout, separator: str) -> Iterator[Record]:
    """`separator` is the one that the file's name suggests. Its header has the last word."""
    csv.field_size_limit(MAX_LINE_CHARS)
    lines = dropwhile(lambda line: not line[1].strip(), layout.lines(stream))
    head = list(islice(lines, HEADER_WITHIN_LINES))
    if not head:
        return
    header, dialect = _find_header(head, layout, separator)
    text_at, id_at = layout.columns(header.cells)
    # Some programs end every row, but not the header, with a separator.
    widths = [len(row.cells) for row in _rows(head, dialect, layout) if row.line > header.line and row.filled]
    width = max(len(header.cells), min(widths, default=0)) if text_at < len(header.cells) - 1 else inf
    # Many programs write tab-separated text with no quoting at all.
    may_lack_quoting = separator == "\t" and not header.raw.startswith('"')
    for row in _rows(chain(head, lines), dialect, layout):
        is_repeated_header = row.cells == header.cells and len(header.filled) > 1
        if row.line <= header.line or not row.filled or is_repeated_header:
            continue
        cells = dict(enumerate(row.cells))
        id = None if id_at is None else cells.get(id_at, "").strip()
        if fault := layout.undecodable(row.raw) or _fault(row, header, width, may_lack_quoting):
            yield layout.failure(fault, id, row.line)
        else:
            yield layout.record(cells.get(text_at), id, row.line)


def _fault(row: _Row, header: _Row, width: float, may_lack_quoting: bool) -> str | None:
    if not row.quotes_pair and not may_lack_quoting:
        return 'a quote is not closed. Put the whole cell in quotes, and write each quote inside it as "".'
    if may_lack_quoting and (count := _rows_inside(row, header)):
        return (
            f"lines {row.line} to {row.line + count - 1} are one row with a quoted cell, or else {count} "
            "rows with stray quotes. Save the file with every cell in quotes, or as JSONL."
        )
    # A separator in a text can push it into the next column, and an empty last cell past the header.
    is_shifted = len(row.cells) > width and bool(row.cells[len(header.cells) - 1].strip())
    if is_shifted or any(cell.strip() for cell in row.cells[len(header.cells) :]):
        return (
            f"the row has {len(row.cells)} cells and the header {len(header.cells)}. "
            "Put quotes around each cell that holds the separator."
        )
    return None


def _rows_inside(row: _Row, header: _Row) -> int:
    """How many lines the row spans, if there are several and each could be a tab-separated row itself."""
    lines = [line.split("\t") for line in row.raw.rstrip("\r\n").split("\n")]
    all_fit = all(len(cells) == len(header.cells) > 1 and cells[0].strip() for cells in lines)
    return len(lines) if len(lines) > 1 and all_fit else 0


def _find_header(head: list[Line], layout: Layout, usual: str) -> tuple[_Row, _Dialect]:
    """The first row that names the text column, under whichever separator makes it do so."""
    readings = {
        separator: [row for row in _rows(head, _Dialect(separator, padded=True), layout) if row.filled]
        for separator in dict.fromkeys(usual + SEPARATORS)
    }
    found = [(row, separator) for separator, rows in readings.items() if (row := _header(rows, layout))]
    if not found:
        first_rows = chain(*(rows[:5] for rows in readings.values()))
        widest = max(first_rows, key=lambda row: len(row.filled), default=_Row(1, "", []))
        if fault := layout.undecodable(widest.raw):
            raise InputError(f"{layout.source} is {fault}")
        raise layout.no_column(layout.text_column, widest.filled, "--text-column")
    header, separator = min(found, key=lambda pair: pair[0].line)
    if len(header.cells) == 1:  # with one column, a comma in a row can only be part of its text
        return header, _Dialect(NO_SEPARATOR)
    return header, _Dialect(separator, padded=header.raw.count(f"{separator} ") >= len(header.cells) - 1)


def _header(rows: list[_Row], layout: Layout) -> _Row | None:
    """Only titles may stand above it. Otherwise a cell that happens to say "text" would pass for one."""
    widest_above = 0
    for row in rows:
        names_text, names_id = (
            any(same_name(cell, name) for cell in row.cells)
            for name in (layout.text_column, layout.id_column or "id")
        )
        if names_text and (names_id or widest_above < len(row.filled) or widest_above == 1):
            return row
        widest_above = max(widest_above, len(row.filled))
    return None


def _rows(lines: Iterable[Line], dialect: _Dialect, layout: Layout) -> Iterator[_Row]:
    """A stray quote swallows the lines after it. They are read again, so that it spoils one row only."""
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
        reader = csv.reader(feed(), delimiter=dialect.separator, skipinitialspace=dialect.padded, strict=True)
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error:
            (number, raw), *swallowed = taken
            reread += len(swallowed)
            if reread > 2 * taken[-1][0] + HEADER_WITHIN_LINES**2:  # or reading would take quadratic time
                raise InputError(
                    f"{layout.source}:{number}: too many quotes are not closed to tell the rows apart. "
                    "Export the file again, with quoting."
                ) from None
            again.extendleft(reversed(swallowed))
            yield _Row(number, raw, raw.rstrip("\r\n").split(dialect.separator), quotes_pair=False)
        else:
            yield _Row(taken[0][0], "".join(raw for _, raw in taken), cells)
