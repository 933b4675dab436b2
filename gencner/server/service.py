"""The service without its HTTP: admitting a request, seeing it through on one version, and health."""

import asyncio
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from http import HTTPStatus
from itertools import islice
from pathlib import Path
from typing import get_args

from gencner.entities import Mode, Precision, Result
from gencner.extraction.cascade import PairScores
from gencner.extraction.options import Options, Selection
from gencner.extraction.pipeline import Pipeline
from gencner.server.errors import Refusal, engine_down
from gencner.server.limits import SMALL_REQUEST_CHARS, Limits
from gencner.server.metrics import Metrics
from gencner.server.scheduler import Scheduler
from gencner.server.schemas import Health, Part, Status
from gencner.server.slices import Slices
from gencner.server.threads import Outcome, Worker
from gencner.server.versions import Version, Versions
from gencner.server.watcher import Watcher

NO_TASKS = "the store has no tasks, so nothing was looked for"

Answer = Callable[[int, list[Result]], Outcome]
"""Makes a response from the version that served the texts and their results. It runs off the event loop."""


@dataclass(frozen=True, slots=True)
class Settings:
    store: Path
    mode: Mode = "cascade"
    engine: str = "auto"
    budget: float | None = None
    limits: Limits = Limits()  # noqa: RUF009 (it is frozen)
    api_key: str | None = None
    precision: Precision = "auto"


class Service:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.metrics = Metrics()
        self.draining = False
        # An engine takes one caller at a time, and vLLM binds itself to the thread that starts it.
        self._models = Worker("models")
        self._small_texts, self._large_texts = Worker("small-texts"), Slices(self._models)
        defaults = Options(settings.mode, budget=settings.budget)
        self._versions = Versions(settings.engine, settings.precision, defaults, self._models)
        self._watcher = Watcher(settings.store, self._versions, remote_engine="://" in settings.engine)
        self._scheduler = Scheduler(self._models, self.metrics, self._engine_is_down)
        self._queued_requests = self._queued_chars = 0
        self._connect_gauges()

    @property
    def modes(self) -> tuple[Mode, ...]:
        return self._versions.modes

    @property
    def version(self) -> Version:
        if self._versions.current is None:
            raise Refusal(HTTPStatus.SERVICE_UNAVAILABLE, "The models are still loading. Try again shortly.")
        return self._versions.current

    async def run(self) -> None:
        """Load the store and serve it, until cancelled. Raises if the first load fails."""
        tasks = [asyncio.create_task(self._watcher.run()), asyncio.create_task(self._scheduler.run())]
        try:
            await asyncio.gather(*tasks)
        finally:
            for task in tasks:
                task.cancel()
            for worker in (self._models, self._small_texts):
                worker.close()

    async def extract(self, texts: Sequence[str], options: Options, answer: Answer[Outcome]) -> Outcome:
        """Cancelling it stops the work."""
        version = self.version
        self._check(options, version)
        number, pipeline = version.manifest.version, version.pipeline
        if pipeline is None:
            return answer(number, [Result(text, warnings=[NO_TASKS]) for text in texts])
        chars = sum(map(len, texts))
        small = chars <= SMALL_REQUEST_CHARS
        text_work = self._small_texts if small else self._large_texts
        with self._place_in_queue(version, chars):
            by_text = await text_work.run(lambda: [pipeline.split(text, options) for text in texts])
            windows = [window for own in by_text for window in own]
            gathered = iter(await self._scheduler.gather(pipeline, windows, options, small=small))
            evidence = ([pair for pairs in islice(gathered, len(own)) for pair in pairs] for own in by_text)
            results = map(partial(self._conclude, pipeline, options), texts, evidence)
            return await text_work.run(lambda: answer(number, list(results)))

    def health(self) -> Health:
        current, problems = self._versions.current, self._watcher.problems
        status: Status
        if self.draining:
            status = "draining"
        elif current is None:
            status = "starting"
        elif "engine" in problems:
            status = "unavailable"
        else:
            status = "degraded" if problems else "ok"
        version = current.manifest.version if current else None
        return Health(status=status, version=version, problems=dict(problems))

    def _check(self, options: Options, version: Version) -> None:
        if options.mode not in self.modes:
            raise Refusal(
                HTTPStatus.UNPROCESSABLE_ENTITY,
                f"This server was started with --mode fast and has no generator, so it cannot run "
                f'{options.mode}. Leave "mode" out, or start the server without that option.',
            )
        Selection.of(version.manifest, options)
        if options.mode != "fast" and "engine" in self._watcher.problems:
            raise engine_down()

    @contextmanager
    def _place_in_queue(self, version: Version, chars: int) -> Iterator[None]:
        if not self.settings.limits.has_room(chars, self._queued_requests, self._queued_chars):
            raise Refusal(HTTPStatus.TOO_MANY_REQUESTS, "The queue is full. Try again shortly.")
        self._queued_requests += 1
        self._queued_chars += chars
        version.requests += 1
        try:
            yield
        finally:
            self._queued_requests -= 1
            self._queued_chars -= chars
            version.requests -= 1

    def _conclude(
        self, pipeline: Pipeline, options: Options, text: str, evidence: list[PairScores]
    ) -> Result:
        result = pipeline.conclude(text, evidence, options)
        self.metrics.pairs.labels(options.mode).inc(len(evidence))
        self.metrics.asked_pairs.labels(options.mode).inc(sum(bool(pair.excerpts) for pair in evidence))
        own = pipeline.select(options).own
        for label, count in Counter(entity.label for entity in result.entities).items():
            counter = self.metrics.entities.labels(label) if label in own else self.metrics.entities_by_name
            counter.inc(count)
        return result

    async def _engine_is_down(self) -> bool:
        if "engine" not in self._watcher.problems:
            await self._watcher.check_engine()
        return "engine" in self._watcher.problems

    def _connect_gauges(self) -> None:
        self.metrics.queue_requests.set_function(lambda: self._queued_requests)
        self.metrics.queue_characters.set_function(lambda: self._queued_chars)
        self.metrics.store_version.set_function(lambda: self.health().version or 0)
        for part in get_args(Part):
            self.metrics.problem.labels(part).set_function(partial(self._watcher.problems.__contains__, part))
