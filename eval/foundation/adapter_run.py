"""Training a LoRA that ships: one resumable pass over its text, with a learning curve."""

import random
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from transformers import AutoTokenizer

from eval.foundation.corpora import STARTER_LABELS, few_nerd
from gencner.corpus.examples import to_examples
from gencner.evaluation.results import digest
from gencner.generator import training
from gencner.generator.adapters import save_adapter
from gencner.generator.decoys import spans_to_check
from gencner.generator.model import load_base_model
from gencner.generator.prompts import Prompts
from gencner.generator.training import GeneratorSettings, Packed, pack
from gencner.store.manifest import Models
from gencner.store.pretrained import locate
from gencner.system import hardware
from gencner.training import Run, Schedule, mixed_precision

STARTER_NAMES = {label: label for label in STARTER_LABELS}
DEV_SENTENCES, DEV_BATCH = 96, 8
REPORTS = 10


def one_pass(batch_size: int) -> Schedule:
    return Schedule(batch_size, epochs=1, min_steps=0, max_epochs=1, sorted_together=128)


class AdapterRun:
    def __init__(self, data: Path, models: Models, store_root: Path) -> None:
        self._models, self._base_model = models, locate(models.base_model, store_root)
        self.prompts = Prompts(self._base_model.load(AutoTokenizer), models.template)
        dev = to_examples(few_nerd(data, "dev")[:DEV_SENTENCES])
        self._dev = [pack(example, STARTER_NAMES, self.prompts) for example in dev]
        draw = random.Random(0)
        self._dev_checks = [pack(e, {}, self.prompts, spans_to_check(e, STARTER_NAMES, draw)) for e in dev]

    def train(
        self, packed: Sequence[Packed], settings: GeneratorSettings, seed: int, start: Path | None, into: Path
    ) -> None:
        """Each report gives the loss on dev answers and on dev checks, and saves the adapter so far."""
        models = self._models
        model = load_base_model(self._base_model, hardware.training_dtype(), load_in_4bit=models.load_in_4bit)
        adapted = training.add_lora(model, settings.rank, seed, start)

        def on_step(done: int, total: int, loss: float | None) -> None:
            if done * REPORTS // total > (done - 1) * REPORTS // total:
                answers, checks = (_answer_loss(model, dev) for dev in (self._dev, self._dev_checks))
                _report(f"{done}/{total}: {answers:.4f}, checks {checks:.4f}")
                save_adapter(adapted, into, models.base_model.name)

        tokens = sum(len(each.tree) for each in packed)
        _report(f"{len(packed)} sentences, {tokens} tokens")
        shapers = digest(models, settings, seed, start, len(packed), tokens)
        checkpoint = into.with_name(f"{shapers}.safetensors")
        training.train_lora(adapted, packed, settings, Run(seed, checkpoint, on_step))


def _report(line: str) -> None:
    print(time.strftime("%X"), line, flush=True)


@torch.no_grad()
def _answer_loss(model: Any, dev: Sequence[Packed]) -> float:
    total, asked = 0.0, sorted((each for each in dev if each.targets), key=lambda each: len(each.tree))
    for at in range(0, len(asked), DEV_BATCH):
        batch = asked[at : at + DEV_BATCH]
        with mixed_precision():
            inputs = training.model_inputs([each.tree for each in batch], model)
            loss = training.answer_loss(model, model.base_model(**inputs).last_hidden_state, batch)
        total += loss.item() * sum(len(each.targets) for each in batch)
    return total / sum(len(each.targets) for each in dev)
