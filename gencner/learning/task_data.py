"""A task to be learned, with its data in memory."""

from collections.abc import Sequence
from dataclasses import dataclass

from gencner.corpus.documents import Document


@dataclass(frozen=True, slots=True)
class TaskData:
    """`train` and `dev` hold mentions of `labels` alone. Without `dev`, the task is cross-validated.

    `background` is the user's own unlabelled passages, as marked words. With `same_domain` none is used.
    """

    task: str
    labels: tuple[str, ...]
    train: Sequence[Document]
    dev: Sequence[Document] = ()
    seed: int = 0
    always_ask: bool = False
    budget: float = 1.0
    background: Sequence[tuple[str, ...]] = ()
    same_domain: bool = False
    quick: bool = False

    @property
    def documents(self) -> list[Document]:
        return [*self.train, *self.dev]
