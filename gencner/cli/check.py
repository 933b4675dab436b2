"""`gencner check`: what a labelled file holds, and every problem in it."""

import json
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from gencner.cli.console import out
from gencner.cli.options import AsJson, Encoding, Format, LabelMap, Labels, Scheme, split_labels

if TYPE_CHECKING:
    from gencner.corpus.reading import Corpus

SHOWN_MENTIONS = 4


def check(
    files: Annotated[list[str], Argument(metavar="FILE...", help="Labelled files, or hf:NAME:SPLIT.")],
    dev: Annotated[str | None, Option("--dev", metavar="FILE", help="Also check this against FILE.")] = None,
    labels: Labels = None,
    as_json: AsJson = False,
    label_map: LabelMap = None,
    encoding: Encoding = "utf-8",
    format: Format = None,
    scheme: Scheme = None,
) -> None:
    """Show what a labelled file holds, and every problem in it. Loads no model."""
    from gencner.corpus.check import check as check_corpus
    from gencner.corpus.reading import read_labelled

    def read(source: str | list[str]) -> "Corpus":
        return read_labelled(source, label_map=label_map, encoding=encoding, format=format, scheme=scheme)

    checked = check_corpus(read(files), labels=split_labels(labels), dev=None if dev is None else read(dev))
    if as_json:
        report, *dev_report = map(_report, checked)
        print(json.dumps(report | ({"dev": dev_report[0]} if dev_report else {})))
    else:
        _show(checked)
    if any(problem.severity == "error" for corpus in checked for problem in corpus.problems):
        raise Exit(1)


def _report(corpus: "Corpus") -> dict[str, Any]:
    from gencner.corpus.check import commonest_mentions
    from gencner.corpus.problems import position

    problems = [
        {name: getattr(problem, name) for name in ("severity", "kind", "line", "message", "label")}
        | (problem.origin._asdict() if problem.origin else {})
        for problem in sorted(corpus.problems, key=position)
    ]
    return {
        "source": corpus.source,
        "documents": len(corpus.documents),
        "labels": corpus.labels,
        "mentions": commonest_mentions(corpus),
        "unit": corpus.unit,
        "problems": problems,
    }


def _show(checked: list["Corpus"]) -> None:
    from rich.table import Table

    from gencner.corpus.check import commonest_mentions
    from gencner.corpus.problems import excerpt

    # What matters most comes last, where a long list cannot push it off the screen.
    for severity in ("warning", "error"):
        for corpus in checked:
            if problems := [problem for problem in corpus.problems if problem.severity == severity]:
                out.print("\n".join(corpus.describe(problems, in_full=True)), end="\n\n", soft_wrap=True)
    counts = [corpus.labels for corpus in checked]
    for corpus, labels in zip(checked, counts, strict=True):
        sizes = f"{_count(len(corpus.documents), 'document')}, {_count(sum(labels.values()), 'mention')}"
        out.print(f"{corpus.source}: {sizes}", soft_wrap=True)
    table = Table(box=None, pad_edge=False)
    table.add_column("label", overflow="fold")
    for heading in ("mentions", "in dev")[: len(checked)]:
        table.add_column(heading, justify="right")
    table.add_column("commonest", overflow="fold")
    commonest = commonest_mentions(checked[0])
    for label in sorted(set().union(*counts)):
        table.add_row(
            label if label.isprintable() else repr(label),
            *(f"{c.get(label, 0):,}" for c in counts),
            ", ".join(map(excerpt, list(commonest.get(label, ()))[:SHOWN_MENTIONS])),
        )
    if table.rows:
        out.print("", table, "")
    severities = [problem.severity for corpus in checked for problem in corpus.problems]
    out.print(", ".join(_count(severities.count(name), name) for name in ("error", "warning")), style="bold")


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
