"""A task to be learned, with its data in memory."""

from collections.abc import Sequence
from dataclasses import dataclass

from gencner.corpus.documents import Document


@dataclass(frozen=True, slots=True)
class Lesson:
    """`train` and `dev` hold mentions of `labels` alone.

    `rehearsal` is unlabelled sentences of the kind that the earlier tasks serve.
    """

    task: str
    labels: tuple[str, ...]
    train: Sequence[Document]
    dev: Sequence[Document]
    seed: int = 0
    always_ask: bool = False
    budget: float = 1.0
    rehearsal: Sequence[tuple[str, ...]] = ()


@dataclass(frozen=True, slots=True)
class Gates:
    """`check` is labelled for the earlier tasks. Both limits are in points of cascade F1."""

    check: Sequence[Document] = ()
    min_f1: float | None = None
    max_drop: float | None = None
