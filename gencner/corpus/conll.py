"""CoNLL columns: a token and its tag on each line, and an empty line after each sentence."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise, takewhile
from typing import NamedTuple

import regex

from gencner.corpus.documents import Document
from gencner.corpus.problems import Problem, excerpt
from gencner.corpus.rows import Row, read_rows, unquote, usual_width
from gencner.corpus.tags import OUTSIDE, Tag, TaggedSentence, parse_tag, read_tagged

MAX_LINES_WITHOUT_O = 20
HEADING_WITHIN_LINES = 30

_TOKEN_HEADING = regex.compile(r"(?i)(?:token|word|form)s?|text")
_TAG_HEADING = regex.compile(r"(?i)(?:(?:ner|bio|iob2?)[ _-]?)?(?:tag|label)s?|ner|bio|iob2?|entity|class")
_SENTENCE_HEADING = regex.compile(r"(?i)sent(?:ence)?(?![a-z])")
_NEW_DOCUMENT = regex.compile(r"-DOCSTART-|#\s*newdoc\b")
_INDEX = regex.compile(r"\d+(?:[-.]\d+)?")


class _Columns(NamedTuple):
    """`sentence` numbers the sentences, in tables that have no empty lines."""

    width: int
    token: int
    tag: int
    sentence: int | None


def read_conll(lines: Iterable[tuple[int, str]], scheme: str | None) -> Iterator[Document | Problem]:
    rows = read_rows(lines)
    if heading := _find_heading(rows):
        rows = [row._replace(cells=[]) if row.text == heading.text else row for row in rows[heading.line :]]
    filled = [row for row in rows if row.cells and not _NEW_DOCUMENT.match(row.text)]
    # A token may itself start with #, so the layout is taken from the lines that cannot be comments.
    certain = [row for row in filled if not row.text.startswith("#")] or filled
    if not certain:
        return
    names = _names(heading) if heading else []
    # Only a heading tells of a first column that is mostly empty.
    is_heading_wide = any("\t" in row.text and len(row.by_tabs()) == len(names) for row in certain[:1])
    width = len(names) if is_heading_wide else usual_width(certain)
    by_line = {row.line: cells for row in certain if len(cells := row.fit(width)) == width}
    table = list(by_line.values())
    first = _first_free_column(by_line, width)
    tag_columns = _tag_columns(table, first) if table and width > 1 else []
    if not tag_columns:
        message = (
            f"expected a token and its tag, in columns, or JSON, but found "
            f"{excerpt(certain[0].text)}. Is this file labelled?"
        )
        yield Problem("error", "columns", certain[0].line, message)
        return
    if len(tag_columns) > 1:
        numbers = " and ".join(str(column + 1) for column in tag_columns)
        message = f"columns {numbers} hold tags, and the last is read. To read another, remove that one."
        yield Problem("warning", "columns", None, message)
    tag, names = tag_columns[-1], names if len(names) == width else []
    token = next((at for at, name in enumerate(names) if _TOKEN_HEADING.fullmatch(name)), first if tag else 1)
    sentence = next((at for at, name in enumerate(names) if _SENTENCE_HEADING.match(name)), None)
    known_tags = {cells[tag] for cells in table}
    yield from _read_sentences(rows, _Columns(width, token, tag, sentence), known_tags, scheme)


def _read_sentences(
    rows: Sequence[Row], columns: _Columns, known_tags: set[str], scheme: str | None
) -> Iterator[Document | Problem]:
    sentences: list[TaggedSentence] = []
    tokens: list[str] = []
    tags: list[str] = []
    lines: list[int] = []
    group, number, opens_sentence = 0, "", True
    for row in rows:
        if not row.cells or _NEW_DOCUMENT.match(row.text):
            group += bool(row.cells)
            opens_sentence = True
            continue
        cells = row.fit(columns.width)
        tag = cells[columns.tag] if len(cells) == columns.width else None
        if row.text.startswith("#") and _is_comment(row, tag, known_tags, opens_sentence=opens_sentence):
            continue
        if tag is None:
            message = (
                f"expected {columns.width} columns, like the other lines, but found {len(cells)}: "
                f"{excerpt(row.text)}. Mend the line, or start it with # to make it a comment."
            )
            yield Problem("error", "columns", row.line, message)
            continue
        if columns.sentence is not None and cells[columns.sentence] not in ("", number):
            number, opens_sentence = cells[columns.sentence], True
        if opens_sentence:
            tokens, tags, lines, opens_sentence = [], [], [], False
            sentences.append(TaggedSentence(tokens, tags, lines, group))
        tokens.append(unquote(cells[columns.token]))
        tags.append(tag)
        lines.append(row.line)
    # Some tools write one -DOCSTART- above a whole export, which says nothing about its sources.
    if len({sentence.group for sentence in sentences}) == 1:
        sentences = [sentence._replace(group=None) for sentence in sentences]
    yield from read_tagged(sentences, scheme)


def _find_heading(rows: Sequence[Row]) -> Row | None:
    """A row that names the tag's column. Titles may stand above it only if it names the token's too."""
    top = [r for r in rows[:HEADING_WITHIN_LINES] if r.cells and not r.text.startswith(("#", "-DOCSTART-"))]
    untagged = takewhile(lambda row: not any(map(_is_plainly_a_tag, row.cells)), top)
    for row in reversed(list(untagged)):
        names = _names(row)
        names_token = any(map(_TOKEN_HEADING.fullmatch, names))
        if names_token or row is top[0]:
            named = {name for name in names[0 if names_token else 1 :] if _TAG_HEADING.fullmatch(name)}
            # In IO, "entity" may be a label.
            if named - {other.cells[-1] for other in rows if other.cells and other.text != row.text}:
                return row
    return None


def _names(heading: Row) -> list[str]:
    return heading.by_tabs() if "\t" in heading.text else heading.cells


def _first_free_column(by_line: dict[int, list[str]], width: int) -> int:
    """The first column that is not a number, or a name that every token of a sentence shares."""
    neighbours = [(by_line[above], by_line[line]) for above, line in pairwise(by_line) if line == above + 1]

    def is_bookkeeping(column: int) -> bool:
        is_shared = bool(neighbours) and all(above[column] == cells[column] for above, cells in neighbours)
        return is_shared or all(_INDEX.fullmatch(cells[column]) for cells in by_line.values())

    return len(list(takewhile(is_bookkeeping, range(width - 2))))


def _tag_columns(table: Sequence[Sequence[str]], token_column: int) -> list[int]:
    """The columns that hold entity tags. There are none in a file that is not labelled."""
    last = len(table[0]) - 1
    tags = [[parse_tag(cell) for cell in column] for column in zip(*table, strict=True)]
    # Some corpora put the tag first, so that the second column may have a token "O".
    if _is_mostly_tags(tags[0]) and not any(map(_is_mostly_tags, tags[1:])):
        return [0]
    candidates = [
        column
        for column in range(token_column + 1, last + 1)
        if (OUTSIDE in tags[column] or _is_mostly_tags(tags[column]))
        and not (column < last and any(tag.label == "NP" for tag in tags[column]))  # CoNLL-2003's chunks
    ]
    # A few lines of bare labels need not have an O. Numbers get a message of their own later.
    may_be_tags = (last == 1 and len(table) < MAX_LINES_WITHOUT_O) or table[-1][last].isdecimal()
    return candidates or ([last] if may_be_tags else [])


def _is_mostly_tags(tags: Sequence[Tag]) -> bool:
    return 2 * sum(bool(tag.prefix) for tag in tags) > len(tags)


def _is_plainly_a_tag(cell: str) -> bool:
    return cell == "O" or (len(cell) > 1 and bool(parse_tag(cell).prefix))


def _is_comment(row: Row, tag: str | None, known_tags: set[str], *, opens_sentence: bool) -> bool:
    if tag is None:
        return True
    is_tag = tag in known_tags or _is_plainly_a_tag(tag)
    return opens_sentence and not is_tag and ("\t" not in row.text or row.text.startswith("# "))
