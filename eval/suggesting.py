"""Do 100 sentences from `suggest` teach as much as 300 random ones? python -m eval.suggesting DATA

DATA holds crossner, genia and wnut17, none of which the foundation has seen. Their gold labels stand in for
the person who corrects the suggestions. The first round goes by the label's name, and learning is `quick`.
"""

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory
from typing import Annotated, NamedTuple
from unittest.mock import patch

import typer

import gencner
from eval.scripts import run_script
from eval.targets.corpora import DOMAINS, Labelled
from gencner.corpus.documents import Document
from gencner.corpus.examples import keep_labels
from gencner.corpus.metrics import mentions_of, score
from gencner.corpus.reading import read_labelled
from gencner.evaluation.markdown import table
from gencner.learning.suggest import WHOLE_TEXT_CHARS
from gencner.spanfilter.loading import load_trunk
from gencner.spanfilter.spans import Encoded
from gencner.store.store import Store

TASK = "rare"
RANDOM_PER_SUGGESTED = 3


class Files(NamedTuple):
    pool: Sequence[str]
    test: Sequence[str]


# One label of each corpus. Each is in under a tenth of the pool's sentences.
RARE = {
    "algorithm": Files(
        [f"crossner/{domain}/{part}.txt" for domain in DOMAINS for part in ("train", "dev")],
        [f"crossner/{domain}/test.txt" for domain in DOMAINS],
    ),
    "RNA": Files(["genia/genia_dev.json"], ["genia/genia_test.json"]),
    "product": Files(
        ["wnut17/wnut17train.conll", "wnut17/emerging.dev.conll"], ["wnut17/emerging.test.annotated"]
    ),
}


class Outcome(NamedTuple):
    f1: float
    with_mention: int


@dataclass(frozen=True, slots=True)
class Trial:
    store: Path
    label: str
    seed: int

    def learn(self, labelled: Sequence[Document]) -> None:
        """With too few mentions to hold any out, the name is all there is to go by."""
        train = Labelled(labelled, ()).records if with_mention(labelled) > 1 else None
        gencner.learn(
            TASK,
            adapters=self.store,
            train=train,
            labels=[self.label],
            quick=True,
            replace=True,
            min_f1=0,
            seed=self.seed,
        )

    def in_rounds(self, pool: Sequence[Document], rounds: Sequence[int]) -> list[Document]:
        labelled: list[Document] = []
        for count in rounds:
            self.learn(labelled)
            texts = ({"id": at, "text": document.text} for at, document in enumerate(pool))
            done = Labelled(labelled, ()).records
            chosen = gencner.suggest(texts, task=TASK, count=count, adapters=self.store, skip=done)
            labelled += [pool[int(str(suggestion.id))] for suggestion in chosen]
        return labelled

    def outcome(self, labelled: Sequence[Document], test: Sequence[Document]) -> Outcome:
        self.learn(labelled)
        results = gencner.Extractor.load(self.store, mode="fast").pipe(document.text for document in test)
        scores = score(
            [document.mentions for document in test], list(map(mentions_of, results)), {self.label}
        )
        return Outcome(scores.micro.f1, with_mention(labelled))


def with_mention(documents: Sequence[Document]) -> int:
    return sum(bool(document.mentions) for document in documents)


@contextmanager
def encoding_once() -> Iterator[None]:
    """Every task here reads the foundation, whose output for a passage is the same in any batch."""
    starter = Store.open()
    assert starter.manifest.foundation
    read = load_trunk(starter, starter.manifest.foundation)
    known: dict[tuple[str, ...], Encoded] = {}

    def remembering(passages: Sequence[Sequence[str]]) -> Iterable[tuple[int, Encoded]]:
        keys = list(map(tuple, passages))
        new = [key for key in dict.fromkeys(keys) if key not in known]
        known.update((new[at], encoded) for at, encoded in read(new))
        return enumerate(known[key] for key in keys)

    with (
        patch("gencner.spanfilter.filter.load_trunk", return_value=remembering),
        patch("gencner.learning.filter_training.load_trunk", return_value=remembering),
    ):
        yield


def read_task(data: Path, label: str) -> Labelled:
    pool, test = (
        keep_labels([d for name in names for d in read_labelled(data / name).documents], [label])
        for names in RARE[label]
    )
    return Labelled([document for document in pool if len(document.text) <= WHOLE_TEXT_CHARS], test)


def cells(outcomes: Sequence[Outcome]) -> list[str]:
    f1s, counts = zip(*outcomes, strict=True)
    return [f"{mean(f1s):.1f} ({min(f1s):.1f} to {max(f1s):.1f})", f"{mean(counts):.0f}"]


def main(
    data: Annotated[Path, typer.Argument(help="The folder with the corpora.")],
    labels: Annotated[str, typer.Option(help="Which of the rare labels.")] = ",".join(RARE),
    seeds: int = 3,
    rounds: Annotated[str, typer.Option(help="The sentences of each round.")] = "20,30,50",
) -> None:
    sizes, tasks = list(map(int, rounds.split(","))), {n: read_task(data, n) for n in labels.split(",")}
    drawn, rows = RANDOM_PER_SUGGESTED * sum(sizes), []
    suggested: dict[str, list[Outcome]] = {label: [] for label in tasks}
    at_random: dict[str, list[Outcome]] = {label: [] for label in tasks}
    with encoding_once(), TemporaryDirectory() as folder:
        for seed, (label, task) in product(range(seeds), tasks.items()):
            trial, pool = Trial(Path(folder, label), label, seed), task.first(len(task.train), seed).train
            suggested[label].append(trial.outcome(trial.in_rounds(pool, sizes), task.scored))
            at_random[label].append(trial.outcome(pool[:drawn], task.scored))
            print(f"{label}, seed {seed}: {suggested[label][-1]}, {at_random[label][-1]}", file=sys.stderr)
        for label, task in tasks.items():
            share = f"{with_mention(task.train) / len(task.train):.1%} of {len(task.train):,}"
            by_name = Trial(Path(folder, label), label, 0).outcome([], task.scored)
            rows.append(
                [label, share, f"{by_name.f1:.1f}", *cells(suggested[label]), *cells(at_random[label])]
            )
    headings = [f"F1, {sum(sizes)} suggested", "with a mention", f"F1, {drawn} random", "with a mention"]
    print(table(["label", "sentences with it", "F1 by name", *headings], rows))


if __name__ == "__main__":
    run_script(main)
