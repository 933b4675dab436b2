"""Cutting the lines of a CoNLL file into cells, as programs and spreadsheets write them."""

import csv
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

import regex

PROBED_LINES = 200

# How a spreadsheet saves a cell that holds a quote or a separator.
_QUOTED = regex.compile(r'"((?:[^",;]*+(?:""|[,;]))++[^",;]*+)"')
_ENDS_IN_A_QUOTED_CELL = regex.compile(r'\t"[^"\t]*+"$')
_TAG_IN_CSV = regex.compile(r'[^\t]+?([,;]) ?"?(?:O|[BIMESLU]-[^,;\t]++)"?(?:\1|$)')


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


def read_rows(lines: Iterable[tuple[int, str]]) -> list[Row]:
    lines = list(lines)
    separator = _csv_separator(line for _, line in lines)
    return [_row(number, _from_csv(line, separator) if separator else line) for number, line in lines]


def unquote(cell: str) -> str:
    match = cell.startswith('"') and _QUOTED.fullmatch(cell)
    return match[1].replace('""', '"') if match else cell


def usual_width(rows: Sequence[Row]) -> int:
    # Lines tagged O are the best witnesses, since a mention's token or label may hold a space.
    plain = [row for row in rows if "O" in row.cells[1:]]
    widths = (len(row.cells if plain or "\t" not in row.text else row.by_tabs()) for row in plain or rows)
    return Counter(widths).most_common(1)[0][0]


def _csv_separator(lines: Iterable[str]) -> str | None:
    """A comma or a semicolon, if one stands before the tag in half of the lines."""
    probed = list(islice((line for line in lines if line.strip(",; \t")), PROBED_LINES))
    counts = Counter(match[1] for line in probed if (match := _TAG_IN_CSV.match(line)))
    return next((separator for separator, count in counts.items() if 2 * count >= len(probed)), None)


def _from_csv(line: str, separator: str) -> str:
    try:
        return "\t".join(next(csv.reader([line], delimiter=separator, strict=True)))
    except csv.Error:  # a token that is a quote, from a program that does not quote
        return line.replace(separator, "\t")


def _row(number: int, line: str) -> Row:
    if line.endswith('"') and _ENDS_IN_A_QUOTED_CELL.search(line):  # then every cell of text is quoted
        line = "\t".join(
            cell.removeprefix('"').removesuffix('"').replace('""', '"') for cell in line.split("\t")
        )
    # Only tabs and plain spaces separate columns: a no-break space may be a token.
    cells = [cell for cell in line.replace("\t", " ").split(" ") if cell]
    return Row(number, line, cells if line.strip() else [])
