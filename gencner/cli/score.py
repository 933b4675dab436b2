"""`gencner score`."""

import json
from collections import Counter
from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from gencner.cli import options
from gencner.cli.console import err, out
from gencner.entities import DEFAULT_THRESHOLD
from gencner.errors import InputError

if TYPE_CHECKING:
    from gencner.corpus.documents import Document, Mention
    from gencner.corpus.metrics import Scores

CONTEXT_CHARS = 30


def score(
    gold: Annotated[list[str], Argument(metavar="GOLD...", help="Labelled files.")],
    adapters: options.ReadStore = None,
    labels: options.Labels = None,
    find: options.Find = None,
    label_map: options.LabelMap = None,
    mode: options.ModeOption = "cascade",
    engine: options.EngineOption = "auto",
    threshold: options.Threshold = DEFAULT_THRESHOLD,
    nested: options.Nested = False,
    budget: options.Budget = None,
    precision: options.PrecisionOption = "auto",
    as_json: options.AsJson = False,
    errors: Annotated[bool, Option("--errors", help="List the misses and false hits in context.")] = False,
    encoding: options.Encoding = "utf-8",
    format: options.Format = None,
    scheme: options.Scheme = None,
) -> None:
    """Measure F1 on a labelled file. It counts exact offsets, for the labels that the store has too."""
    from gencner import Extractor
    from gencner.corpus import metrics
    from gencner.corpus.reading import read_labelled
    from gencner.extraction.options import Options, Selection
    from gencner.store.store import Store
    from gencner.system.progress import Pace, showing

    corpus = read_labelled(gold, label_map=label_map, encoding=encoding, format=format, scheme=scheme)
    corpus.raise_errors()
    for warning in corpus.describe(corpus.problems):
        err.print(warning)
    selected, names = options.split_labels(labels), options.split_names(find)
    wanted = Options(labels=None if selected is None else tuple(selected), find=names)
    running = Selection.of(Store.open(adapters).manifest, wanted).labels
    scored = sorted(set(running) & set(corpus.labels))
    if running and not scored:
        raise InputError(
            f"{corpus.source} has none of the labels {', '.join(running)}. "
            f"Its labels: {', '.join(corpus.labels) or 'none'}. Rename them, as in --map 'PER=person'."
        )
    documents = corpus.documents
    extractor = Extractor.load(adapters, mode=mode, engine=engine, budget=budget, precision=precision)
    stream = extractor.pipe(
        (d.text for d in documents), labels=selected, find=names, threshold=threshold, nested=nested
    )
    results = []
    with showing(Pace("documents"), err, total=len(documents)) as on_step:
        for result in stream:
            results.append(result)
            on_step(len(results), len(documents), None)
    predicted = [metrics.mentions_of(result) for result in results]
    scores = metrics.score((document.mentions for document in documents), predicted, scored)
    hits = Counter(mention.label for mentions in predicted for mention in mentions)
    unscored = {label: hits[label] for label in sorted(running) if label not in scored}
    mistakes = [
        m for pair in zip(documents, predicted, strict=True) for m in _mistakes(*pair, scored) if errors
    ]
    if warned := sum(bool(result.warnings) for result in results):
        err.print(f"In {warned} of {len(results)} documents, a generated answer was rejected or unreadable.")
    if as_json:
        print(
            json.dumps(
                scores.to_dict() | {"unscored": unscored} | ({"errors": mistakes} if errors else {}), indent=2
            )
        )
        return
    for mistake in mistakes:
        source = f"{mistake['source']}:" if "source" in mistake else ""
        out.print(source + "{line}: {kind} {label}: {context}".format(**mistake), soft_wrap=True)
    _print_table(scores)
    if unscored:
        found = ", ".join(f"{label} {count:,}" for label, count in unscored.items())
        out.print(f"Hits of the labels that the file lacks, which are not scored: {found}.", soft_wrap=True)


def _mistakes(
    document: "Document", predicted: "list[Mention]", labels: Collection[str]
) -> Iterator[dict[str, Any]]:
    text = document.text
    for mention in sorted(set(document.mentions) ^ set(predicted)):
        start, end, label = mention
        if label in labels:
            before, after = text[max(0, start - CONTEXT_CHARS) : start], text[end : end + CONTEXT_CHARS]
            context = f"{before}[{text[start:end]}]{after}"
            yield {
                "kind": "missed" if mention in document.mentions else "false",
                **({"source": document.origin.source} if document.origin else {}),
                "line": document.line,
                **mention._asdict(),
                "context": "".join(character if character.isprintable() else " " for character in context),
            }


def _print_table(scores: "Scores") -> None:
    from rich.table import Column, Table

    figures = [Column(name, justify="right") for name in ("precision", "recall", "F1", "support")]
    table = Table(Column("label", overflow="fold"), *figures, box=None)
    for name, counts in [*scores.labels.items(), ("micro", scores.micro)]:
        table.add_row(name, *(f"{value:.1f}" for value in counts.to_dict().values()), str(counts.gold))
    out.print(table)
