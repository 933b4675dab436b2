"""gencner itself, through the code behind `learn` and `extract`."""

import shutil
from collections.abc import Sequence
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
from gencner.extraction.pipeline import Options, Pipeline
from gencner.generator.engines.local import LocalEngine
from gencner.generator.prompts import read_template
from gencner.learning.lesson import Gates, Lesson
from gencner.learning.models import settle_models
from gencner.learning.presets import DEFAULT_PRESET, preset_named
from gencner.learning.teach import teach
from gencner.learning.workshop import Workshop
from gencner.spanfilter.network import FilterNetwork
from gencner.store.manifest import Models
from gencner.store.store import MANIFEST, Store

_FAULTS = {"unparsed": "was unreadable", "invented": "not in the text"}  # as the generator's warnings say it


class ProductMethod(Method):
    def __init__(self, settings: Product, bench: Bench) -> None:
        self._modes, self._bench = settings.modes, bench
        self._preset_name = settings.preset or DEFAULT_PRESET
        self._dev_sentences = settings.dev_sentences
        preset = preset_named(self._preset_name).with_epochs(
            filter=settings.filter_epochs, generator=settings.generator_epochs
        )
        if settings.same_domain:
            preset = preset.for_same_domain()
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
        return asdict(named) | {"dev_sentences": self._dev_sentences}

    def prepare(self, lessons: Sequence[Lesson]) -> None:
        """While another process trains the adapter that is needed now, train a later one."""
        for lesson in lessons:
            self._with_sampled_dev(lesson)
        for lesson in lessons[1:]:
            if self._ensure_adapter(lessons[0], wait=False):
                return
            self._ensure_adapter(lesson, wait=False)
        self._ensure_adapter(lessons[0], wait=True)

    def train_ahead(self, lessons: Sequence[Lesson]) -> None:
        for lesson in lessons:
            self._ensure_adapter(lesson, wait=False)

    def learn(self, lessons: Sequence[Lesson], previous: Path | None, folder: Path) -> Training:
        lesson, workspace, root = lessons[-1], self._bench.workspace, folder / "store"
        # A stopped attempt is resumed, unless it came so far as to commit the task.
        is_begun = (root / MANIFEST).exists()
        if previous and (not is_begun or lesson.labels[0] in Store.open(root).manifest.labels):
            shutil.rmtree(root, ignore_errors=True)
            Store.open(previous / "store").copy_to(root)
        store, name = Store.open_or_create(root), self._adapter_name(lesson)
        adapter = workspace.root / name / "adapter"
        lesson = self._with_sampled_dev(lesson)
        report = teach(
            store, self._models(store), self._preset, lesson, Gates(), self._bench.progress, adapter
        )
        dev = {f"{mode}_f1": f1 for mode, f1 in report.f1.items()}
        dev |= {"filter_recall": report.filter_recall, "asked_share": report.asked_share}
        return Training(seconds=workspace.training(name).seconds, dev=dev)

    def load(self, lessons: Sequence[Lesson], folder: Path) -> System:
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
            pipeline.warm(mode)
        assert store.manifest.filter
        tasks = {task.name: task.labels for task in store.manifest.tasks}
        network = FilterNetwork.load(self._encoder, store.verified(store.manifest.filter), tasks)
        return System({mode: partial(extract, mode) for mode in self._modes}, network)

    def _with_sampled_dev(self, lesson: Lesson) -> Lesson:
        dev = sampled(lesson.dev, self._dev_sentences)
        if not any(document.mentions for document in dev):
            raise InputError(f"The {len(dev)} dev_sentences of {lesson.task} hold no mention. Allow more.")
        return replace(lesson, dev=dev)

    def _models(self, store: Store) -> Models:
        models = settle_models(store, self._preset_name, self._preset.base_model, self._preset.encoder)
        return models.model_copy(update={"template": read_template(self._preset.template)})

    def _adapter_name(self, lesson: Lesson) -> str:
        """Neither the encoder nor the task order is in it, so all of them share the adapter."""
        shapers = (self._base_model_name, read_template(self._preset.template), self._preset.generator)
        return f"adapter-{digest(*shapers, lesson.labels, lesson.train, lesson.seed)}"

    def _ensure_adapter(self, lesson: Lesson, *, wait: bool) -> bool:
        def build(folder: Path) -> Training:
            store = Store.open_or_create(folder / "store")
            with Workshop.open(
                store, self._models(store), self._preset, lesson, self._bench.progress
            ) as shop:
                shutil.copytree(shop.train_generator(), folder / "adapter", dirs_exist_ok=True)
            return Training()

        return self._bench.workspace.ensure(self._adapter_name(lesson), build, wait=wait)
