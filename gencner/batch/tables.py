"""Reading documents from the rows of a table."""

from collections.abc import Iterator
from typing import TextIO

from gencner.batch.fields import Layout
from gencner.batch.records import Record
from gencner.errors import InputError
from gencner.system.tables import HEADER_WITHIN_ROWS, Table, read_table


def read_csv(stream: TextIO, layout: Layout, separator: str) -> Iterator[Record]:
    """`separator` is the one that the file's name suggests. Its header has the last word."""
    table = read_table(layout.lines(stream), layout.source, layout.wanted, separator)
    if table.found:
        return _records(table, layout)
    if next(table.rows, None):
        raise _no_header(table, layout)
    return iter(())


def _records(table: Table, layout: Layout) -> Iterator[Record]:
    text_at, id_at = layout.columns(table.header.cells)
    for row in table.rows:
        id = (row.cell(id_at) or "").strip()
        if fault := layout.undecodable(" ".join(row.cells)) or row.fault:
            yield layout.failure(fault, id, row.number)
        else:
            yield layout.record(row.cell(text_at), id, row.number)


def _no_header(table: Table, layout: Layout) -> InputError:
    names = [name for name in table.header.cells if name.strip()]
    if fault := layout.undecodable(" ".join(names)):
        return InputError(f"{layout.source} is {fault}")
    missing = layout.no_column(layout.text_column, names, "--text-column")
    return InputError(
        f"{missing} If these are not its columns, delete the rows above the header, "
        f"which must be within the first {HEADER_WITHIN_ROWS:,}."
    )
