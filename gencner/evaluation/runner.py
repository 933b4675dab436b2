"""Taking each method through each order: learn a step, test it, and write its result."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import astuple, dataclass
from itertools import product
from pathlib import Path
from time import perf_counter
from traceback import format_exc

import torch

from gencner.corpus.documents import Mention
from gencner.corpus.metrics import Counts
from gencner.errors import GencnerError
from gencner.evaluation import fast_expert
from gencner.evaluation.curriculum import Curriculum
from gencner.evaluation.methods import create_method
from gencner.evaluation.methods.interface import Bench, Extract, Method
from gencner.evaluation.results import (
    Outcome,
    OutputFolder,
    RunResult,
    StepResult,
    digest,
    fingerprint,
    this_machine,
    write_predictions,
)
from gencner.evaluation.scoring import MEASURES, Tokens, is_tokenised
from gencner.evaluation.spec import Spec
from gencner.evaluation.steps import Steps
from gencner.evaluation.workspace import Workspace
from gencner.learning.fitting import is_nested
from gencner.learning.task_data import TaskData
from gencner.system.progress import Progress

LATENCY_DOCUMENTS = 20
OUT_OF_MEMORY = "Out of memory. Give the method a smaller model or `batch_size`."


def run_methods(
    spec: Spec, names: Sequence[str], curricula: Sequence[Curriculum], output: OutputFolder, work: Path
) -> list[str]:
    """The runs that failed, each with its reason. Runs take hours, so one that fails does not end the rest.

    Processes that are given the same runs share them out, and train ahead for those they did not get.
    """
    nested = spec.protocol.kind == "sequence" and is_nested(curricula[0].test)
    assert output.basis
    workspace = Workspace.create(work, output.basis.code)
    bench = Bench(spec.protocol.kind, nested, workspace, Progress(shown=True))
    methods: dict[str, Method] = {}
    taken: list[_Run] = []
    failures: list[str] = []
    for name in names:
        with _failure_noted(name, bench, failures):
            methods[name] = create_method(spec.methods[name], bench)
    for name, curriculum, seed in product(methods, curricula, spec.seeds):
        run = _Run(spec, name, methods[name], curriculum, seed, output, bench)
        with bench.workspace.claim(f"run-{digest(output.root.resolve(), run.title)}", wait=False) as is_mine:
            if is_mine:
                with _failure_noted(run.title, bench, failures):
                    run.finish()
            else:
                taken.append(run)
    for run in taken:
        with _failure_noted(run.title, bench, failures):
            run.assist()
    return failures


@contextmanager
def _failure_noted(title: str, bench: Bench, failures: list[str]) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # a model from the Hub can fail in any way
        if isinstance(error, MemoryError | torch.OutOfMemoryError):
            reason = OUT_OF_MEMORY
        elif isinstance(error, GencnerError | OSError):
            reason = str(error)
        else:
            bench.progress.note(format_exc())
            reason = f"{type(error).__name__}: {error}"
        failures.append(f"{title}: {reason}")
        bench.progress.note(failures[-1])


@dataclass(frozen=True, slots=True)
class _Run:
    spec: Spec
    name: str
    method: Method
    curriculum: Curriculum
    seed: int
    output: OutputFolder
    bench: Bench

    @property
    def title(self) -> str:
        return f"{self.name}, order {self.curriculum.order}, seed {self.seed}"

    def finish(self) -> None:
        steps, test = self._steps(), digest(self.curriculum.test)
        keys = [digest(model, test) for model in steps.names]
        result = self._resumed(keys, steps.names)
        for number in range(len(result.steps) + 1, len(keys) + 1):
            self.bench.progress.note(f"{self.title}: step {number} of {len(keys)}")
            model = steps.learned(number)
            result.steps.append(self._test(result, steps.tasks[:number], model, keys[number - 1]))
            self.output.write(result)

    def assist(self) -> None:
        self.bench.progress.note(f"{self.title}: another process has this run; training ahead for it.")
        steps = self._steps()
        self.method.train_ahead(steps.tasks)
        steps.learned()

    def _steps(self) -> Steps:
        tasks = self.curriculum.tasks(self.seed, cumulative=self.method.is_cumulative)
        return Steps(self.method, tasks, self.bench.workspace)

    def _resumed(self, keys: Sequence[str], models: Sequence[str]) -> RunResult:
        stored = self.output.read(self.spec, self.name, self.curriculum.order, self.seed)
        steps = (
            [step for step, key in zip(stored.steps, keys, strict=False) if step.key == key] if stored else []
        )
        if 0 < len(steps) < len(keys) and not self._is_kept(models[len(steps) - 1], steps[-1]):
            # Models trained again may differ, and the old scores would pass the difference off as forgetting.
            self.bench.progress.note(
                f"{self.title}: its models are not in the work folder, so it starts over."
            )
            steps = []
        if steps:
            self.bench.progress.note(f"{self.title}: {len(steps)} of {len(keys)} steps are done already.")
        return RunResult(
            method=self.name,
            order=self.curriculum.order,
            seed=self.seed,
            fingerprint=fingerprint(self.spec, self.name),
            data=digest(self.curriculum),
            code=self.output.basis.code if self.output.basis else None,
            settings=self.method.settings(),
            planned_steps=len(keys),
            steps=steps,
        )

    def _is_kept(self, model: str, step: StepResult) -> bool:
        """Another run that shares the model may have trained it again under the same name."""
        workspace = self.bench.workspace
        return workspace.has(model) and workspace.training(model) == step.training

    def _test(self, result: RunResult, tasks: Sequence[TaskData], model: Path, key: str) -> StepResult:
        number = len(tasks)
        steps = self.curriculum.steps[:number]
        system = self.method.load(tasks, model)
        outcomes = {
            mode: self._outcome(extract, number, self.output.predictions_file(result, mode, number))
            for mode, extract in system.modes.items()
        }
        for mode, outcome in outcomes.items():
            micro = sum((Counts(*counts) for counts in outcome.counts["offsets"].values()), Counts())
            self.bench.progress.note(f"{self.title}: step {number}, {mode or 'test'} micro F1 {micro.f1:.2f}")
        return StepResult(
            key=key,
            task=steps[-1].task,
            labels=steps[-1].labels,
            train_documents=len(tasks[-1].train),
            training=self.bench.workspace.training(model.name),
            outcomes=outcomes,
            fast_expert=fast_expert.probe(system.network, self.curriculum, number) if system.network else {},
            size=system.size,
            machine=this_machine(),
        )

    def _outcome(self, extract: Extract, number: int, predictions_file: Path) -> Outcome:
        steps = self.curriculum.steps[:number]
        documents = self.curriculum.test[: max(step.tested.stop for step in steps)]
        texts = [document.text for document in documents]
        with self.bench.progress.hidden():
            extract(texts[:1])  # so that no timing includes a model's first call
        began = perf_counter()
        found, usage = extract(texts)
        seconds = perf_counter() - began
        if self.bench.protocol == "sequence" or not is_tokenised(self.curriculum.test):
            rows = [[(e.start, e.end, e.label) for e in entities] for entities in found]
        else:
            tokens = [Tokens(document) for document in documents]
            found = [own.widen(entities) for own, entities in zip(tokens, found, strict=True)]
            rows = [
                [(*own.positions(e.start, e.end), e.label) for e in entities]
                for own, entities in zip(tokens, found, strict=True)
            ]
        write_predictions(predictions_file, rows)
        predicted = [[Mention(e.start, e.end, e.label) for e in entities] for entities in found]
        return Outcome(
            counts={
                name: {label: astuple(c) for label, c in measure(steps, documents, predicted).items()}
                for name, measure in MEASURES.items()
            },
            documents=len(documents),
            seconds=round(seconds, 3),
            latency_ms=self._latency_ms(extract, texts) if number == len(self.curriculum.steps) else None,
            usage=usage,
        )

    def _latency_ms(self, extract: Extract, texts: Sequence[str]) -> float:
        """The mean time for one document on its own, over documents from all parts of the test set."""
        spread = texts[:: max(1, len(texts) // LATENCY_DOCUMENTS)][:LATENCY_DOCUMENTS]
        began = perf_counter()
        with self.bench.progress.hidden():
            for text in spread:
                extract([text])
        return round(1000 * (perf_counter() - began) / len(spread), 2)
