"""Choosing the next batch: requests take turns, and a batch is about as large as fits in a set time."""

import asyncio
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TypeVar

from gencner.extraction.cascade import PairScores
from gencner.extraction.options import Options
from gencner.extraction.pipeline import Pipeline
from gencner.server.errors import Refusal
from gencner.text.windows import Window

# Much of a small batch's time is fixed. With no floor, a slow machine would shrink it and gain nothing.
MIN_BATCH_WORDS = 512
MAX_BATCH_WORDS = 65_536

Item = TypeVar("Item")


@dataclass(eq=False, slots=True)
class Job:
    """One request on its way through the models. `evidence` grows by a list for each window that is read."""

    pipeline: Pipeline
    options: Options
    small: bool
    unread: deque[Window]
    done: asyncio.Future[Refusal | None]
    evidence: list[list[PairScores]] = field(default_factory=list)
    unasked: deque[list[PairScores]] = field(default_factory=deque)  # the windows that wait for the generator

    def add_evidence(self, pairs: list[PairScores]) -> None:
        self.evidence.append(pairs)
        if any(pair.excerpts for pair in pairs):
            self.unasked.append(pairs)


Batch = list[tuple[Job, Item]]


@dataclass(slots=True)
class Pace:
    """How many words a model gets through in `seconds`. A GPU earns large batches, a CPU keeps short ones."""

    seconds: float
    words: int = MIN_BATCH_WORDS

    def observe(self, words: int, seconds: float) -> None:
        # A quick batch that was far from full is mostly overhead, and says nothing about a full one.
        if seconds > self.seconds or 2 * words >= self.words:
            fitting = words * self.seconds / max(seconds, 1e-6)
            damped = min(max(fitting, self.words / 2), self.words * 2)
            self.words = int(min(max(damped, MIN_BATCH_WORDS), MAX_BATCH_WORDS))


def take_in_turns(
    lines: Iterable[tuple[Job, deque[Item]]], words_of: Callable[[Item], int], max_words: int
) -> Batch[Item]:
    """An item from each job's line in turn, until the batch is full."""
    batch, words = [], 0
    waiting = deque(lines)
    while waiting and words < max_words:
        job, line = waiting.popleft()
        batch.append((job, item := line.popleft()))
        words += words_of(item)
        if line:
            waiting.append((job, line))
    return batch
