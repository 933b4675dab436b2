"""Fit one band for the starter's tasks, on several kinds of text.

python -m eval.foundation.bands DATA STARTER OUTPUT, on the store of `starter_adapter`.
"""

import random
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from statistics import fmean

from eval.foundation.corpora import CORPORA, few_nerd
from eval.scripts import run_script
from gencner.corpus.documents import Document
from gencner.corpus.examples import keep_labels
from gencner.corpus.metrics import mentions_of, score
from gencner.errors import InputError
from gencner.extraction.models import LoadedModels
from gencner.extraction.options import Options
from gencner.extraction.pipeline import Pipeline
from gencner.learning import fitting
from gencner.learning.band_fitting import HALF_WIDTHS, trial_bands, try_band
from gencner.learning.presets import preset_named
from gencner.store.manifest import Band, Calibration, Task
from gencner.store.store import Store

DOCUMENTS = 700  # of each kind, at most
GENERATED_EVERY = 6  # decoding is slow, so it reads one document in this many
WEIGHTS = (0.3, 0.5, 0.8)
NEUTRAL = 0.5  # a LoRA that has learned this much needs no benefit of the doubt
MOST_WORDS_READ = 0.08  # by the generator, for each word of the text, to stay twice as quick as BERT
MOST_LOSS = 0.3  # in F1, on any kind of text


def main(data: Path, starter: Path, output: Path) -> None:
    draft = Store.open(starter)
    tasks, models = draft.manifest.tasks, draft.manifest.models
    if not (models and draft.manifest.has_adapters):
        raise InputError(f"The tasks of {starter} have no LoRA. Name the store of `starter_adapter`.")
    context = preset_named(models.preset).context
    trials = {task.name: trial_bands(task.calibration.fast_threshold, context, NEUTRAL) for task in tasks}
    pipeline = _pipeline(draft, tasks)
    kinds = {name: _asked(pipeline, documents, trials) for name, documents in _kinds(data).items()}

    def f1_by_kind(choice: tuple[int, float] | None) -> list[float]:
        own = [_with_band(task, trials[task.name], choice) for task in tasks]
        return [_f1(_pipeline(draft, own), dev) for dev in kinds.values()]

    print("band, weight, words read, and the gain on", ", ".join(kinds))
    alone, eligible = f1_by_kind(None), dict[tuple[int, float] | None, float]({None: 0.0})
    for choice in product(range(len(HALF_WIDTHS)), WEIGHTS):
        gains = [f1 - plain for f1, plain in zip(f1_by_kind(choice), alone, strict=True)]
        read = fmean(
            _words_read(dev, {name: t[choice[0]] for name, t in trials.items()}) for dev in kinds.values()
        )
        print(*choice, f"{read:.3f}", *(f"{gain:+.1f}" for gain in gains), flush=True)
        if read <= MOST_WORDS_READ and min(gains) >= -MOST_LOSS:
            eligible[choice] = fmean(gains)
    best = max(eligible, key=eligible.__getitem__)
    print("chosen:", best)
    fitted = [_calibrated(task, trials[task.name], best, list(kinds.values())) for task in tasks]
    _with_tasks(draft, fitted).copy_to(output)


def _kinds(data: Path) -> dict[str, list[Document]]:
    kinds = {
        "Wikipedia": few_nerd(data, "dev"),
        "news and web": [d for name in ("uner-pud", "uner-web") for d in CORPORA[name].read(data, "dev")],
        "tweets": CORPORA["tweets"].read(data, "dev"),
    }
    return {name: random.Random(0).sample(own, min(DOCUMENTS, len(own))) for name, own in kinds.items()}


def _with_tasks(store: Store, tasks: Sequence[Task]) -> Store:
    return replace(store, manifest=store.manifest.model_copy(update={"tasks": tuple(tasks)}))


def _pipeline(draft: Store, tasks: Sequence[Task]) -> Pipeline:
    return Pipeline(LoadedModels(_with_tasks(draft, tasks), engine="local"))


def _asked(
    pipeline: Pipeline, documents: Sequence[Document], trials: Mapping[str, Sequence[Band]]
) -> fitting.DevSet:
    """Each task is named after its one label."""
    options, evidence = Options("fast"), []
    for number, document in enumerate(documents):
        windows = [(window, options) for window in pipeline.split(document.text, options)]
        evidence.append([pair for pairs in pipeline.screen(windows) for pair in pairs])
        for pair in evidence[-1]:
            bands = trials[pair.label][: -1 if number % GENERATED_EVERY else None]
            pair.excerpts = [excerpt for band in bands for excerpt in pair.unsure(band)]
    dev = fitting.DevSet(documents, evidence)
    pipeline.ask(dev.pairs)
    return dev


def _with_band(task: Task, trials: Sequence[Band], choice: tuple[int, float] | None) -> Task:
    calibration = Calibration.never_asking(threshold := task.calibration.fast_threshold)
    if choice:
        band = trials[choice[0]].model_copy(update={"weight": choice[1], "threshold": threshold})
        calibration = calibration.model_copy(update={"band": band})
    return task.model_copy(update={"calibration": calibration})


def _f1(pipeline: Pipeline, dev: fitting.DevSet) -> float:
    results = (
        pipeline.conclude(d.text, own, Options()) for d, own in zip(dev.documents, dev.evidence, strict=True)
    )
    gold = (document.mentions for document in dev.documents)
    return score(gold, map(mentions_of, results), pipeline.manifest.labels).micro.f1


def _words_read(dev: fitting.DevSet, bands: Mapping[str, Band]) -> float:
    shown = {(id(pair.window), e.shown) for pair in dev.pairs for e in pair.unsure(bands[pair.label])}
    windows = {id(pair.window): len(pair.window.words) for pair in dev.pairs}
    return sum(end - first for _, (first, end) in shown) / sum(windows.values())


def _calibrated(
    task: Task, trials: Sequence[Band], choice: tuple[int, float] | None, kinds: Sequence[fitting.DevSet]
) -> Task:
    """Every band gets the chosen weight, since three labels' text fits it better than one's."""

    def of_task(every: int) -> fitting.DevSet:
        documents = [d for dev in kinds for d in keep_labels(dev.documents[::every], task.labels)]
        pairs = [[p for p in own if p.label in task.labels] for dev in kinds for own in dev.evidence[::every]]
        return fitting.DevSet(documents, pairs)

    dev, generated = of_task(1), of_task(GENERATED_EVERY)
    fast = fitting.filter_at(dev, task.calibration.fast_threshold)
    weights = [choice[1] if choice else WEIGHTS[0]]
    bands = (
        Calibration.never_asking(*fast).band,
        *(try_band(dev, trial, fast, weights).band for trial in trials[:-1]),
        try_band(generated, trials[-1], fast).band,
    )
    band, generate = bands[choice[0] + 1 if choice else 0], fitting.fit_generator(generated)
    fitted = {"generate_threshold": generate.threshold, "band": band, "bands": bands}
    calibration = task.calibration.model_copy(update=fitted)
    figures = {
        "f1": {"cascade": band.f1, "generate": generate.f1, "fast": fast.f1},
        "interval": fitting.f1_interval(dev, fast.threshold),
        "filter_recall": fitting.filter_recall(dev, band),
        "dev_mentions": dev.mentions,
    }
    return task.model_copy(
        update={"calibration": calibration, "measured": task.measured.model_copy(update=figures)}
    )


if __name__ == "__main__":
    run_script(main)
