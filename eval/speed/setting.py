"""The benchmark's sentences and stores. A store is learned when a section first needs it, and kept."""

import random
import shutil
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from gencner.corpus.documents import Document
from gencner.corpus.reading import read_labelled
from gencner.evaluation.corpora import DataFolder
from gencner.evaluation.methods.interface import Bench, System
from gencner.evaluation.methods.product import ProductMethod
from gencner.evaluation.methods.tuned import TunedMethod
from gencner.evaluation.protocols import curricula
from gencner.evaluation.results import Training, digest
from gencner.evaluation.spec import OwnTask, Product, Sample, SequenceProtocol, TunedLlm
from gencner.evaluation.steps import Steps
from gencner.evaluation.workspace import Workspace
from gencner.extraction.models import LoadedModels
from gencner.extraction.pipeline import Pipeline
from gencner.generator.engines.interface import Engine
from gencner.learning.task_data import TaskData
from gencner.store.manifest import Task
from gencner.store.store import Store
from gencner.system.progress import Progress

FEWNERD_TYPES = ("person", "location", "organization", "other", "product", "building", "art", "event")
DEV_SENTENCES = 500
QUICK_TASKS = 30

_BRIEFLY = {"filter_epochs": 3, "generator_epochs": 1, "dev_sentences": 300}
_LABEL_MAPS = {
    "conll2003": "organisation=organization",
    "fewnerd-16k": ",".join(f"{coarse}-*={coarse}" for coarse in FEWNERD_TYPES),
}


@dataclass(frozen=True, slots=True)
class Setting:
    """`sentences` is how many are timed; the generator alone gets `generated` and latency `alone`."""

    data: Path
    work: Path
    output: Path
    engine: str
    models: Product
    bert: str
    train_sentences: int
    task_sentences: int
    sentences: int
    generated: int
    alone: int
    repeats: int
    _runtimes: list[LoadedModels] = field(default_factory=list)

    @property
    def bench(self) -> Bench:
        return Bench("sequence", False, Workspace.create(self.work), Progress(shown=True))

    @property
    def has_default_models(self) -> bool:
        return self.models == Product(kind="gencner")

    def sample(self, corpus: str, split: str, size: int) -> list[Document]:
        """A smaller sample is the start of a larger one."""
        documents = read_labelled(
            self.data / corpus / f"{split}.txt", label_map=_LABEL_MAPS[corpus]
        ).documents
        return random.Random(0).sample(documents, len(documents))[:size]

    def pipeline(self, store: Store) -> Pipeline:
        """One engine runs at a time, since a GPU has room for one vLLM."""
        if self._runtimes and self._runtimes[0].store.manifest.models != store.manifest.models:
            self.stop_engine()
        runtime = (
            self._runtimes.pop().for_version(store) if self._runtimes else LoadedModels(store, self.engine)
        )
        self._runtimes.append(runtime)
        return Pipeline(runtime)

    def stop_engine(self) -> None:
        """Before anything else needs the GPU."""
        if self._runtimes:
            self._runtimes.pop().release()

    def conll_data(self) -> TaskData:
        return self._tasks("conll2003", {"conll": "*"}, self.train_sentences)[0]

    def store(self, name: str) -> Store:
        match name:
            case "conll":
                return self._learned(self.models, [self.conll_data()], None)
            case "fewnerd":
                return self._one_task_for_each_type()
            case "quick":
                return self._quick_tasks()
        return Store.open()

    def baseline(self) -> Callable[[Engine], System]:
        """AutoReg-Struct, learned from the CoNLL store's data and ready to be put on an engine."""
        models = self.models.model_dump(include={"preset", "base_model"})
        tuned = TunedLlm(kind="autoreg-struct", from_general=self.has_default_models or None, **models)
        method, tasks = TunedMethod(tuned, self.bench), [self.conll_data()]
        learned = Steps(method, tasks, self.bench.workspace).learned()
        return lambda engine: method.load_on(engine, tasks, learned)

    @property
    def any_store(self) -> str:
        """For the sections that need no particular labels."""
        return "starter" if self.has_default_models else "conll"

    def _one_task_for_each_type(self) -> Store:
        """On the default models the starter supplies its three."""
        starter = Store.open() if self.has_default_models else None
        labels = {kind: kind for kind in FEWNERD_TYPES if not (starter and kind in starter.manifest.labels)}
        tasks = self._tasks("fewnerd-16k", labels, self.task_sentences)
        return self._learned(self.models.model_copy(update=_BRIEFLY), tasks, starter)

    def _quick_tasks(self) -> Store:
        """One for each of the commonest fine types. They are learned in one folder, with no copy a step."""
        documents = read_labelled(self.data / "fewnerd-16k" / "train.txt").documents
        commonest = Counter(m.label for d in documents for m in d.mentions).most_common(QUICK_TASKS)
        labels = {f"type-{rank}": label for rank, (label, _) in enumerate(commonest, start=1)}
        tasks = self._tasks("fewnerd-16k", labels, self.task_sentences, mapped=False)
        bench = self.bench
        method = ProductMethod(self.models.model_copy(update={"quick": True, "same_domain": True}), bench)

        def build(folder: Path) -> Training:
            learned = len(Store.open_or_create(folder / "store").manifest.tasks)
            for data in tasks[learned:]:
                method.learn([data], None, folder)
            return Training()

        bench.workspace.ensure(name := f"quick-{digest(method.settings(), tasks)}", build)
        return Store.open(bench.workspace.root / name / "store")

    def _tasks(
        self, corpus: str, labels: Mapping[str, str], sentences: int, *, mapped: bool = True
    ) -> list[TaskData]:
        """`labels` has each task's. The data is drawn by `gencner eval`, so its models serve here too."""
        files = {split: f"{corpus}/{split}.txt" for split in ("train", "dev", "test")}
        label_map = _LABEL_MAPS[corpus] if mapped else None
        own = {name: OwnTask(**files, map=label_map, labels=(labels[name],)) for name in labels}
        protocol = SequenceProtocol(kind="sequence", tasks=own)
        sample = Sample(train=sentences, dev=DEV_SENTENCES)
        (curriculum,) = curricula(protocol, sample, DataFolder(self.data, checksums={}))
        return curriculum.tasks(seed=0)

    def _learned(self, product: Product, tasks: Sequence[TaskData], start: Store | None) -> Store:
        bench, origin = self.bench, None
        if start:
            origin = f"store-{digest(start.manifest)}"
            bench.workspace.ensure(origin, partial(_copy, start))
        return Store.open(
            Steps(ProductMethod(product, bench), tasks, bench.workspace, origin).learned() / "store"
        )


def _copy(store: Store, folder: Path) -> Training:
    shutil.rmtree(folder / "store", ignore_errors=True)
    store.copy_to(folder / "store")
    return Training()


def with_tasks(store: Store, tasks: Iterable[Task]) -> Store:
    return replace(store, manifest=store.manifest.model_copy(update={"tasks": tuple(tasks)}))


def first_tasks(store: Store, count: int) -> Store:
    return with_tasks(store, store.manifest.tasks[:count])
