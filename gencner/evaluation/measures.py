"""The protocols' measures over steps, from each label's counts."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from gencner.corpus.metrics import Counts
from gencner.evaluation.spec import Protocol, SpanKlProtocol


@dataclass(frozen=True, slots=True)
class StepCounts:
    """After one step: the counts of each label so far, and the labels of each task so far."""

    labels: Mapping[str, Counts]
    tasks: Sequence[Sequence[str]]

    def by_task(self) -> list[float]:
        return [sum((self.labels[label] for label in task), Counts()).f1 for task in self.tasks]

    def micro(self) -> float:
        return sum(self.labels.values(), Counts()).f1

    def macro_over_labels(self) -> float:
        return fmean(counts.f1 for counts in self.labels.values())

    def macro_over_tasks(self) -> float:
        """The Macro-F1 of SpanKL and FSE: micro inside a task, macro across tasks."""
        return fmean(self.by_task())


@dataclass(frozen=True, slots=True)
class Headline:
    """`measure` names the counts that it reads, and `over_steps` makes one figure of the steps' scores."""

    name: str
    measure: str
    of_step: Callable[[StepCounts], float]
    over_steps: Callable[[Sequence[float]], float]


def headlines(protocol: Protocol) -> tuple[Headline, Headline]:
    """The figures that the protocol's papers report. The first also draws the curves."""
    if isinstance(protocol, SpanKlProtocol):
        setup = protocol.training.title()
        return (
            Headline(f"{setup}-All macro F1, last step", "offsets", StepCounts.macro_over_tasks, _last),
            Headline(f"{setup}-Filter macro F1, last step", "filtered", StepCounts.macro_over_tasks, _last),
        )
    if protocol.kind == "fg-pg":
        return (
            Headline("micro F1, mean over steps", "offsets", StepCounts.micro, fmean),
            Headline("macro F1, mean over steps", "offsets", StepCounts.macro_over_labels, fmean),
        )
    return (
        Headline("micro F1, last step", "offsets", StepCounts.micro, _last),
        Headline("macro F1, last step", "offsets", StepCounts.macro_over_labels, _last),
    )


def backward_interference(matrix: Sequence[Sequence[float]]) -> list[float]:
    """For each task of a step-by-task matrix, its last F1 less its best. It is never positive."""
    return [last - max(row[task] for row in matrix[task:]) for task, last in enumerate(matrix[-1])]


def _last(scores: Sequence[float]) -> float:
    return scores[-1]
