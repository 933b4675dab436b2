"""Suggested texts, and the files in which people correct them. `learn` reads each kind back."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from gencner.corpus.documents import Mention
from gencner.corpus.offsets import off_by_one, word_around
from gencner.corpus.spreadsheet import WORD_JOINER, places_of
from gencner.entities import Entity
from gencner.errors import InputError
from gencner.system.disk import write_atomically
from gencner.system.packages import is_installed
from gencner.text.words import Word, split_words

SuggestionFormat = Literal["jsonl", "label-studio", "doccano", "xlsx", "csv"]

_BY_ENDING: dict[str, SuggestionFormat] = {
    ".jsonl": "jsonl",
    ".json": "label-studio",
    ".xlsx": "xlsx",
    ".csv": "csv",
}
_HEADINGS = ("text", "mention", "label", "id")
_NOT_FOR_A_CELL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]")


@dataclass(frozen=True, slots=True)
class Suggestion:
    """`confidence` is 0 where a span is a toss-up. With no entity it is at most 0.5, as one may be missed."""

    id: object
    text: str
    entities: list[Entity]
    confidence: float

    def to_dict(self) -> dict[str, Any]:
        """A record that `learn` takes."""
        return {"id": self.id, "text": self.text, "entities": [entity.to_dict() for entity in self.entities]}


def format_for(path: Path, given: SuggestionFormat | None) -> SuggestionFormat:
    """The ending must fit, since `learn` and the tools go by it."""
    by_ending = _BY_ENDING.get(path.suffix.lower())
    format = given or by_ending
    if not format or by_ending != ("jsonl" if format == "doccano" else format):
        raise InputError(
            f"{path} cannot be written{f' as {given}' if given else ''}. Name a .jsonl file for jsonl or "
            "doccano, a .json file for label-studio, or an .xlsx or .csv file for a spreadsheet."
        )
    if format == "xlsx" and not is_installed("openpyxl"):
        raise InputError("An .xlsx file needs `pip install 'gencner[documents]'`. Run that, or write .csv.")
    return format


def require_free(path: Path, *, overwrite: bool) -> None:
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file.")
    if path.exists() and path.stat().st_size and not overwrite:
        raise InputError(f"{path} exists, and may hold corrections. Name another file, or add --overwrite.")


def write(suggestions: Sequence[Suggestion], path: Path, format: SuggestionFormat) -> None:
    write_atomically(path, _WRITERS[format](suggestions))


def _json(value: object) -> bytes:
    """The error handler writes half an emoji as JSON's own escape."""
    return json.dumps(value, ensure_ascii=False, default=str).encode(errors="backslashreplace")


def _lines(records: Iterable[object]) -> bytes:
    return b"".join(_json(record) + b"\n" for record in records)


def _doccano(suggestions: Sequence[Suggestion]) -> bytes:
    """Doccano's export gives "id" a number of its own."""
    return _lines(
        {"text": each.text, "label": list(_offsets(each)), "source": each.id} for each in suggestions
    )


def _offsets(suggestion: Suggestion) -> Iterator[tuple[int, int, str]]:
    """Bare offsets that miss a word's edge by one character would be refused as a slip of the hand."""
    words = split_words(suggestion.text)
    for entity in suggestion.entities:
        start, end, label = mention = Mention(entity.start, entity.end, entity.label)
        yield *(off_by_one(words, mention) or (start, end)), label


def _label_studio(suggestions: Sequence[Suggestion]) -> bytes:
    """As predictions, so that only what a person has submitted is learned."""

    def task(suggestion: Suggestion) -> dict[str, Any]:
        regions = [
            {
                "id": f"e{number}",
                "from_name": "label",
                "to_name": "text",
                "type": "labels",
                "value": {"start": e.start, "end": e.end, "text": e.text, "labels": [e.label]},
            }
            for number, e in enumerate(suggestion.entities, start=1)
        ]
        prediction = {"model_version": "gencner", "score": suggestion.confidence, "result": regions}
        return {"data": {"text": suggestion.text, "id": suggestion.id}, "predictions": [prediction]}

    return b"[\n" + b",\n".join(_json(task(each)) for each in suggestions) + b"\n]\n"


def _rows(suggestions: Sequence[Suggestion]) -> Iterator[Sequence[str]]:
    yield _HEADINGS
    for each in suggestions:
        # A row labels every occurrence of its mention, so a string can have only its likeliest label.
        words = split_words(each.text)
        mentions = {entity: _mention_cell(each.text, words, entity) for entity in each.entities}
        labels = {mentions[e]: e.label for e in sorted(each.entities, key=lambda e: e.score)}
        for mention, label in {m: labels[m] for m in mentions.values()}.items() or [("", "")]:
            yield [_NOT_FOR_A_CELL.sub(" ", cell) for cell in (each.text, mention, label, str(each.id))]


def _mention_cell(text: str, words: Sequence[Word], entity: Entity) -> str:
    """Widened to whole words if it would not be found again otherwise."""
    if (entity.start, entity.end) in places_of(text, words, entity.text):
        return entity.text
    first, last = word_around(words, entity.start), word_around(words, entity.end)
    return text[first.start if first else entity.start : last.end if last else entity.end]


def _csv(suggestions: Sequence[Suggestion]) -> bytes:
    """The usual guard against formulas is an apostrophe, with which a mention would not match its text."""
    stream = io.StringIO()
    csv.writer(stream, quoting=csv.QUOTE_ALL).writerows(
        [WORD_JOINER + cell if _FORMULA.match(cell) else cell for cell in row] for row in _rows(suggestions)
    )
    return stream.getvalue().encode("utf-8-sig")  # without the mark, Excel takes it for another encoding


def _xlsx(suggestions: Sequence[Suggestion]) -> bytes:
    from openpyxl import Workbook
    from openpyxl.styles import Alignment

    workbook, file = Workbook(), io.BytesIO()
    sheet = workbook.worksheets[0]
    for number, row in enumerate(_rows(suggestions), start=1):
        for column, value in enumerate(row, start=1):
            cell = sheet.cell(number, column, value)
            cell.data_type, cell.number_format = "s", "@"  # text, whatever is in it or is typed into it
            cell.alignment = Alignment(wrap_text=True, vertical="top")
    for letter, width in zip("ABC", (90, 30, 20), strict=True):
        sheet.column_dimensions[letter].width = width
    sheet.freeze_panes = "A2"
    workbook.save(file)
    return file.getvalue()


_WRITERS: dict[SuggestionFormat, Callable[[Sequence[Suggestion]], bytes]] = {
    "jsonl": lambda suggestions: _lines(each.to_dict() for each in suggestions),
    "doccano": _doccano,
    "label-studio": _label_studio,
    "csv": _csv,
    "xlsx": _xlsx,
}
