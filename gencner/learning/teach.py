"""From a lesson to a committed store version: train, fit, measure, and pass the gates."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from gencner.corpus.documents import Document
from gencner.corpus.metrics import mentions_of, score
from gencner.entities import Result
from gencner.errors import GateError
from gencner.extraction.cascade import PairScores
from gencner.extraction.models import LoadedModels
from gencner.extraction.pipeline import Options, Pipeline
from gencner.learning import drift, fitting
from gencner.learning.lesson import Gates, Lesson
from gencner.learning.presets import Preset
from gencner.learning.progress import Progress
from gencner.learning.report import Change, Movement, Report
from gencner.learning.workshop import Workshop
from gencner.store.manifest import Band, Calibration, Measured, Models, Task
from gencner.store.store import Store, describe
from gencner.text.windows import split_windows

PAIRS_PER_STEP = 128
REFINEMENT_DOCUMENTS = 500

# Stand in until dev has been scored, which takes a store that already holds the task.
_UNFITTED = Calibration(
    fast_threshold=0.5, generate_threshold=0.5, band=fitting.OPEN_BAND, bands=(fitting.OPEN_BAND,)
)
_UNMEASURED = Measured(version=0, f1={}, filter_recall=0, train_sentences=0, dev_mentions=0)


def teach(
    store: Store,
    models: Models,
    preset: Preset,
    lesson: Lesson,
    gates: Gates,
    progress: Progress,
    adapter: Path | None = None,
) -> Report:
    """Add the lesson's task to the store, in place of any task of the same name.

    An adapter owes nothing to the other tasks, so one trained on this lesson elsewhere may be passed in.
    """
    with Workshop.open(store, models, preset, lesson, progress) as workshop:
        trained = _propose(workshop, adapter)
        runtime = LoadedModels(trained, engine="local")
        proposed = Pipeline(runtime)
        task = _fitted(proposed, workshop)
        earlier = store.manifest.without(lesson.task)
        before = Pipeline(runtime.for_version(store)) if earlier else None
        if before:
            earlier = _recentred(earlier, before, proposed, lesson)
            sample = lesson.train[:REFINEMENT_DOCUMENTS]
            refines = fitting.refinements(sample, _earlier_output(proposed, sample, lesson))
            task = task.model_copy(update={"refines": refines})
        manifest = trained.manifest.model_copy(update={"tasks": (*earlier, task)})
        report = _report(task)
        if before:
            after = Pipeline(runtime.for_version(replace(trained, manifest=manifest)))
            progress.note("Measuring the earlier tasks.")
            moved, checked = _movements(before, after, lesson), _changes(before, after, gates.check)
            report = replace(report, moved=moved, checked=checked)
        _require_gates(report, gates, workshop)
        store.commit(manifest, trained.staged)
    return report


def _propose(workshop: Workshop, ready_adapter: Path | None) -> Store:
    """The store as it would be with the task, whose new folders are still in the workshop."""
    store, lesson = workshop.store, workshop.lesson
    filter_path, adapter_path = workshop.train_filter(), ready_adapter or workshop.train_generator()
    span_filter, adapter = describe(filter_path, "filters/"), describe(adapter_path, f"tasks/{lesson.task}-")
    task = Task(
        name=lesson.task, labels=lesson.labels, adapter=adapter, calibration=_UNFITTED, measured=_UNMEASURED
    )
    tasks = (*store.manifest.without(lesson.task), task)
    manifest = store.manifest.model_copy(
        update={"models": workshop.models, "filter": span_filter, "tasks": tasks}
    )
    return Store(store.root, manifest, {span_filter.path: filter_path, adapter.path: adapter_path})


def _screen_dev(pipeline: Pipeline, lesson: Lesson, labels: Sequence[str]) -> fitting.DevSet:
    by_document = [
        [[PairScores(window, label) for label in labels] for window in split_windows(document.text)]
        for document in lesson.dev
    ]
    pipeline.apply_filter([pairs for windows in by_document for pairs in windows])
    return fitting.DevSet(
        lesson.dev, [[pair for pairs in windows for pair in pairs] for windows in by_document]
    )


def _ask_dev(
    pipeline: Pipeline, pairs: Sequence[PairScores], bands: Sequence[Band], progress: Progress
) -> None:
    for pair in pairs:
        pair.excerpts = [excerpt for band in bands for excerpt in pair.unsure(band)]
    with progress.stage("Fitting on dev") as on_step:
        for at in range(0, len(pairs), PAIRS_PER_STEP):
            on_step(at, len(pairs), None)
            pipeline.ask(pairs[at : at + PAIRS_PER_STEP])
        on_step(len(pairs), len(pairs), None)


def _fitted(pipeline: Pipeline, workshop: Workshop) -> Task:
    """The pipeline's last task, with its calibration and its figures."""
    lesson, task = workshop.lesson, pipeline.manifest.tasks[-1]
    dev = _screen_dev(pipeline, lesson, lesson.labels)
    trials = fitting.trial_bands(dev, workshop.preset.context)
    _ask_dev(pipeline, dev.pairs, trials, workshop.progress)
    calibration, f1 = fitting.calibrate(dev, trials, always_ask=lesson.always_ask, budget=lesson.budget)
    measured = Measured(
        version=workshop.store.manifest.version + 1,
        f1=f1,
        filter_recall=fitting.filter_recall(dev, calibration.band),
        train_sentences=len(workshop.examples),
        dev_mentions=dev.mentions,
    )
    return task.model_copy(update={"calibration": calibration, "measured": measured})


def _recentred(tasks: Sequence[Task], before: Pipeline, after: Pipeline, lesson: Lesson) -> tuple[Task, ...]:
    labels = [label for task in tasks for label in task.labels]
    old, new = (_screen_dev(pipeline, lesson, labels).pairs for pipeline in (before, after))
    return tuple(drift.recentred(task, old, new) for task in tasks)


def _report(task: Task) -> Report:
    measured = task.measured
    return Report(
        task=task.name,
        labels=task.labels,
        version=measured.version,
        f1=measured.f1,
        filter_recall=measured.filter_recall,
        asked_share=task.calibration.band.share,
        dev_mentions=measured.dev_mentions,
        refines=task.refines,
    )


def _earlier_output(pipeline: Pipeline, documents: Sequence[Document], lesson: Lesson) -> list[Result]:
    """Only the filter changes under the earlier tasks, so `fast` shows all of their movement."""
    labels = tuple(label for task in pipeline.manifest.without(lesson.task) for label in task.labels)
    return list(pipeline.run((document.text for document in documents), Options("fast", labels)))


def _movements(before: Pipeline, after: Pipeline, lesson: Lesson) -> dict[str, Movement]:
    old, new = ([mentions_of(r) for r in _earlier_output(p, lesson.dev, lesson)] for p in (before, after))
    counts = {task.name: score(old, new, task.labels).micro for task in after.manifest.tasks[:-1]}
    return {name: Movement(c.hits, c.gold - c.hits, c.predicted - c.hits) for name, c in counts.items()}


def _changes(before: Pipeline, after: Pipeline, check: Sequence[Document]) -> dict[str, Change]:
    """With every label on, as `gencner score` runs: a new label that takes an old one's spans is a loss."""
    gold = [document.mentions for document in check]
    present = {mention.label for mentions in gold for mention in mentions}
    options = Options(nested=fitting.is_nested(check))
    outputs = [[mentions_of(r) for r in p.run((d.text for d in check), options)] for p in (before, after)]
    return {
        task.name: Change(*(round(score(gold, output, labels).micro.f1, 2) for output in outputs))
        for task in after.manifest.tasks[:-1]
        if (labels := present.intersection(task.labels))
    }


def _require_gates(report: Report, gates: Gates, workshop: Workshop) -> None:
    misses, remedies = [], []
    if gates.min_f1 is not None and report.f1["cascade"] < gates.min_f1:
        misses.append(f"its F1 of {report.f1['cascade']:.2f} is under --min-f1 {gates.min_f1:g}")
        remedies.append("To raise its F1, add examples.")
    drops = [
        f"{task} lost {before - after:.2f} F1, over --max-drop {gates.max_drop:g}"
        for task, (before, after) in report.checked.items()
        if gates.max_drop is not None and before - after > gates.max_drop
    ]
    if drops:
        misses += drops
        remedies.append(
            "To keep the earlier tasks, give --rehearse (not --same-domain) text of their kind. "
            "If a new label takes their mentions, add sentences with those, unlabelled, to --train."
        )
    if misses:
        raise GateError(
            f"{report}\nThe task did not go live: {'; '.join(misses)}. It is kept in {workshop.folder}. "
            f"{' '.join(remedies)} The same command with looser gates commits it without training again."
        )
