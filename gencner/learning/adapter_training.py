"""A task's LoRA. It is too slow to train twice, so after it is measured it goes on to the held-out text."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from gencner.corpus.examples import Example, to_examples, with_empty_examples
from gencner.generator.prompts import LEAD_IN, Prompts
from gencner.generator.training import GeneratorSettings, learn_task
from gencner.learning.folds import NEARLY_ALL, Fold
from gencner.learning.task_data import TaskData
from gencner.learning.work_dir import WorkDir
from gencner.store.manifest import Folder, Models
from gencner.store.pretrained import locate
from gencner.system import hardware
from gencner.training import Run

FINISHING_PACE = 0.5  # of the learning rate, so that the last part does not outweigh the others


@dataclass(frozen=True, slots=True)
class AdapterTraining:
    data: TaskData
    models: Models
    settings: GeneratorSettings
    work: WorkDir

    def on(self, positions: Iterable[int]) -> Folder:
        """Learned from the task's documents at these positions."""
        examples = self._examples(positions)
        settings = self.settings.for_file(len(examples))
        return self._trained("the generator", examples, settings, self.models.general)

    def finished(self, adapter: Folder, fold: Fold) -> Folder:
        """The `adapter` of `fold`, after as many passes over what the fold held out of the training file."""
        if self.data.dev:
            return adapter
        learned, rest = self._examples(fold.train), self._examples(fold.held_out)
        if len(learned) >= NEARLY_ALL * (len(learned) + len(rest)):
            return adapter
        schedule, rate = self.settings.schedule, FINISHING_PACE * self.settings.for_file(len(learned)).rate
        settings = replace(self.settings, schedule=schedule.lasting(schedule.passes(len(learned))), rate=rate)
        return self._trained("the generator on the held-out part", rest, settings, adapter)

    def _examples(self, positions: Iterable[int]) -> list[Example]:
        documents = self.data.documents
        return with_empty_examples(to_examples([documents[at] for at in positions]), self.data.seed)

    def _trained(
        self, what: str, examples: Sequence[Example], settings: GeneratorSettings, start: Folder | None
    ) -> Folder:
        models, work = self.models, self.work

        def make(folder: Path, run: Run) -> None:
            from transformers import AutoTokenizer

            from gencner.generator.adapters import save_adapter
            from gencner.generator.model import load_base_model

            base_model = locate(models.base_model, work.store_root)
            model = load_base_model(base_model, hardware.training_dtype(), load_in_4bit=models.load_in_4bit)
            prompts = Prompts(base_model.load(AutoTokenizer), models.template)
            weights = work.store().verified(start) if start else None
            adapted = learn_task(model, prompts, self.data.labels, examples, settings, run, weights)
            save_adapter(adapted, folder, models.base_model.name)

        return work.stage(work.made(what, (models, LEAD_IN, self.settings), make), f"tasks/{self.data.task}-")
