"""python -m eval.cross_domain DATA: what tasks from other domains cost the starter's labels.

A copy of the starter learns CrossNER's music labels and then GENIA's, and is given no old data.
"""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer
from eval.forgetting import MUSIC, STARTER_MAP

import gencner
from gencner.corpus.documents import Document
from gencner.corpus.metrics import mentions_of, score
from gencner.corpus.reading import read_labelled
from gencner.evaluation.markdown import table
from gencner.extraction.models import LoadedModels
from gencner.extraction.options import Options
from gencner.extraction.pipeline import Pipeline
from gencner.learning.fitting import is_nested
from gencner.store.store import MANIFEST, Store
from gencner.text.windows import split_windows

MUSIC_GENERATOR_EPOCHS = 2
GENIA_GENERATOR_EPOCHS = 0.25
DOCUMENTS_AT_ONCE = 512


def grown(
    store: Store, root: Path, train: Path, labels: Sequence[str] | None, generator_epochs: float
) -> Store:
    """A copy of the store with one more task, named as its folder is. A stopped run resumes."""
    if not (root / MANIFEST).exists():
        store.copy_to(root)
    if Store.open(root).manifest.tasks[-1].name != root.name:
        gencner.learn(
            root.name,
            train=train,
            adapters=root,
            labels=labels,
            generator_epochs=generator_epochs,
            progress=True,
        )
    return Store.open(root)


def f1_alone_and_among_all(store: Store, test: Sequence[Document], labels: Sequence[str]) -> list[float]:
    """In `cascade`. A score does not depend on the other labels asked for, so one pass serves both."""
    pipeline, options = Pipeline(LoadedModels(store)), Options(nested=is_nested(test))
    alone, among_all = [], []
    for at in range(0, len(test), DOCUMENTS_AT_ONCE):
        windows = [(d.text, split_windows(d.text)) for d in test[at : at + DOCUMENTS_AT_ONCE]]
        gathered = iter(pipeline.gather([(window, options) for _, own in windows for window in own]))
        for text, own in windows:
            evidence = [pair for _ in own for pair in next(gathered)]
            selected = [pair for pair in evidence if pair.label in labels]
            alone.append(mentions_of(pipeline.conclude(text, selected, options)))
            among_all.append(mentions_of(pipeline.conclude(text, evidence, options)))
    gold = [document.mentions for document in test]
    return [score(gold, found, labels).micro.f1 for found in (alone, among_all)]


def own_f1(store: Store, test: Sequence[Document]) -> float:
    """The last task's, in `cascade` with its labels alone."""
    labels = store.manifest.tasks[-1].labels
    options = Options(labels=labels, nested=is_nested(test))
    results = Pipeline(LoadedModels(store)).run((document.text for document in test), options)
    return score((document.mentions for document in test), map(mentions_of, results), labels).micro.f1


def main(
    data: Path,
    output: Annotated[Path, typer.Option(help="Gets the table.")] = Path("eval/results/cross-domain.md"),
    work: Annotated[Path, typer.Option(help="Keeps the stores.")] = Path(".bench/cross-domain"),
) -> None:
    test = read_labelled(data / "fewnerd-16k/test.txt", label_map=STARTER_MAP).documents
    starter = Store.open()
    music = grown(starter, work / "music", data / "crossner/music/train.txt", MUSIC, MUSIC_GENERATOR_EPOCHS)
    genia = grown(music, work / "genia", data / "genia/genia_dev.json", None, GENIA_GENERATOR_EPOCHS)
    before, _ = f1_alone_and_among_all(starter, test, starter.manifest.labels)
    rows = [["the starter", f"{before:.2f}", "", f"{before:.2f}"]]
    for name, store, own_test in (
        ("with music", music, "crossner/music/test.txt"),
        ("and then GENIA", genia, "genia/genia_test.json"),
    ):
        alone, among_all = f1_alone_and_among_all(store, test, starter.manifest.labels)
        own = own_f1(store, read_labelled(data / own_test).documents)
        rows.append([name, f"{alone:.2f}", f"{alone - before:+.2f}", f"{among_all:.2f}", f"{own:.2f}"])
        print(*rows[-1], file=sys.stderr)
    blocks = [
        "# Tasks from other domains",
        f"Micro F1 in `cascade` for person, location and organization on fewnerd-16k's {len(test):,} test "
        "sentences, and for each new task on its own test file, GENIA's with overlaps kept. GENIA is learned "
        f"from its dev file. The new adapters train for {MUSIC_GENERATOR_EPOCHS} and "
        f"{GENIA_GENERATOR_EPOCHS} epochs, and the rest is the default. One seed.",
        table(["store", "asked for alone", "change", "with every label on", "the new task"], rows),
    ]
    output.parent.mkdir(parents=True, exist_ok=True)
    output.write_text("\n\n".join(blocks) + "\n", encoding="utf-8")
    print(blocks[-1])


if __name__ == "__main__":
    try:
        typer.run(main)
    except (gencner.GencnerError, OSError) as error:
        sys.exit(f"error: {error}")
