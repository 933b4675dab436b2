"""Making a task, from labelled text or from names. Nothing here reads or changes another task."""

from collections.abc import Sequence
from pathlib import Path

from gencner.corpus.examples import to_examples
from gencner.extraction.cascade import PairScores
from gencner.extraction.models import LoadedModels
from gencner.extraction.options import BY_NAME, labels_of_names
from gencner.extraction.pipeline import Pipeline
from gencner.learning import fitting
from gencner.learning.adapter_training import AdapterTraining
from gencner.learning.band_fitting import calibrate, trial_bands
from gencner.learning.filter_training import FilterTraining
from gencner.learning.folds import folds_of
from gencner.learning.presets import Preset
from gencner.learning.task_data import TaskData
from gencner.learning.work_dir import WorkDir
from gencner.spanfilter.names import ExpertsByName
from gencner.store.manifest import Band, Filter, Folder, Measured, Models, Task, TrunkRef
from gencner.store.store import Store
from gencner.training import Run

PAIRS_PER_STEP = 128


def trained_task(
    data: TaskData,
    trunk: TrunkRef,
    models: Models,
    preset: Preset,
    work: WorkDir,
    adapter: Folder | None = None,
    filter_only: bool = False,
) -> Task:
    """A LoRA owes nothing to the trunk, so a staged `adapter` for the same labels saves training one.

    A quick task has the general adapter, which it does not take the time to try on held-out text.
    """
    folds = folds_of(data)
    trained = FilterTraining(work.store(), trunk, data, preset.filter, work)(folds)
    training = AdapterTraining(data, models, preset.generator, work)
    if trains_adapter := not (data.quick or adapter or filter_only):
        adapter = training.on(folds[0].train)
    task = Task(name=data.task, labels=data.labels, filter=trained.filter, adapter=adapter or models.general)
    task = task.model_copy(update={"calibration": task.calibration.of_new_task(preset.most_mentions)})
    held_out = fitting.DevSet.joined(trained.held_out)
    trials = trial_bands(fitting.fit_filter(held_out).threshold, preset.context) if adapter else []
    if trials:
        _ask(work.store(task, models), trained.held_out[0].pairs, trials, work)
    if adapter and trains_adapter:
        task = task.model_copy(update={"adapter": training.finished(adapter, folds[0])})
    calibration, f1 = calibrate(
        held_out, trained.held_out[0], trials, always_ask=data.always_ask, budget=data.budget
    )
    measured = Measured(
        version=0,
        f1=f1,
        interval=fitting.f1_interval(held_out, calibration.fast_threshold),
        filter_recall=fitting.filter_recall(held_out, calibration.band),
        train_sentences=len(to_examples(data.train)),
        dev_mentions=held_out.mentions,
    )
    return task.model_copy(
        update={"calibration": calibration.of_new_task(preset.most_mentions), "measured": measured}
    )


def named_task(
    name: str, names: Sequence[str], foundation: TrunkRef, general: Folder | None, work: WorkDir
) -> Task:
    def make(folder: Path, run: Run) -> None:
        ExpertsByName(work.store(), foundation)(names).save(folder)

    expert = work.stage(work.made("the expert", (names, foundation.key), make), f"experts/{name}-")
    wordings = {label: wording for wording, label in labels_of_names(names).items()}
    labels = tuple(wordings)
    return Task(
        name=name,
        labels=labels,
        filter=Filter(labels=labels, trunk=foundation, expert=expert),
        adapter=general,
        wordings={label: wording for label, wording in wordings.items() if wording != label},
        calibration=BY_NAME,
    )


def _ask(store: Store, pairs: Sequence[PairScores], bands: Sequence[Band], work: WorkDir) -> None:
    pipeline = Pipeline(LoadedModels(store, engine="local"))
    for pair in pairs:
        pair.excerpts = [excerpt for band in bands for excerpt in pair.unsure(band)]
    with work.progress.stage("Asking the generator about held-out text") as on_step:
        for at in range(0, len(pairs), PAIRS_PER_STEP):
            on_step(at, len(pairs), None)
            pipeline.ask(pairs[at : at + PAIRS_PER_STEP])
        on_step(len(pairs), len(pairs), None)
