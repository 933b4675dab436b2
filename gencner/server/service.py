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
from gencner.server.threads import Outcome, Worker
from gencner.server.versions import Version, Versions
from gencner.server.watcher import Watcher

NO_TASKS = "the store has no tasks, so nothing was looked for"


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
        self._small_texts, self._large_texts = Worker("small-texts"), Worker("large-texts")
        self._versions = Versions(settings.engine, settings.precision, settings.mode, self._models)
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
            for worker in (self._models, self._small_texts, self._large_texts):
                worker.close()

    async def extract(self, texts: Sequence[str], options: Options) -> tuple[int, list[Result]]:
        """The version that served the texts, and their results. Cancelling it stops the work."""
        version = self.version
        self._check(options, version)
        if version.pipeline is None:
            return version.manifest.version, [Result(text, warnings=[NO_TASKS]) for text in texts]
        chars = sum(map(len, texts))
        small = chars <= SMALL_REQUEST_CHARS
        with self._place_in_queue(version, chars):
            splits = [partial(version.pipeline.split, text, options) for text in texts]
            by_text = await self._for_each(splits, small=small)
            windows = [window for own in by_text for window in own]
            gathered = iter(await self._scheduler.gather(version.pipeline, windows, options, small=small))
            evidence = [[pair for pairs in islice(gathered, len(own)) for pair in pairs] for own in by_text]
            conclude = partial(self._conclude, version.pipeline, options)
            steps = [partial(conclude, text, own) for text, own in zip(texts, evidence, strict=True)]
            results = await self._for_each(steps, small=small)
        return version.manifest.version, results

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

    async def _for_each(self, steps: Sequence[Callable[[], Outcome]], *, small: bool) -> list[Outcome]:
        """A large request goes a text at a time, so its work ends with the text at which its client left."""
        if small:
            return await self._small_texts.run(lambda: [step() for step in steps])
        return [await self._large_texts.run(step) for step in steps]

    def _conclude(
        self, pipeline: Pipeline, options: Options, text: str, evidence: list[PairScores]
    ) -> Result:
        result = pipeline.conclude(text, evidence, options)
        self.metrics.pairs.labels(options.mode).inc(len(evidence))
        self.metrics.asked_pairs.labels(options.mode).inc(sum(bool(pair.answers) for pair in evidence))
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
