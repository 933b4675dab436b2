"""python -m eval.targets DATA [--part dev] [--only starter,quick] [--plot FILE]. It prints tables."""

import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

import gencner
from eval.foundation.corpora import STARTER_LABELS, Part, few_nerd
from eval.scripts import run_script
from eval.targets.corpora import DOMAINS, Corpora
from eval.targets.generating import generator, learned, lists
from eval.targets.labelling import draw, names, quick
from eval.targets.scoring import Row, f1_of
from gencner.corpus.metrics import mentions_of, score
from gencner.learning.fitting import is_nested
from gencner.store.store import Store

FILTERED = ("fast", "cascade")


def starter(corpora: Corpora) -> Iterator[Row]:
    yield "text", "sentences", "`fast`", "`cascade`"
    extractor, texts = gencner.Extractor.load(engine="local"), corpora.for_the_starter()
    for name, documents in texts.items():
        yield name, len(documents), *(f1_of(extractor, documents, STARTER_LABELS, mode=m) for m in FILTERED)


def default(corpora: Corpora) -> Iterator[Row]:
    yield "task", "sentences", "`fast`", "`cascade`", "trunk of its own"
    for domain in DOMAINS:
        task = corpora.crossner(domain)
        with tempfile.TemporaryDirectory() as store:
            gencner.learn("task", adapters=store, train=task.records)
            extractor = gencner.Extractor.load(store, engine="local")
            yield (
                f"CrossNER {domain}",
                len(task.train),
                *(f1_of(extractor, task.scored, task.labels, mode=mode) for mode in FILTERED),
                "no" if Store.open(store).manifest.foundation else "yes",
            )


def isolation(corpora: Corpora) -> Iterator[Row]:
    """The starter learns each task in turn, and is scored with every label on."""
    yield "after", "its own F1", "the starter's F1", "its label with most hits, in 100 Wikipedia sentences"
    wikipedia = few_nerd(corpora.data, corpora.part)
    with tempfile.TemporaryDirectory() as folder:
        store = Store.open().copy_to(folder).root
        yield "nothing", "", f1_of(gencner.Extractor.load(store, mode="fast"), wikipedia, STARTER_LABELS), ""
        for name, task in corpora.unrelated().items():
            gencner.learn(name, adapters=store, train=task.first(200).records, quick=True)
            extractor = gencner.Extractor.load(store, mode="fast")
            own = [label for label in task.labels if label in extractor.labels]
            found = [
                mentions_of(result) for result in extractor.pipe(document.text for document in wikipedia)
            ]
            hits = Counter(m.label for mentions in found for m in mentions if m.label in own)
            yield (
                name,
                f1_of(extractor, task.scored, own, labels=own, nested=is_nested(task.train)),
                score((d.mentions for d in wikipedia), found, STARTER_LABELS).micro.f1,
                ", ".join(
                    f"{label} {100 * count / len(wikipedia):.1f}" for label, count in hits.most_common(1)
                ),
            )


SECTIONS: dict[str, Callable[[Corpora], Iterator[Row]]] = {
    section.__name__: section
    for section in (starter, generator, lists, names, quick, isolation, default, learned)
}


def main(data: Path, part: Part = "test", only: str = ",".join(SECTIONS), plot: Path | None = None) -> None:
    for name in only.split(","):
        rows = []
        for number, row in enumerate(SECTIONS[name](Corpora(data, part))):
            rows.append(row)
            cells = (f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in row)
            print(f"| {' | '.join(cells)} |" + f"\n{'|---' * len(row)}|" * (number == 0), flush=True)
        print()
        if plot and name == "quick":
            draw(rows[1:], plot)


if __name__ == "__main__":
    run_script(main)
