"""What the encoder baselines share: the product's encoder and training loop, and the best epoch on dev."""

import copy
import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any, Generic, TypeVar

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from gencner.corpus.documents import Mention
from gencner.corpus.examples import Example, to_examples
from gencner.corpus.metrics import Scores, score
from gencner.entities import Entity
from gencner.evaluation.methods.interface import Bench, Extraction, Method, Proposals, System
from gencner.evaluation.results import Training
from gencner.evaluation.spec import EncoderBaseline
from gencner.learning.task_data import TaskData
from gencner.spanfilter.trunk import WordEncoder
from gencner.text.windows import Window, split_windows
from gencner.training import Run, Schedule, mixed_precision, plan_batches, train

WEIGHTS = "weights.safetensors"
HEAD_RATE = 1e-3
RECORDED_LOSSES = 100
BATCH_WORDS = 2048

Network = TypeVar("Network", bound=WordEncoder)
Loss = Callable[[list[Example]], Tensor]
Propose = Callable[[Sequence[Sequence[str]]], list[Proposals]]


class Baseline(Method, Generic[Network]):
    later_pace = 1.0
    """What the encoder's learning rate is multiplied by after the first step."""

    def __init__(self, settings: EncoderBaseline, bench: Bench) -> None:
        self._settings, self.bench = settings, bench
        self.encoder, self._encoder_name = bench.find(settings.encoder)

    @abstractmethod
    def new_network(self, seed: int) -> Network: ...

    @abstractmethod
    def add_task(self, network: Network, data: TaskData) -> None: ...

    @abstractmethod
    def loss(self, network: Network, teacher: Network | None, examples: Sequence[Example]) -> Loss:
        """`teacher` is the model as it was before this task, if there was one."""

    @abstractmethod
    def propose(self, network: Network, sentences: Sequence[Sequence[str]]) -> list[Proposals]:
        """The spans that it finds in a batch."""

    def settings(self) -> dict[str, Any]:
        return self._settings.model_dump(exclude_none=True) | {"encoder": self._encoder_name}

    def first_identity(self, *more: object) -> object:
        """With nothing to remember yet, methods that differ only in how they remember learn alike."""
        return [self.settings()[key] for key in EncoderBaseline.model_fields], self.bench.protocol, more

    def learn(self, tasks: Sequence[TaskData], previous: Path | None, folder: Path) -> Training:
        data = tasks[-1]
        network = self.restore(tasks[:-1], previous) if previous else self.new_network(data.seed)
        teacher = copy.deepcopy(network, {id(network.encode): network.encode}) if previous else None
        torch.manual_seed(data.seed)
        self.add_task(network, data)
        examples = to_examples(data.train)
        if previous:
            self.initialise(network, examples)
        loss = self.loss(network, teacher, examples)
        training = self._fit(network, loss, examples, data, self.later_pace if previous else 1.0)
        training.dev |= self.conclude(network, loss, data, previous, folder)
        save_file(
            {name: w.data.contiguous() for name, w in network.learned_weights().items()}, folder / WEIGHTS
        )
        return training

    def initialise(self, network: Network, examples: Sequence[Example]) -> None:
        """Give a later task's new weights their start."""

    def frozen(self, network: Network) -> list[nn.Parameter]:
        """The weights that earlier steps learned and this one leaves as they are."""
        return []

    def conclude(
        self, network: Network, loss: Loss, data: TaskData, previous: Path | None, folder: Path
    ) -> dict[str, float]:
        """Whatever a method does between training and testing, and what it fitted on dev in doing so."""
        return {}

    def load(self, tasks: Sequence[TaskData], folder: Path) -> System:
        network = self.restore(tasks, folder)
        return System({"": partial(self.extract, partial(self.propose, network))}, size=size_of(network))

    def restore(self, tasks: Sequence[TaskData], folder: Path) -> Network:
        network = self.new_network(tasks[0].seed)
        for data in tasks:
            self.add_task(network, data)
        network.load_state_dict(load_file(folder / WEIGHTS), strict=False)
        return network.eval()

    def extract(self, propose: Propose, texts: Sequence[str]) -> Extraction:
        return Extraction(self._entities(propose, texts, [split_windows(text) for text in texts], None), {})

    def batches(
        self, network: Network, examples: Sequence[Example], epochs: int, seed: int
    ) -> list[list[Example]]:
        schedule = Schedule(self._settings.batch_size, epochs, min_steps=0, max_epochs=epochs)
        return plan_batches(examples, network.pieces_in, schedule, seed)

    def _fit(
        self, network: Network, loss: Loss, examples: Sequence[Example], data: TaskData, pace: float
    ) -> Training:
        """Run every epoch, and go back to the earliest that was best on dev."""
        batches = self.batches(network, examples, self._settings.epochs, data.seed)
        per_epoch = len(batches) // self._settings.epochs
        texts, gold = [d.text for d in data.dev], [d.mentions for d in data.dev]
        windows = [split_windows(text) for text in texts]
        weights = network.learned_weights()
        training = Training(dev={"f1": -math.inf})
        best: dict[str, Tensor] = {}

        def after_step(done: int, total: int, value: float | None) -> None:
            show(done, total, value)
            if done <= RECORDED_LOSSES and value is not None:
                training.losses.append(float(f"{value:.4g}"))
            if done % per_epoch == 0:
                with mixed_precision():
                    found = self._entities(partial(self.propose, network.eval()), texts, windows, data.labels)
                guessed = ([Mention(e.start, e.end, e.label) for e in entities] for entities in found)
                f1 = selection_score(score(gold, guessed, data.labels), self.bench.protocol)
                if f1 > training.dev["f1"]:
                    training.dev = {"f1": f1, "best_epoch": done // per_epoch}
                    best.update({name: weight.data.clone() for name, weight in weights.items()})
                network.train()

        frozen = set(self.frozen(network))
        rates = [
            (rate, [weight for weight in group if weight not in frozen])
            for rate, group in network.rates(pace * self._settings.rate, HEAD_RATE)
        ]
        with self.bench.progress.stage(f"Training on {data.task}") as show:
            train(network, rates, batches, loss, Run(data.seed, on_step=after_step))
        network.load_state_dict(best, strict=False)
        return training

    def _entities(
        self,
        propose: Propose,
        texts: Sequence[str],
        windows: Sequence[Sequence[Window]],
        labels: Sequence[str] | None,
    ) -> list[list[Entity]]:
        """Labels are selected first, and overlaps resolved after."""
        proposed = proposals_in(windows, propose, labels)
        return [self.bench.entities(text, own) for text, own in zip(texts, proposed, strict=True)]


@torch.no_grad()
def proposals_in(
    windows: Sequence[Sequence[Window]], propose: Propose, labels: Sequence[str] | None
) -> list[list[tuple[Window, Proposals]]]:
    """For each text's windows. They are read in batches of like length."""
    pending = sorted((window.forms for own in windows for window in own), key=len)
    proposed: dict[tuple[str, ...], Proposals] = {}
    while pending:
        size = max(1, BATCH_WORDS // len(pending[-1]))
        pending, batch = pending[:-size], pending[-size:]
        for words, found in zip(batch, propose(batch), strict=True):
            proposed[words] = {label: found[label] for label in found if not labels or label in labels}
    return [[(window, proposed[window.forms]) for window in own] for own in windows]


def size_of(network: WordEncoder) -> int:
    return torch.half.itemsize * sum(weight.numel() for weight in network.learned_weights().values())


def selection_score(scores: Scores, protocol: str) -> float:
    """SpanKL takes the mean over the labels that are in the gold or the output; CFNER takes micro F1."""
    if protocol == "spankl":
        return fmean(counts.f1 for counts in scores.labels.values() if counts.gold or counts.predicted)
    return scores.micro.f1
