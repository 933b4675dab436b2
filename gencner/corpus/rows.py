"""Cutting the lines of a CoNLL file into cells, as programs and spreadsheets write them."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

import regex

from gencner.corpus.tags import is_plainly_a_tag
from gencner.system.tables import HEADER_WITHIN_ROWS, find_separator, split_rows

# How a spreadsheet saves a cell that holds a quote or a separator. A lone quote is a token.
_QUOTED = regex.compile(r'"((?:[^",;]*+(?:""|[,;]))++[^",;]*+)"')
_ENDS_IN_A_QUOTED_CELL = regex.compile(r'\t"[^"\t]*+"$')


class Row(NamedTuple):
    """An empty line has no cells."""

    line: int
    text: str
    cells: list[str]

    def by_tabs(self) -> list[str]:
        return [cell.strip(" ") for cell in self.text.rstrip(" \t").split("\t")]

    def fit(self, width: int) -> list[str]:
        """The cells, allowing for spaces inside tab-separated cells, and for a token that is a space."""
        if "\t" in self.text:
            cells = self.by_tabs()
            return self.cells if len(cells) != width == len(self.cells) else cells
        if len(self.cells) == width:
            return self.cells
        if self.cells[1:3] == ["-X-", "_"] and width == 4:  # Label Studio's labels may hold spaces
            return [*self.cells[:3], " ".join(self.cells[3:])]
        return ["", *self.cells] if self.text.startswith(" ") else self.cells


def read_rows(lines: Iterable[tuple[int, str]], source: str) -> Iterator[Row]:
    lines = iter(lines)
    head = list(islice(lines, HEADER_WITHIN_ROWS))
    separator = find_separator(head, source, _has_a_tag)
    for number, line in chain(head, lines):
        if separator in (",", ";"):  # each line alone, so that a token that is a quote swallows no other
            line = "\t".join(
                cell for row in split_rows([(number, line)], source, separator) for cell in row.cells
            )
        yield _row(number, line)


def unquote(cell: str) -> str:
    match = cell.startswith('"') and _QUOTED.fullmatch(cell)
    return match[1].replace('""', '"') if match else cell


def usual_width(rows: Sequence[Row]) -> int:
    # Lines tagged O are the best witnesses, since a mention's token or label may hold a space.
    plain = [row for row in rows if "O" in row.cells[1:]]
    widths = (len(row.cells if plain or "\t" not in row.text else row.by_tabs()) for row in plain or rows)
    return Counter(widths).most_common(1)[0][0]


def _has_a_tag(cells: list[str]) -> bool:
    return len(cells) > 1 and any(is_plainly_a_tag(cell.strip(' "')) for cell in cells)


def _row(number: int, line: str) -> Row:
    if line.endswith('"') and _ENDS_IN_A_QUOTED_CELL.search(line):  # then every cell of text is quoted
        line = "\t".join(
            cell.removeprefix('"').removesuffix('"').replace('""', '"') for cell in line.split("\t")
        )
    # Only tabs and plain spaces separate columns: a no-break space may be a token.
    cells = [cell for cell in line.replace("\t", " ").split(" ") if cell]
    return Row(number, line, cells if line.strip() else [])
