"""What the runner needs from a method."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from gencner.entities import DEFAULT_THRESHOLD, Entity
from gencner.evaluation.methods.fse import FseNetwork
from gencner.evaluation.results import Training
from gencner.evaluation.workspace import Workspace
from gencner.extraction.cascade import PairScores
from gencner.extraction.overlaps import flatten
from gencner.learning.task_data import TaskData
from gencner.store.pretrained import Pretrained, locate, pin
from gencner.system.progress import Progress
from gencner.text.windows import Span, Window

Proposals = Mapping[str, Mapping[Span, float]]
"""One window's scored spans, by label."""


class Extraction(NamedTuple):
    """Each text's entities. `usage` counts what a language model did: tokens, answers, faults."""

    entities: list[list[Entity]]
    usage: dict[str, int]


Extract = Callable[[Sequence[str]], Extraction]


@dataclass(frozen=True, slots=True)
class System:
    """A learned step, ready to test. A lone mode is named "". `network` has a fast expert to probe.

    `size` is in bytes: what must be kept besides the published models, with weights in half precision.
    """

    modes: Mapping[str, Extract]
    network: FseNetwork | None = None
    size: int | None = None


@dataclass(frozen=True, slots=True)
class Bench:
    """What all methods of a spec have in common. Where the gold is `nested`, overlaps are kept."""

    protocol: str
    nested: bool
    workspace: Workspace
    progress: Progress

    def find(self, model: str) -> tuple[Pretrained, str]:
        """A pretrained model, and a name for it that tells its revision and not its place."""
        pinned = pin(model, self.workspace.root)
        name = Path(model).name if pinned.local else model
        return locate(pinned, self.workspace.root), f"{name}@{pinned.revision[:12]}"

    def entities(self, text: str, windows: Iterable[tuple[Window, Proposals]]) -> list[Entity]:
        """A text's entities, by the product's own rules for windows and overlaps."""
        found = [
            entity
            for window, proposals in windows
            for label, spans in proposals.items()
            for entity in PairScores(window, label, spans).by_filter(text, DEFAULT_THRESHOLD)
        ]
        return found if self.nested else flatten(found)


class Method(ABC):
    """`tasks` run from the first to the current one. Only the last one's documents may be read."""

    is_cumulative = False
    """Whether each task holds all sentences and labels so far, as the upper bound's do."""

    @abstractmethod
    def settings(self) -> dict[str, Any]:
        """All that shapes what it learns, for the record."""

    def identity(self, *, is_first: bool) -> object:
        """Methods with the same identity learn the same model from the same tasks, and so share it."""
        return self.settings()

    def prepare(self, tasks: Sequence[TaskData]) -> None:  # noqa: B027
        """Make what the first of these tasks needs and no earlier step affects."""

    def train_ahead(self, tasks: Sequence[TaskData]) -> None:  # noqa: B027
        """Prepare tasks for the process that has their run, without ever waiting for it."""

    @abstractmethod
    def learn(self, tasks: Sequence[TaskData], previous: Path | None, folder: Path) -> Training:
        """Learn the last task on top of the model in `previous`, and leave the result in `folder`."""

    @abstractmethod
    def load(self, tasks: Sequence[TaskData], folder: Path) -> System: ...
