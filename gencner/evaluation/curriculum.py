"""The tasks of one run in their order, and what a method may see of them at each step."""

from collections.abc import Sequence
from dataclasses import dataclass

from gencner.corpus.documents import Document
from gencner.corpus.examples import keep_labels
from gencner.learning.task_data import TaskData


@dataclass(frozen=True, slots=True)
class Step:
    """The documents still hold every label. `tested` are the test documents that score this task."""

    task: str
    labels: tuple[str, ...]
    train: Sequence[Document]
    dev: Sequence[Document]
    tested: range


@dataclass(frozen=True, slots=True)
class Curriculum:
    order: str
    steps: Sequence[Step]
    test: Sequence[Document]

    def tasks(self, seed: int, *, cumulative: bool = False) -> list[TaskData]:
        """Each holds its own labels alone. A `cumulative` one holds all sentences and labels so far."""
        tasks = []
        for number, step in enumerate(self.steps, start=1):
            seen = self.steps[:number] if cumulative else [step]
            labels = tuple(label for earlier in seen for label in earlier.labels)
            train, dev = _union([s.train for s in seen]), _union([s.dev for s in seen])
            tasks.append(
                TaskData(step.task, labels, keep_labels(train, labels), keep_labels(dev, labels), seed)
            )
        return tasks


def _union(parts: Sequence[Sequence[Document]]) -> list[Document]:
    """By identity: a sentence that two tasks share counts once, and one that its file repeats stays."""
    return list({id(document): document for part in parts for document in part}.values())
