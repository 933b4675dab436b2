"""A table of text, mention and label, as people make it without an annotation tool."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gencner.corpus.documents import Document, Mention
from gencner.corpus.offsets import word_around
from gencner.corpus.problems import Problem, excerpt
from gencner.system.tables import Table, column_of, same_name
from gencner.text.words import Word, split_words

TEXT = ("text", "texts", "sentence", "sentences")
MENTION = (
    "mention",
    "mentions",
    "entity",
    "entities",
    "entity text",
    "entity_text",
    "span",
    "phrase",
    "term",
)
LABEL = ("label", "labels", "type", "entity type", "entity_type", "entity label", "tag", "category", "class")
HEADINGS = (TEXT, MENTION, LABEL)
NO_LABEL = ("", "o", "-", "none", "n/a")
WORD_JOINER = "\u2060"
"""Before a cell, it keeps that from being taken for a formula."""


class _Entry(NamedTuple):
    row: int
    mention: str
    label: str


def is_mention_table(table: Table) -> bool:
    def has(names: Sequence[str]) -> bool:
        return any(same_name(cell, name) for cell in table.header.cells for name in names)

    return table.found and all(map(has, HEADINGS)) and not has(("token", "word"))


def missing_headings(table: Table | None) -> Problem:
    found = excerpt([cell for cell in table.header.cells if cell] if table else [])
    message = (
        f"expected a row with the headings text, mention and label, but found {found}. Add or rename them."
    )
    return Problem("error", "columns", None, message)


def read_mention_table(table: Table, source: str) -> Iterator[Document | Problem]:
    """The rows of one text make one document, wherever they stand."""
    columns = [column_of(table.header.cells, names, source) for names in HEADINGS]
    numbered = (cell.rstrip("0123456789 _.#") for cell in table.header.cells)
    further_columns = [
        at
        for at, (name, cell) in enumerate(zip(numbered, table.header.cells, strict=True))
        if name != cell.rstrip() and any(same_name(name, heading) for heading in MENTION)
    ]
    entries: dict[str, list[_Entry]] = defaultdict(list)
    spellings: dict[tuple[str, ...], str] = {}  # a text that was typed twice may differ in spaces or quotes
    text = ""
    for row in table.rows:
        own_text, mention, label = ((row.cell(column) or "").strip() for column in columns)
        if own_text and own_text != text:  # an empty cell is merged with the one above, or means the same
            text = spellings.setdefault(tuple(word.form for word in split_words(own_text)), own_text)
        if row.fault:
            yield Problem("error", "columns", row.number, row.fault)
        elif mention and not label:
            yield Problem(
                "error", "record", row.number, f"the mention {excerpt(mention)} has no label. Add one."
            )
        elif not mention and label.casefold() not in NO_LABEL:
            message = (
                f"the label {excerpt(label)} has no mention. Add it, or clear the label if the text has none."
            )
            yield Problem("error", "record", row.number, message)
        elif further := next((at for at in further_columns if (row.cell(at) or "").strip()), None):
            message = (
                f"{excerpt(table.header.cells[further])} is not read. Give each mention a row of its own."
            )
            yield Problem("error", "columns", row.number, message)
        elif own_text or mention:
            entries[text].append(_Entry(row.number, mention, label))
    for text, rows in entries.items():
        yield from _document(text, rows)


def _document(text: str, entries: Sequence[_Entry]) -> Iterator[Document | Problem]:
    words = split_words(text)
    places = {entry: places_of(text, words, entry.mention) for entry in entries if entry.mention}
    taken = {place for found in places.values() for place in found}
    firsts: dict[str, _Entry] = {}
    mentions = []
    for entry, found in places.items():
        if not found:
            yield Problem("error", "not in the text", entry.row, _not_found(text, entry.mention), entry.label)
        elif (first := firsts.setdefault(entry.mention, entry)).label != entry.label and len(found) > 1:
            message = (
                f"{excerpt(entry.mention)} has another label in row {first.row}, and nothing says which of "
                f"its {len(found)} occurrences has which. Split the text, so that each part has one."
            )
            yield Problem("error", "record", entry.row, message)
        # In "Lund Chess Club left Lund", a row for "Lund" means the one that stands alone.
        alone = [p for p in found if not any(o != p and o[0] <= p[0] and p[1] <= o[1] for o in taken)]
        mentions += [Mention(start, end, entry.label) for start, end in alone or found]
    if text:
        yield Document(text, tuple(mentions), entries[0].row)


def places_of(text: str, words: Sequence[Word], mention: str) -> list[tuple[int, int]]:
    """Where its words stand. Failing that, it may start or end where letters meet digits, as in INC123456."""

    def is_edge(at: int) -> bool:
        return not word_around(words, at) or text[at - 1].isdigit() != text[at].isdigit()

    if (whole := _whole_places(words, mention)) or not split_words(mention):
        return whole
    inside = re.finditer(re.escape(mention.removeprefix(WORD_JOINER)), text)
    return [match.span() for match in inside if all(map(is_edge, match.span()))]


def _whole_places(words: Sequence[Word], mention: str) -> list[tuple[int, int]]:
    """By words, so that "Ann" is not found in "Annual", and kinds of spaces and quotes are alike."""
    forms, wanted = [word.form for word in words], [word.form for word in split_words(mention)]
    places: list[tuple[int, int]] = []
    for at in range(len(forms)) if wanted else ():
        is_free = not places or places[-1][1] <= words[at].start
        if is_free and forms[at] == wanted[0] and forms[at : at + len(wanted)] == wanted:
            places.append((words[at].start, words[at + len(wanted) - 1].end))
    return places


def _not_found(text: str, mention: str) -> str:
    lowered = text.lower()
    if len(lowered) == len(text) and (start := lowered.find(mention.lower())) >= 0:
        words = [word for word in split_words(text) if word.end > start and word.start < start + len(mention)]
        mend = f"Did you mean {excerpt(text[words[0].start : words[-1].end])}?" if words else "Remove it."
    else:
        mend = "Copy it from the text, and give each mention a row of its own."
    return f"the mention {excerpt(mention)} does not occur in its text, {excerpt(text)}. {mend}"
