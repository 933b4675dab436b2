"""Making a task, from labelled text or from names. Nothing here reads or changes another task."""

from collections.abc import Sequence
from pathlib import Path

from gencner.corpus.documents import Document
from gencner.corpus.examples import to_examples, with_empty_examples
from gencner.extraction.cascade import PairScores
from gencner.extraction.models import LoadedModels
from gencner.extraction.options import BY_NAME, labels_of_names
from gencner.extraction.pipeline import Pipeline
from gencner.learning import fitting
from gencner.learning.filter_training import FilterTraining
from gencner.learning.folds import folds_of
from gencner.learning.presets import Preset
from gencner.learning.task_data import TaskData
from gencner.learning.work_dir import WorkDir
from gencner.spanfilter.names import ExpertsByName
from gencner.store.manifest import Band, Filter, Folder, Manifest, Measured, Models, Task, TrunkRef
from gencner.store.pretrained import locate
from gencner.store.store import Store
from gencner.system import hardware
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
    trained = FilterTraining(_store_with(work), trunk, data, preset.filter, work)(folds)
    if not (data.quick or adapter or filter_only):
        documents = data.documents
        adapter = trained_adapter(data, [documents[at] for at in folds[0].train], models, preset, work)
    task = Task(name=data.task, labels=data.labels, filter=trained.filter, adapter=adapter or models.general)
    task = task.model_copy(update={"calibration": task.calibration.counting_to(preset.most_mentions)})
    held_out = fitting.DevSet.joined(trained.held_out)
    trials = fitting.trial_bands(fitting.fit_filter(held_out).threshold, preset.context) if adapter else []
    if trials:
        pipeline = Pipeline(LoadedModels(_store_with(work, task, models), engine="local"))
        _ask(pipeline, trained.held_out[0].pairs, trials, work)
    calibration, f1 = fitting.calibrate(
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
        update={"calibration": calibration.counting_to(preset.most_mentions), "measured": measured}
    )


def named_task(
    name: str, names: Sequence[str], foundation: TrunkRef, general: Folder | None, work: WorkDir
) -> Task:
    def make(folder: Path, run: Run) -> None:
        ExpertsByName(_store_with(work), foundation)(names).save(folder)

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


def _store_with(work: WorkDir, task: Task | None = None, models: Models | None = None) -> Store:
    return Store(work.store_root, Manifest(models=models, tasks=(task,) if task else ()), work.staged)


def trained_adapter(
    data: TaskData, documents: Sequence[Document], models: Models, preset: Preset, work: WorkDir
) -> Folder:
    def make(folder: Path, run: Run) -> None:
        from transformers import AutoTokenizer

        from gencner.generator import training
        from gencner.generator.adapters import save_adapter
        from gencner.generator.model import load_base_model
        from gencner.generator.prompts import Prompts

        base_model = locate(models.base_model, work.store_root)
        model = load_base_model(base_model, hardware.training_dtype(), load_in_4bit=models.load_in_4bit)
        prompts = Prompts(base_model.load(AutoTokenizer), models.template)
        examples = with_empty_examples(to_examples(documents), data.seed)
        start = _store_with(work).verified(models.general) if models.general else None
        adapted = training.learn_task(model, prompts, data.labels, examples, preset.generator, run, start)
        save_adapter(adapted, folder, models.base_model.name)

    return work.stage(work.made("the generator", (models, preset.generator), make), f"tasks/{data.task}-")


def _ask(pipeline: Pipeline, pairs: Sequence[PairScores], bands: Sequence[Band], work: WorkDir) -> None:
    for pair in pairs:
        pair.excerpts = [excerpt for band in bands for excerpt in pair.unsure(band)]
    with work.progress.stage("Asking the generator about held-out text") as on_step:
        for at in range(0, len(pairs), PAIRS_PER_STEP):
            on_step(at, len(pairs), None)
            pipeline.ask(pairs[at : at + PAIRS_PER_STEP])
        on_step(len(pairs), len(pairs), None)
