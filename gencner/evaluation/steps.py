"""A method's model after each step, named after all that shaped it and learned once."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from gencner.evaluation.methods.interface import Method
from gencner.evaluation.results import digest
from gencner.evaluation.workspace import Workspace
from gencner.learning.task_data import TaskData


@dataclass(frozen=True)
class Steps:
    """`start` names a model in the workspace that the first task builds on."""

    method: Method
    tasks: Sequence[TaskData]
    workspace: Workspace
    start: str | None = None

    @cached_property
    def names(self) -> list[str]:
        """Each name covers the steps before it, so runs that begin alike share those steps' models."""
        names = [self.start] if self.start else []
        for data in self.tasks:
            names.append(f"model-{digest(names, self.method.identity(is_first=not names), data)}")
        return names[-len(self.tasks) :]

    def learned(self, count: int | None = None) -> Path:
        """The model after `count` steps, or after all. What the workspace lacks is learned first."""
        previous = self.workspace.root / self.start if self.start else None
        for at, name in enumerate(self.names[:count]):
            if not self.workspace.has(name):
                self.method.prepare(self.tasks[at:])
                self.workspace.ensure(name, partial(self.method.learn, self.tasks[: at + 1], previous))
            previous = self.workspace.root / name
        assert previous
        return previous
