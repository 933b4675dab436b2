"""F1 of the recognisers on public labelled text: python -m eval.recognisers DATA

DATA holds presidio-synth, re3d, redocred and multileg as gencner's JSON lines, each in NAME.jsonl.gz. The
recognisers were written with the first half of each file in view, so the second half is the one to report.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, NamedTuple

import regex
import typer

from eval.scripts import run_script
from gencner.corpus.documents import Document
from gencner.corpus.metrics import Counts
from gencner.corpus.reading import read_labelled
from gencner.evaluation.markdown import table
from gencner.extraction.recognisers import RECOGNISERS, Span

CURRENCY = r"\p{Sc}|\b(?:[A-Z]{3}|(?i:euro|dollar|cent|franc|rupee|peso|yen|yuan|kronor)s?)\b"
HEADINGS = ("label", "corpus", "mentions", "precision", "recall", "F1", "F1 on overlap")


class Row(NamedTuple):
    """Where a corpus has one label for several of ours, their neighbouring mentions are joined."""

    labels: tuple[str, ...]
    corpus: str
    gold: Callable[[Document], Collection[Span]]
    note: str = ""


def _labelled(label: str, document: Document) -> list[Span]:
    return [(mention.start, mention.end) for mention in document.mentions if mention.label == label]


def _measured_in(unit: str, document: Document) -> list[Span]:
    """MultiLeg labels an amount and its unit apart."""
    text, amounts = document.text, _labelled("amount", document)
    units = [span for span in _labelled("unit", document) if regex.fullmatch(unit, text[slice(*span)])]
    pairs = (_joined(text, [amount, unit]) for unit in units for amount in amounts)
    return [spans[0] for spans in pairs if len(spans) == 1]


def _sums(document: Document) -> list[Span]:
    """Re-DocRED labels a sum of money as a number."""
    numbers = _labelled("number", document)
    return [span for span in numbers if regex.search(CURRENCY, document.text[slice(*span)])]


def _whole_addresses(document: Document) -> list[Span]:
    """Presidio labels some addresses whole, and others as a number, a street, a flat, a town and a code."""
    streets = _labelled("street address", document)
    parts = [*streets, *_labelled("country or city", document), *_labelled("zip code", document)]
    wholes = _joined(document.text, parts, between=" \n,>")
    return [(start, end) for start, end in wholes if any(start <= at < end for at, _ in streets)]


def _joined(text: str, spans: Iterable[Span], between: str | None = None) -> list[Span]:
    joined: list[Span] = []
    for start, end in sorted(spans):
        if joined and not text[joined[-1][1] : start].strip(between):
            start, _ = joined.pop()
        joined.append((start, end))
    return joined


ROWS = (
    Row(("date",), "multileg", partial(_labelled, "date")),
    Row(("date", "time"), "presidio-synth", partial(_labelled, "date")),
    Row(("date", "time"), "re3d", partial(_labelled, "date or time")),
    Row(("date",), "redocred", partial(_labelled, "date")),
    Row(("money",), "multileg", partial(_measured_in, r"[A-Z]{3}|\p{Sc}|(?i:euros?|dollars?|pounds?)")),
    Row(("money",), "re3d", partial(_labelled, "money")),
    Row(("money",), "redocred", _sums),
    Row(("percentage",), "multileg", partial(_measured_in, r"%|per ?cent")),
    Row(("email",), "presidio-synth", partial(_labelled, "email address")),
    Row(("phone",), "presidio-synth", partial(_labelled, "phone number")),
    Row(("url",), "presidio-synth", partial(_labelled, "url")),
    Row(("ip address",), "presidio-synth", partial(_labelled, "ip address")),
    Row(("street address",), "presidio-synth", partial(_labelled, "street address")),
    Row(("street address",), "presidio-synth", _whole_addresses, ", with an address's parts joined"),
    Row(("iban",), "presidio-synth", partial(_labelled, "iban code")),
    Row(("card number",), "presidio-synth", partial(_labelled, "credit card")),
)


def found_in(text: str, labels: Sequence[str]) -> list[Span]:
    spans = [span for label in labels for span in RECOGNISERS[label](text)]
    return _joined(text, spans) if len(labels) > 1 else spans


def measure(row: Row, documents: Sequence[Document]) -> list[str]:
    """On overlap, each mention that was found may stand for one gold mention that it touches."""
    exact, touching = Counts(), Counts()
    for document in documents:
        gold, found = set(row.gold(document)), found_in(document.text, row.labels)
        exact += Counts(len(gold.intersection(found)), len(found), len(gold))
        firsts = {min((g for g in gold if g[0] < end and start < g[1]), default=None) for start, end in found}
        touching += Counts(len(firsts - {None}), len(found), len(gold))
    figures = (exact.precision, exact.recall, exact.f1, touching.f1)
    named = [" and ".join(row.labels), row.corpus + row.note, str(exact.gold)]
    return [*named, *(f"{figure:.1f}" for figure in figures)]


def main(
    data: Annotated[Path, typer.Argument(help="The folder with the corpora.")],
    first_half: Annotated[bool, typer.Option(help="Score the half to look at while changing them.")] = False,
) -> None:
    halves = {}
    for name in {row.corpus for row in ROWS}:
        corpus = read_labelled(data / f"{name}.jsonl.gz")
        corpus.raise_errors()
        middle = len(corpus.documents) // 2
        halves[name] = corpus.documents[:middle] if first_half else corpus.documents[middle:]
    print(table(HEADINGS, [measure(row, halves[row.corpus]) for row in ROWS]))


if __name__ == "__main__":
    run_script(main)
