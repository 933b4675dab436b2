"""From the text and id that a reader has found to a record, whatever the format."""

from base64 import b64encode
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from math import isfinite
from typing import Any, TextIO

import regex

from gencner.batch.records import Record
from gencner.corpus.problems import excerpt
from gencner.errors import InputError
from gencner.system.files import bounded_lines
from gencner.system.tables import Line, column_of

MAX_DOCUMENT_CHARS = 5_000_000
OUTPUT_FIELDS = {
    "id",
    "text",
    "entities",
    "warnings",
    "error",
    "source",
    "line",
    "start",
    "end",
    "label",
    "score",
}
# With one of these, `learn` would take the output for an annotation tool's export.
_MARKS_OF_TOOLS = {"annotation_id", "annotations", "relations", "spans", "_task_hash"}

Cells = Iterable[tuple[str, object]]

# Streams keep each byte that they cannot decode as one of these, so that it spoils one record only.
# A zero after every other byte is UTF-16. Other zeros are padding, as fixed-width exports leave.
_NOT_TEXT = regex.compile(r"[\udc80-\udcff]|(?<=\0[^\0])\0")


@dataclass(frozen=True, slots=True)
class Layout:
    """How to read one input. Without an `id_column`, "id" serves where there is one."""

    source: str
    encoding: str = "utf-8"
    text_column: str = "text"
    id_column: str | None = None
    keep_columns: bool = False

    @property
    def names_columns(self) -> bool:
        return self.text_column != "text" or bool(self.id_column)

    @property
    def wanted(self) -> list[list[str]]:
        return [[self.text_column], [self.id_column or "id"]]

    def columns(self, names: Sequence[str]) -> tuple[int, int | None]:
        """The positions of the text and the id."""
        text, id = (column_of(names, wanted, self.source) for wanted in self.wanted)
        if text is None:
            raise self.no_column(self.text_column, names, "--text-column")
        if id is None and self.id_column:
            raise self.no_column(self.id_column, names, "--id-column")
        return text, id

    def no_column(self, wanted: str, names: Sequence[str], option: str) -> InputError:
        found = ", ".join(map(excerpt, names[:20])) or "none"
        return InputError(
            f"{self.source} has no column {wanted!r}. Its columns: {found}. Name the right one with {option}."
        )

    def require_no_columns(self) -> None:
        """Excel saves tables as .txt and a pipe has no name, so a table could pass for one long text."""
        if self.names_columns:
            raise InputError(
                f"{self.source} is read as plain text, which has no columns. Add --input-format csv, tsv "
                "or jsonl, or leave out --text-column and --id-column."
            )

    def record(self, text: object, id: object = None, line: int | None = None, others: Cells = ()) -> Record:
        """`others` are the names and values of the row's other cells."""
        if not isinstance(text, str):
            found = "nothing" if text is None else excerpt(text)
            cause = f"expected a text in {self.text_column!r}, but found {found}."
        elif len(text) > MAX_DOCUMENT_CHARS:
            cause = f"the text is longer than {MAX_DOCUMENT_CHARS:,} characters. Split it into several."
        else:
            return Record(self._id(id, line), self.source, line, text, columns=self._kept(others))
        return Record(self._id(id, line), self.source, line, error=cause, columns=self._kept(others))

    def failure(self, cause: str, id: object = None, line: int | None = None) -> Record:
        return Record(self._id(id, line), self.source, line, error=cause)

    def undecodable(self, raw: str) -> str | None:
        """Why `raw`, as it came from the stream, is not text."""
        if not (match := _NOT_TEXT.search(raw)):
            return None
        before = raw[max(0, match.start() - 20) : match.start()]
        return (
            f"not {self.encoding} text: the byte 0x{ord(match[0]) & 0xFF:02x} follows {before!r}. "
            "Name the encoding with --encoding (such as cp1252 or utf-16), or save the file as UTF-8."
        )

    def lines(self, stream: TextIO, head: Sequence[str] = ()) -> Iterator[Line]:
        """Each line with its number and its end, which a quoted cell needs in order to keep its offsets."""
        for number, line in bounded_lines(stream, self.source, head):
            if number == 1 and "\0" in line and (fault := self.undecodable(line)):
                raise InputError(f"{self.source} is {fault}")  # UTF-16 or binary: no line will be usable
            yield number, line

    def _kept(self, others: Cells) -> dict[str, Any] | None:
        """Each under a name that the output does not use, and with a value that JSON can hold."""
        if not self.keep_columns:
            return None
        kept: dict[str, Any] = {}
        for name, value in others:
            while name in kept or name.casefold() in OUTPUT_FIELDS or name in _MARKS_OF_TOOLS:
                name = f"input_{name}"
            kept[name] = _for_json(value)
        return kept

    def _id(self, id: object, line: int | None) -> str | int:
        if id is None or id == "":
            return self.source if line is None else f"{self.source}:{line}"
        if isinstance(id, float) and id.is_integer():  # a data frame's whole numbers, when some are missing
            return int(id)
        return id if isinstance(id, str | int) else str(id)


def _for_json(value: object) -> Any:
    match value:
        case dict():
            return {name: _for_json(item) for name, item in value.items()}
        case list() | tuple():
            return [_for_json(item) for item in value]
        case float() if not isfinite(value):
            return None
        case bytes():
            return b64encode(value).decode()
    return value if isinstance(value, str | int | float | None) else str(value)
