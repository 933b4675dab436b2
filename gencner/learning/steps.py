"""From what a user gave to a live task. `carry_out` is the whole way."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from gencner.errors import GateError
from gencner.extraction.options import labels_of_names
from gencner.learning.add_task import add_task
from gencner.learning.gates import Gates
from gencner.learning.general import shipped_models, staged_general_adapter, with_general_adapter
from gencner.learning.report import Report
from gencner.learning.rule_sources import ByLabel, write_terms
from gencner.learning.task_data import TaskData
from gencner.learning.work_dir import WorkDir
from gencner.store.manifest import Models, Rules, Task
from gencner.store.store import Store
from gencner.system.disk import writing_to
from gencner.system.progress import Progress

SAMPLE_DOCUMENTS = 500
SHOWN_TERMS = 3


@dataclass(frozen=True, slots=True)
class Plan:
    """A task's model learns from `data`, or else from `names`. It may have rules beside that, or alone."""

    data: TaskData
    names: tuple[str, ...] = ()
    terms: ByLabel = field(default_factory=dict)
    patterns: ByLabel = field(default_factory=dict)
    recognisers: tuple[str, ...] = ()
    replacing: bool = False
    warnings: tuple[str, ...] = ()

    @property
    def labels(self) -> tuple[str, ...]:
        of_model = (*self.data.labels, *labels_of_names(self.names).values())
        return tuple(dict.fromkeys([*of_model, *self.terms, *self.patterns, *self.recognisers]))


@dataclass(frozen=True, slots=True)
class ModelOptions:
    preset: str | None = None
    base_model: str | Path | None = None
    encoder: str | Path | None = None
    load_in_4bit: bool = False
    filter_epochs: float | None = None
    generator_epochs: float | None = None


def carry_out(plan: Plan, store: Store, options: ModelOptions, gates: Gates, *, progress: bool) -> Report:
    data, shown = plan.data, Progress(shown=progress)
    for warning in plan.warnings:
        shown.note(warning)
    with WorkDir.open(store.root, data.task, (plan.labels, data.documents), data.seed, shown) as work:
        task, models = _model(plan, store, options, work)
        task = task.model_copy(update={"labels": plan.labels, "rules": _rules(plan, work)})
        if not task.filter:  # what its rules take, the user has asked for in so many words
            gates = replace(gates, max_taken=100)
        try:
            report = add_task(store.root, task, work.staged, models, gates, data, replacing=plan.replacing)
        except GateError as error:
            raise GateError(
                f"{error}\nIt is kept in {work.folder}. The same command with looser gates commits it "
                "without training again."
            ) from None
    terms = {label: (len(own), own[:SHOWN_TERMS]) for label, own in plan.terms.items()}
    return replace(report, warnings=plan.warnings, terms=terms)


def _model(plan: Plan, store: Store, options: ModelOptions, work: WorkDir) -> tuple[Task, Models | None]:
    data = plan.data
    if not (data.train or plan.names):
        return Task(name=data.task, labels=plan.labels), None

    from gencner.learning import drafts, models
    from gencner.learning.presets import preset_named

    if plan.names:
        trunk, staged = models.foundation()
        settled = with_general_adapter(store.manifest.models or shipped_models())
        work.staged.update(staged | staged_general_adapter(settled))
        return drafts.named_task(data.task, plan.names, trunk, settled.general, work), settled
    settled = models.settle_models(
        store, options.preset, options.base_model, options.encoder, options.load_in_4bit
    )
    if not data.quick:
        models.require_generator(settled, store)
    sample = " ".join(d.text[:1000] for d in data.train[:: 1 + len(data.train) // SAMPLE_DOCUMENTS])
    trunk, staged = models.starting_trunk(store, settled, options.encoder, sample)
    work.staged.update(staged | staged_general_adapter(settled))
    if options.encoder is None and trunk.encoder.name != settled.encoder.name:
        work.progress.note(f"The text is not in the Latin script, so this task reads {trunk.encoder.name}.")
    preset = preset_named(settled.preset)
    preset = preset.from_general_adapter() if settled.general else preset
    preset = preset.with_epochs(filter=options.filter_epochs, generator=options.generator_epochs)
    return drafts.trained_task(data, trunk, settled, preset, work), settled


def _rules(plan: Plan, work: WorkDir) -> Rules | None:
    terms = None
    if plan.terms:
        with writing_to(work.store_root):
            write_terms(plan.terms, work.folder / "terms")
        terms = work.stage(work.folder / "terms", f"terms/{plan.data.task}-")
    rules = Rules(terms=terms, patterns=plan.patterns, recognisers=plan.recognisers)
    return None if rules == Rules() else rules
