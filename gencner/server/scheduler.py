"""Sharing the models between requests.

The filter and the generator take turns, each on a batch from all the requests. A request that the
filter is sure of leaves without waiting for the generator, and the unsure ones gather into batches
that are worth the generator's while.
"""

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager, suppress
from typing import NoReturn

from gencner.errors import EngineError
from gencner.extraction.cascade import PairScores
from gencner.extraction.pipeline import Options, Pipeline
from gencner.server.batching import Job, Pace, take_in_turns
from gencner.server.errors import Refusal, engine_down, log, unexpected
from gencner.server.metrics import Metrics
from gencner.server.versions import ModelThread
from gencner.text.windows import Window

FILTER_BATCH_SECONDS = 0.5
GENERATOR_BATCH_SECONDS = 2.0
LINGER_SECONDS = 0.005


class Scheduler:
    """`engine_is_down` is asked when a batch has failed on the engine, to tell an outage from a refusal."""

    def __init__(
        self, models: ModelThread, metrics: Metrics, engine_is_down: Callable[[], Awaitable[bool]]
    ) -> None:
        self._models, self._metrics, self._engine_is_down = models, metrics, engine_is_down
        self._jobs: dict[Job, None] = {}  # in order of waiting; a job that has had a turn goes to the back
        self._arrival = asyncio.Event()
        self._filter_pace, self._generator_pace = Pace(FILTER_BATCH_SECONDS), Pace(GENERATOR_BATCH_SECONDS)

    async def gather(
        self, pipeline: Pipeline, windows: Iterable[Window], options: Options
    ) -> list[list[PairScores]]:
        """As `Pipeline.gather`. If the caller is cancelled, the windows that are left are dropped."""
        job = Job(pipeline, options, deque(windows), asyncio.get_running_loop().create_future())
        if job.unread:
            self._jobs[job] = None
            self._arrival.set()
            try:
                if refusal := await job.done:
                    raise refusal
            finally:
                self._jobs.pop(job, None)
        return job.evidence

    async def run(self) -> NoReturn:
        while True:
            if not self._jobs:
                await self._next_arrival()
            await self._filter_turn()
            await self._ask()

    async def _filter_turn(self) -> None:
        """Batch after batch, until nothing more comes in or the generator has waited long enough."""
        deadline = time.monotonic() + FILTER_BATCH_SECONDS / 2
        while time.monotonic() < deadline:
            if not any(job.unread for job in self._jobs):
                with suppress(TimeoutError):  # a client that was just answered is about to be back
                    await asyncio.wait_for(self._next_arrival(), LINGER_SECONDS)
            if not (jobs := _on_one_version(job for job in self._jobs if job.unread)):
                return
            await self._screen(jobs)

    async def _screen(self, jobs: list[Job]) -> None:
        batch = take_in_turns(((job, job.unread) for job in jobs), _words_of, self._filter_pace.words)
        filtered = [len(window.words) for job, window in batch if job.options.mode != "generate"]
        async with self._turn_of(job for job, _ in batch):
            started = time.monotonic()
            screened = await self._models.run(
                jobs[0].pipeline.screen, [(window, job.options) for job, window in batch]
            )
            if filtered:
                self._filter_pace.observe(sum(filtered), time.monotonic() - started)
                self._metrics.batch_sentences.labels("filter").observe(len(filtered))
            for (job, _), pairs in zip(batch, screened, strict=True):
                job.add_evidence(pairs)

    async def _ask(self) -> None:
        if not (jobs := _on_one_version(job for job in self._jobs if job.unasked)):
            return
        batch = take_in_turns(((job, job.unasked) for job in jobs), _words_asked, self._generator_pace.words)
        async with self._turn_of(job for job, _ in batch):
            started = time.monotonic()
            await self._models.run(jobs[0].pipeline.ask, [pair for _, pairs in batch for pair in pairs])
            self._generator_pace.observe(
                sum(_words_asked(pairs) for _, pairs in batch), time.monotonic() - started
            )
            self._metrics.batch_sentences.labels("generator").observe(len(batch))

    @asynccontextmanager
    async def _turn_of(self, jobs: Iterable[Job]) -> AsyncIterator[None]:
        """Afterwards each job is finished, has failed with the batch, or is at the back of the line."""
        served = list(dict.fromkeys(jobs))
        try:
            yield
        except EngineError as error:
            self._finish(served, engine_down())
            if await self._engine_is_down():
                self._finish([job for job in self._jobs if job.options.mode != "fast"], engine_down())
            else:
                log.error("%s", error)
        except Exception as error:
            self._finish(served, unexpected(error))
        self._finish([job for job in served if not (job.unread or job.unasked)])
        for job in served:
            if job in self._jobs:
                self._jobs[job] = self._jobs.pop(job)

    def _finish(self, jobs: Iterable[Job], refusal: Refusal | None = None) -> None:
        for job in jobs:
            self._jobs.pop(job, None)
            if not job.done.done():
                job.done.set_result(refusal)

    async def _next_arrival(self) -> None:
        self._arrival.clear()
        await self._arrival.wait()


def _words_of(window: Window) -> int:
    return len(window.words)


def _words_asked(pairs: list[PairScores]) -> int:
    return sum(end - first for pair in pairs for (first, end), _ in pair.excerpts)


def _on_one_version(jobs: Iterable[Job]) -> list[Job]:
    """A batch runs on one version's models: that of the job which has waited longest."""
    waiting = list(jobs)
    return [job for job in waiting if job.pipeline is waiting[0].pipeline]
