"""Training a task's two models in a work folder, where a stopped run finds them again."""

import hashlib
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import Timeout
from transformers import AutoTokenizer

from gencner.corpus.examples import Example, to_examples, with_empty_examples
from gencner.errors import StoreError
from gencner.generator import adapters
from gencner.generator import training as generator_training
from gencner.generator.model import load_base_model
from gencner.generator.prompts import Prompts
from gencner.generator.rehearsal import write_sentences
from gencner.learning.lesson import Lesson
from gencner.learning.presets import Preset
from gencner.learning.progress import Progress
from gencner.spanfilter import network as filter_network
from gencner.spanfilter import training as filter_training
from gencner.store.manifest import Models
from gencner.store.pretrained import locate
from gencner.store.store import Store, work_lock
from gencner.system import hardware
from gencner.system.disk import writing_to
from gencner.training import Run


@dataclass(frozen=True, slots=True)
class Workshop:
    """Each folder is named after all that shaped it, so work is reused exactly when it would be repeated."""

    store: Store
    models: Models
    preset: Preset
    lesson: Lesson
    examples: list[Example]
    folder: Path
    progress: Progress

    @classmethod
    @contextmanager
    def open(
        cls, store: Store, models: Models, preset: Preset, lesson: Lesson, progress: Progress
    ) -> Iterator["Workshop"]:
        """The work folder is deleted if the block ends without an error, and kept otherwise."""
        examples = with_empty_examples(to_examples(lesson.train), lesson.seed)
        folder = store.root / "work" / f"{lesson.task}-{_key(models, lesson.labels, lesson.seed, examples)}"
        with ExitStack() as stack:
            with writing_to(store.root):
                try:
                    stack.enter_context(work_lock(folder))
                except Timeout:
                    raise StoreError(
                        f"Another process is learning {lesson.task} from the same data. Let it finish."
                    ) from None
                folder.mkdir(exist_ok=True)
            yield cls(store, models, preset, lesson, examples, folder, progress)
            shutil.rmtree(folder)

    def train_filter(self) -> Path:
        manifest, lesson = self.store.manifest, self.lesson
        earlier = {task.name: task.labels for task in manifest.without(lesson.task)}
        parent = manifest.filter if earlier else None
        folder = self.folder / f"filter-{_key(parent, earlier, self.preset.filter, lesson.rehearsal)}"
        if not self._is_done("filter", folder / filter_network.WEIGHTS):
            encoder = locate(self.models.encoder, self.store.root)
            if parent:
                network = filter_network.FilterNetwork.load(encoder, self.store.verified(parent), earlier)
            else:
                network = filter_network.FilterNetwork(encoder, lesson.seed)
            rehearsal = self._rehearsal(network.labels)
            with self._run("filter", folder) as run:
                filter_training.learn_task(
                    network, lesson.task, lesson.labels, self.examples, self.preset.filter, run, rehearsal
                )
                with writing_to(self.store.root):
                    network.save(folder)
        return folder

    def train_generator(self) -> Path:
        folder = self.folder / f"adapter-{_key(self.preset.generator)}"
        if not self._is_done("generator", folder / adapters.WEIGHTS):
            model, tokenizer = self._base_model()
            prompts = Prompts(tokenizer, self.models.template)
            with self._run("generator", folder) as run:
                adapted = generator_training.learn_task(
                    model, prompts, self.lesson.labels, self.examples, self.preset.generator, run
                )
                with writing_to(self.store.root):
                    adapters.save_adapter(adapted, folder, self.models.base_model.name)
        return folder

    def _rehearsal(self, labels: list[str]) -> Sequence[tuple[str, ...]]:
        """The user's sentences, and the base model's too if those are few."""
        given, passages = self.lesson.rehearsal, self.preset.filter.keeping.rehearsal_passages
        if not labels or len(given) >= passages:
            return given
        self.progress.note("Writing text to rehearse the earlier labels on.")
        return [*given, *write_sentences(*self._base_model(), labels, passages, self.lesson.seed)]

    def _base_model(self) -> tuple[Any, Any]:
        """The model and its tokenizer, loaded anew so that no stage keeps them in memory for another."""
        base_model = locate(self.models.base_model, self.store.root)
        model = load_base_model(base_model, hardware.training_dtype(), load_in_4bit=self.models.load_in_4bit)
        return model, base_model.load(AutoTokenizer)

    def _is_done(self, model: str, weights: Path) -> bool:
        if done := weights.exists():
            self.progress.note(f"Resuming: the {model} is already trained.")
        return done

    @contextmanager
    def _run(self, model: str, folder: Path) -> Iterator[Run]:
        checkpoint = folder.with_suffix(".checkpoint")
        if checkpoint.exists():
            self.progress.note(f"Resuming the {model} from its last checkpoint.")
        with self.progress.stage(f"Training the {model}") as on_step:
            yield Run(self.lesson.seed, checkpoint, on_step)
        checkpoint.unlink(missing_ok=True)


def _key(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:12]
