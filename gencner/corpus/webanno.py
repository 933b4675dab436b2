"""WebAnno TSV 3, which INCEpTION writes too: a token on each line, and a column for each layer's feature."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

import regex

from gencner.corpus.documents import Document
from gencner.corpus.offsets import Claim, read_claims
from gencner.corpus.problems import Problem, excerpt

SIGN = "#FORMAT=WebAnno TSV 3"

_TOKEN = regex.compile(r"\d+-\d+(?P<part>\.\d+)?\t(?P<start>\d{1,12})-\d+\t(?P<form>[^\t]+)\t?(?P<cells>.*)")
_STACKED = regex.compile(r"(?:\\.|[^|\\])+")
_ANNOTATION = regex.compile(r"(?P<value>(?:\\.|[^\\])*?)(?:\[(?P<id>\d+)\])?")
_ESCAPE = regex.compile(r"\\(->|[\\\[\]|_;*tnr])")
_BUILT_IN = regex.compile(r"(?:de\.tudarmstadt\.ukp|org\.dkpro)\.")
_LABEL_FEATURE = regex.compile(r"(?i)value|label|tag|(?:entity_?)?type|entity|category|class")


class _Layer(NamedTuple):
    """A layer with no feature has no labels either, so its name serves as its `only_label`."""

    column: int
    only_label: str | None


@dataclass(slots=True)
class _Passage:
    """A sentence, with the next ones if a mention runs on into them."""

    line: int
    text: str = ""
    claims: dict[tuple[int, str], Claim] = field(default_factory=dict)


def read_webanno(lines: Iterable[tuple[int, str]]) -> Iterator[Document | Problem]:
    layers: list[_Layer] = []
    columns = 0
    passage = _Passage(0)
    for is_filled, run in groupby(lines, key=lambda line: bool(line[1].strip())):
        block = list(run) if is_filled else []
        for number, line in block:
            if line.startswith(SIGN):  # exports may be joined, each with its own layers and numbering
                yield from _documents(passage)
                layers, columns, passage = [], 0, _Passage(0)
            elif line.startswith("#T_SP="):
                name, *features = line.rstrip().removeprefix("#T_SP=").rstrip("|").split("|")
                if name.endswith(".NamedEntity") or not _BUILT_IN.match(name):
                    yield from _add_layer(layers, name, features, columns, number)
                columns += max(1, len(features))
        rows = [(number, line) for number, line in block if not line.startswith("#")]
        if not rows:
            continue
        if not layers:
            message = (
                "it has no layer of named entities, and no span layer of your own. Label in one of those."
            )
            yield Problem("error", "columns", None, message)
            return
        if not any(key in passage.claims for key, _ in _annotations(rows[0], layers)):
            yield from _documents(passage)
            passage = _Passage(rows[0][0])
        text = "\n".join(_unescaped(line[6:]) for _, line in block if line.startswith("#Text="))
        yield from _add_sentence(passage, text, rows, layers)
    yield from _documents(passage)


def _documents(passage: _Passage) -> Iterator[Document | Problem]:
    if passage.text.strip():
        text = passage.text
        claims = [claim._replace(quoted=text[claim.start : claim.end]) for claim in passage.claims.values()]
        yield from read_claims(text, claims, passage.line)


def _add_layer(
    layers: list[_Layer], name: str, features: Sequence[str], column: int, line: int
) -> Iterator[Problem]:
    short = name.rpartition(".")[2]
    named = [
        at for at, feature in enumerate(features) if _LABEL_FEATURE.fullmatch(feature) or feature == short
    ]
    layers.append(_Layer(column + (named[0] if named else 0), None if features else short))
    if len(features) > 1 and len(named) != 1:
        chosen = features[layers[-1].column - column]
        message = f"of the features {excerpt(features)}, {excerpt(chosen)} is read as the label."
        yield Problem("warning", "doubtful", line, message)


def _add_sentence(
    passage: _Passage, text: str, rows: Sequence[tuple[int, str]], layers: Sequence[_Layer]
) -> Iterator[Problem]:
    """Tokens are looked for in the text, since the file's offsets count UTF-16 units of a whole document."""
    passage.text += " " if passage.text else ""
    token_start = token_end = len(passage.text)
    passage.text += text
    stated_start = 0
    for number, line in rows:
        token = _TOKEN.fullmatch(line)
        if not token or token["cells"].count("\t") < layers[-1].column:
            message = f"expected a token and a column for each feature, but found {excerpt(line)}."
            yield Problem("error", "columns", number, message)
            continue
        form = _unescaped(token["form"])
        search_from = token_end
        if token["part"]:  # a mention that covers a part of the token above
            units = passage.text[token_start:token_end].encode("utf-16-le")
            before = units[: 2 * max(0, int(token["start"]) - stated_start)].decode("utf-16-le", "ignore")
            search_from = token_start + len(before)
        if (start := passage.text.find(form, search_from)) < 0:
            message = f"the token {excerpt(form)} is not in the #Text line above it. Export the file again."
            yield Problem("error", "offsets", number, message)
            continue
        end = start + len(form)
        if not token["part"]:
            token_start, token_end, stated_start = start, end, int(token["start"])
        for key, label in _annotations((number, line), layers):
            if label is None:
                yield Problem(
                    "error", "record", number, f"the span on {excerpt(form)} has no label. Add one."
                )
            elif earlier := passage.claims.get(key):
                passage.claims[key] = earlier._replace(end=end)
            else:
                passage.claims[key] = Claim(start, end, label, line=number)


def _annotations(
    row: tuple[int, str], layers: Sequence[_Layer]
) -> Iterator[tuple[tuple[int, str], str | None]]:
    """Each annotation's identity and label. The tokens of one mention share the number in its brackets."""
    number, line = row
    cells = line.split("\t")[3:]
    for column, only_label in layers:
        for at, stacked in enumerate(_STACKED.findall(cells[column] if column < len(cells) else "")):
            if stacked != "_" and (match := _ANNOTATION.fullmatch(stacked)):
                label = (
                    only_label if match["value"].strip() in ("*", "") else _unescaped(match["value"]).strip()
                )
                yield (column, match["id"] or f"{number}.{at}"), label


def _unescaped(text: str) -> str:
    return _ESCAPE.sub(lambda match: {"t": "\t", "n": "\n", "r": "\r"}.get(match[1], match[1]), text)
