"""The benchmark's sentences and stores. A store is learned when a section first needs it, and kept."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from gencner.corpus.documents import Document
from gencner.corpus.examples import keep_labels
from gencner.corpus.reading import read_labelled
from gencner.entities import Precision
from gencner.evaluation.methods.interface import Bench
from gencner.evaluation.methods.product import ProductMethod
from gencner.evaluation.results import digest
from gencner.evaluation.spec import Product
from gencner.evaluation.workspace import Workspace
from gencner.learning.lesson import Lesson
from gencner.learning.progress import Progress
from gencner.pipeline import Pipeline
from gencner.runtime import Runtime
from gencner.store.store import Store

CONLL_LABELS = ("person", "location", "organization", "misc")
FEWNERD_TYPES = ("person", "location", "organization", "other", "product", "building", "art", "event")
DEV_SENTENCES = 500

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
    base_model: str | None
    encoder: str | None
    bert: str
    train_sentences: int
    sentences: int
    generated: int
    alone: int
    repeats: int
    _runtimes: list[Runtime] = field(default_factory=list)

    @property
    def bench(self) -> Bench:
        return Bench("sequence", False, Workspace.create(self.work), Progress(shown=True))

    def sample(self, corpus: str, split: str, size: int) -> list[Document]:
        """A smaller sample is the start of a larger one."""
        documents = read_labelled(
            self.data / corpus / f"{split}.txt", label_map=_LABEL_MAPS[corpus]
        ).documents
        return random.Random(0).sample(documents, len(documents))[:size]

    def pipeline(self, store: Store, precision: Precision = "auto") -> Pipeline:
        """Stores on one base model share an engine, since a GPU has room for one vLLM."""
        if precision != "auto":
            return Pipeline(Runtime(store, self.engine, precision))
        runtime = self._runtimes[-1].for_version(store) if self._runtimes else Runtime(store, self.engine)
        self._runtimes[:] = [runtime]
        return Pipeline(runtime)

    def conll_lesson(self) -> Lesson:
        return self._lesson("conll2003", "conll", CONLL_LABELS)

    def store(self, name: str) -> Store:
        match name:
            case "conll":
                return self._learned([self.conll_lesson()])
            case "fewnerd":
                return self._learned([self._lesson("fewnerd-16k", kind, (kind,)) for kind in FEWNERD_TYPES])
        return Store.open()

    def _lesson(self, corpus: str, task: str, labels: tuple[str, ...]) -> Lesson:
        train = self.sample(corpus, "train", self.train_sentences)
        dev = self.sample(corpus, "dev", DEV_SENTENCES)
        return Lesson(task, labels, keep_labels(train, labels), keep_labels(dev, labels))

    def _learned(self, lessons: Sequence[Lesson]) -> Store:
        bench = self.bench
        method = ProductMethod(
            Product(kind="gencner", base_model=self.base_model, encoder=self.encoder), bench
        )
        folder: Path | None = None
        for count in range(1, len(lessons) + 1):
            name, done = f"store-{digest(method.settings(), lessons[:count])}", lessons[:count]
            if not bench.workspace.has(name):
                method.prepare(done[-1:])
                bench.workspace.ensure(name, partial(method.learn, done, folder))
            folder = bench.workspace.root / name
        assert folder
        return Store.open(folder / "store")


def first_tasks(store: Store, count: int) -> Store:
    return replace(store, manifest=store.manifest.model_copy(update={"tasks": store.manifest.tasks[:count]}))
