"""What a task scores from its labels' names, and from more and more labelled sentences."""

import tempfile
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from statistics import fmean

import numpy as np
from matplotlib.figure import Figure

import gencner
from eval.targets.corpora import DOMAINS, Corpora, Labelled
from eval.targets.scoring import Row, f1_of

SEEDS = (0, 1, 2)


def names(corpora: Corpora) -> Iterator[Row]:
    yield "CrossNER", "F1 by name alone"
    figures = []
    for domain in DOMAINS:
        figures.append(_by_name(corpora.crossner(domain)))
        yield domain, figures[-1]
    yield "mean", fmean(figures)


def quick(corpora: Corpora) -> Iterator[Row]:
    """A sample is drawn with each seed. A whole file is learned once."""
    yield "task", "sentences", "F1", "lowest", "highest", "F1 that `learn` printed"
    tasks = [(f"CrossNER {domain}", corpora.crossner(domain), (20, None)) for domain in DOMAINS]
    for name, task, sizes in [*tasks, ("CoNLL organisations", corpora.organisations(), (50, 200, 1000))]:
        yield name, 0, *[_by_name(task)] * 3, ""
        for size in sizes:
            samples = [task.first(size, seed) for seed in SEEDS] if size else [task]
            f1, printed = zip(*(_learned_quickly(sample, task.labels) for sample in samples), strict=True)
            yield name, len(samples[0].train), fmean(f1), min(f1), max(f1), fmean(printed)


def draw(rows: Sequence[Row], path: Path) -> None:
    """The rows are those of `quick`, without its headings."""
    figure = Figure(figsize=(8, 4.5), layout="constrained")
    axes = figure.subplots()
    for name, own in groupby(rows, key=lambda row: row[0]):
        sentences, f1, lowest, highest = np.array([row[1:5] for row in own], dtype=float).T
        axes.errorbar(sentences, f1, [f1 - lowest, highest - f1], marker="o", capsize=3, label=name)
    axes.set_xscale("symlog", linthresh=10, linscale=0.4)
    ticks = sorted({int(str(row[1])) for row in rows})
    axes.set_xticks(ticks, [str(tick or "names alone") for tick in ticks])
    axes.set(xlabel="labelled sentences", ylabel="F1, with the range over three samples", xlim=(-3, None))
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    figure.savefig(path, metadata={"Software": None})


def _by_name(task: Labelled) -> float:
    with tempfile.TemporaryDirectory() as store:
        gencner.learn("task", adapters=store, labels=task.labels)
        return f1_of(gencner.Extractor.load(store), task.scored, task.labels)


def _learned_quickly(task: Labelled, labels: Sequence[str]) -> tuple[float, float]:
    """Its F1, and the one that `learn` printed."""
    with tempfile.TemporaryDirectory() as store:
        report = gencner.learn("task", adapters=store, train=task.records, quick=True, min_f1=0)
        return f1_of(gencner.Extractor.load(store), task.scored, labels), report.f1["fast"]
