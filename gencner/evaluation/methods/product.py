"""gencner itself, through the code behind `learn` and `extract`."""

import shutil
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

from gencner.entities import Mode
from gencner.errors import InputError
from gencner.evaluation.methods.interface import Bench, Extraction, Method, System
from gencner.evaluation.methods.metered import MeteredEngine
from gencner.evaluation.protocols import sampled
from gencner.evaluation.results import Training, digest
from gencner.evaluation.spec import Product
from gencner.extraction.models import LoadedModels
from gencner.extraction.options import Options
from gencner.extraction.pipeline import Pipeline
from gencner.generator.engines.local import LocalEngine
from gencner.generator.prompts import read_template
from gencner.learning.adapter_training import AdapterTraining
from gencner.learning.add_task import add_task
from gencner.learning.drafts import trained_task
from gencner.learning.gates import OPEN_GATES
from gencner.learning.general import staged_general_adapter, with_general_adapter
from gencner.learning.models import settle_models, starting_trunk
from gencner.learning.presets import DEFAULT_PRESET, preset_named
from gencner.learning.task_data import TaskData
from gencner.learning.work_dir import WorkDir
from gencner.store.manifest import Models, TrunkRef
from gencner.store.store import MANIFEST, Store

_FAULTS = {"unparsed": "was unreadable", "invented": "not in the text"}  # as the generator's warnings say it


class ProductMethod(Method):
    def __init__(self, settings: Product, bench: Bench) -> None:
        self._modes, self._bench = settings.modes, bench
        self._preset_name = settings.preset or DEFAULT_PRESET
        self._dev_sentences = settings.dev_sentences
        self._epochs = {"filter": settings.filter_epochs, "generator": settings.generator_epochs}
        preset = preset_named(self._preset_name).with_epochs(**self._epochs)
        self._options = {"same_domain": bool(settings.same_domain), "quick": bool(settings.quick)}
        self._is_plain = bool(settings.plain)
        self._is_filter_only = bool(settings.quick or settings.filter_only)
        self._preset = replace(
            preset,
            base_model=settings.base_model or preset.base_model,
            encoder=settings.encoder or preset.encoder,
            template=settings.template or preset.template,
            filter=replace(preset.filter, encoder_rate=settings.encoder_rate or preset.filter.encoder_rate),
        )
        self._base_model, self._base_model_name = bench.find(self._preset.base_model)
        self._encoder, self._encoder_name = bench.find(self._preset.encoder)

    def settings(self) -> dict[str, Any]:
        named = replace(self._preset, base_model=self._base_model_name, encoder=self._encoder_name)
        return (
            asdict(named)
            | self._options
            | {
                "plain": self._is_plain,
                "filter_only": self._is_filter_only,
                "dev_sentences": self._dev_sentences,
            }
        )

    def prepare(self, tasks: Sequence[TaskData]) -> None:
        """While another process trains the adapter that is needed now, train a later one."""
        for data in tasks:
            self._with_sampled_dev(data)
        for data in tasks[1:]:
            if self._ensure_adapter(tasks[0], wait=False):
                return
            self._ensure_adapter(data, wait=False)
        self._ensure_adapter(tasks[0], wait=True)

    def train_ahead(self, tasks: Sequence[TaskData]) -> None:
        for data in tasks:
            self._ensure_adapter(data, wait=False)

    def learn(self, tasks: Sequence[TaskData], previous: Path | None, folder: Path) -> Training:
        data, workspace, root = tasks[-1], self._bench.workspace, folder / "store"
        # A stopped attempt is resumed, unless it came so far as to commit the task.
        is_begun = (root / MANIFEST).exists()
        if previous and (not is_begun or data.labels[0] in Store.open(root).manifest.labels):
            shutil.rmtree(root, ignore_errors=True)
            Store.open(previous / "store").copy_to(root)
        store, name = Store.open_or_create(root), self._adapter_name(data)
        data, models = self._with_sampled_dev(data), self._models(store)
        with self._work_dir(store, data) as work:
            work.staged.update(staged_general_adapter(models))
            trunk = TrunkRef(encoder=models.encoder)
            if not self._is_plain:
                trunk, staged = starting_trunk(store, models, self._preset.encoder, "")
                work.staged.update(staged)
            adapter = (
                None
                if self._is_filter_only
                else work.stage(workspace.root / name / "adapter", f"tasks/{data.task}-")
            )
            task = trained_task(data, trunk, models, self._preset, work, adapter, self._is_filter_only)
            report = add_task(root, task, work.staged, models, OPEN_GATES, data)
        dev = {f"{mode}_f1": f1 for mode, f1 in report.f1.items()}
        dev |= {"filter_recall": report.filter_recall or 0, "asked_share": report.asked_share}
        return Training(seconds=workspace.training(name).seconds if adapter else 0, dev=dev)

    def load(self, tasks: Sequence[TaskData], folder: Path) -> System:
        store = Store.open(folder / "store")
        engine = MeteredEngine(LocalEngine(self._base_model))
        pipeline = Pipeline(LoadedModels(store, engine))

        def extract(mode: Mode, texts: Sequence[str]) -> Extraction:
            results = list(pipeline.run(texts, Options(mode, nested=self._bench.nested)))
            warnings = [warning for result in results for warning in result.warnings]
            usage = engine.take_usage() | {
                fault: sum(wording in warning for warning in warnings) for fault, wording in _FAULTS.items()
            }
            return Extraction([result.entities for result in results], {} if mode == "fast" else usage)

        for mode in self._modes:
            pipeline.warm(Options(mode))
        folders = {store.root / each.path for task in store.manifest.tasks for each in task.folders}
        size = sum(path.stat().st_size for each in folders for path in each.iterdir())
        return System({mode: partial(extract, mode) for mode in self._modes}, size=size)

    def _with_sampled_dev(self, data: TaskData) -> TaskData:
        dev = sampled(data.dev, self._dev_sentences)
        if not any(document.mentions for document in dev):
            raise InputError(f"The {len(dev)} dev_sentences of {data.task} hold no mention. Allow more.")
        return replace(data, dev=dev, same_domain=self._options["same_domain"], quick=self._options["quick"])

    def _work_dir(self, store: Store, data: TaskData) -> AbstractContextManager[WorkDir]:
        return WorkDir.open(store.root, data.task, data.documents, data.seed, self._bench.progress)

    def _models(self, store: Store) -> Models:
        models = settle_models(store, self._preset_name, self._preset.base_model, self._preset.encoder)
        plain = models.model_copy(update={"template": read_template(self._preset.template), "general": None})
        return plain if self._is_plain else with_general_adapter(plain)

    def _adapter_name(self, data: TaskData) -> str:
        """Neither the encoder nor the task order is in it, so all of them share the adapter."""
        shapers = (self._base_model_name, read_template(self._preset.template), self._preset.generator)
        return f"adapter-{digest(*shapers, self._is_plain, data.labels, data.train, data.seed)}"

    def _ensure_adapter(self, data: TaskData, *, wait: bool) -> bool:
        def build(folder: Path) -> Training:
            store = Store.open_or_create(folder / "store")
            models = self._models(store)
            preset = self._preset.from_general_adapter() if models.general else self._preset
            with self._work_dir(store, data) as work:
                work.staged.update(staged_general_adapter(models))
                settings = preset.with_epochs(**self._epochs).generator
                adapter = AdapterTraining(data, models, settings, work).on(range(len(data.train)))
                shutil.copytree(work.staged[adapter.path], folder / "adapter", dirs_exist_ok=True)
            return Training()

        return self._is_filter_only or self._bench.workspace.ensure(
            self._adapter_name(data), build, wait=wait
        )
