"""Do 100 sentences from `suggest` teach as much as 300 random ones? python -m eval.suggesting DATA

DATA holds fewnerd-16k. Its gold labels stand in for the person who corrects the suggestions. The first round
is chosen by the label's name alone, and each task is learned with `quick`.
"""

import random
from collections.abc import Sequence
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import typer

import gencner
from gencner.corpus.documents import Document
from gencner.corpus.examples import keep_labels
from gencner.corpus.metrics import mentions_of, score
from gencner.corpus.reading import read_labelled
from gencner.evaluation.markdown import table
from gencner.learning.suggest import WHOLE_TEXT_CHARS

# Few-NERD's types, under the names that a user would give them. Each is in under a tenth of the sentences.
RARE = {"work of art": "art-*", "event": "event-*", "product": "product-*"}
TASK = "rare"


def records(documents: Sequence[Document]) -> list[dict[str, Any]]:
    return [{"text": d.text, "entities": [m._asdict() for m in d.mentions]} for d in documents]


def positives(documents: Sequence[Document]) -> int:
    return sum(bool(document.mentions) for document in documents)


def learn(store: Path, label: str, labelled: Sequence[Document], seed: int) -> None:
    """With too few mentions to hold any out, the name is all there is to go by."""
    train = records(labelled) if positives(labelled) > 1 else None
    gencner.learn(
        TASK, adapters=store, train=train, labels=[label], quick=True, replace=True, min_f1=0, seed=seed
    )


def in_rounds(
    store: Path, label: str, pool: Sequence[Document], sizes: Sequence[int], seed: int
) -> list[Document]:
    labelled: list[Document] = []
    for size in sizes:
        learn(store, label, labelled, seed)
        texts = ({"id": at, "text": document.text} for at, document in enumerate(pool))
        chosen = gencner.suggest(texts, task=TASK, count=size, adapters=store, skip=records(labelled))
        labelled += [pool[int(str(suggestion.id))] for suggestion in chosen]
    return labelled


def f1_of(store: Path, label: str, test: Sequence[Document]) -> float:
    results = gencner.Extractor.load(store, mode="fast").pipe(document.text for document in test)
    return score([document.mentions for document in test], list(map(mentions_of, results)), {label}).micro.f1


def main(
    data: Annotated[Path, typer.Argument(help="The folder with fewnerd-16k.")],
    labels: Annotated[str, typer.Option(help="Which of the rare labels.")] = ",".join(RARE),
    seeds: int = 3,
    rounds: int = 5,
    count: Annotated[int, typer.Option(help="The sentences of each round.")] = 20,
    pool: Annotated[int, typer.Option(help="The sentences to choose from, drawn anew for each seed.")] = 5000,
    test: Annotated[int, typer.Option(help="The sentences to score on.")] = 3000,
) -> None:
    renaming = {types: label for label, types in RARE.items()}
    train, held_out = (
        read_labelled(data / "fewnerd-16k" / name, label_map=renaming).documents
        for name in ("train.txt", "test.txt")
    )
    train = [document for document in train if len(document.text) <= WHOLE_TEXT_CHARS]
    held_out, total, rows = random.Random(0).sample(held_out, min(test, len(held_out))), rounds * count, []
    for label in labels.split(","):
        own, scored = keep_labels(train, [label]), keep_labels(held_out, [label])
        runs: dict[str, list[tuple[float, int]]] = {}
        for seed in range(seeds):
            drawn = random.Random(seed).sample(own, min(pool, len(own)))
            with TemporaryDirectory() as folder:
                store = Path(folder)
                suggested = in_rounds(store, label, drawn, [count] * rounds, seed)
                for way, labelled in (("suggested", suggested), ("random", drawn[: 3 * total])):
                    learn(store, label, labelled, seed)
                    runs.setdefault(way, []).append((f1_of(store, label, scored), positives(labelled)))
        row = [label, f"{positives(own) / len(own):.1%}"]
        for f1s, counts in (zip(*each, strict=True) for each in runs.values()):
            row += [f"{mean(f1s):.1f} ({min(f1s):.1f} to {max(f1s):.1f})", f"{mean(counts):.0f}"]
        rows.append(row)
    headings = [f"F1, {total} suggested", "with a mention", f"F1, {3 * total} random", "with a mention"]
    print(table(["label", "share of sentences", *headings], rows))


if __name__ == "__main__":
    typer.run(main)
