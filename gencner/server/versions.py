"""The versions of the store that are in service: loading the next one, and freeing those it replaces."""

import asyncio
import gc
from dataclasses import dataclass

from gencner.entities import MODES, Mode, Precision
from gencner.extraction.models import LoadedModels
from gencner.extraction.options import Options
from gencner.extraction.pipeline import Pipeline
from gencner.server.threads import Worker
from gencner.store.manifest import Manifest
from gencner.store.store import Store
from gencner.system.memory import return_freed_memory

_WARM_UP_TEXT = "Ada Lovelace left London."


@dataclass(eq=False, slots=True)
class Version:
    """A store with no tasks has no pipeline. `requests` counts those that this version is serving."""

    manifest: Manifest
    pipeline: Pipeline | None
    requests: int = 0


class Versions:
    """New requests get `current`. A replaced version stays loaded until its last request is answered.

    One coroutine at a time may switch or free.
    """

    def __init__(self, engine: str, precision: Precision, defaults: Options, models: Worker) -> None:
        self.current: Version | None = None
        self.modes: tuple[Mode, ...] = ("fast",) if defaults.mode == "fast" else MODES
        self._needs_generator = defaults.may_ask  # or else a request for `generate` is the first to load it
        self._engine, self._precision, self._models = engine, precision, models
        self._loaded: dict[Version, LoadedModels] = {}  # oldest first
        self._has_garbage = False

    async def switch_to(self, store: Store) -> None:
        """If this raises, nothing has changed, and `free_replaced` frees what was read of `store`."""
        if not store.manifest.tasks:
            self.current = Version(store.manifest, None)
            return
        newest = next(reversed(self._loaded.values()), None)
        models = newest.for_version(store) if newest else LoadedModels(store, self._engine, self._precision)
        pipeline = Pipeline(models)
        try:
            await asyncio.to_thread(self._read, models)
            await self._models.run(self._warm, pipeline)
        except Exception:
            self._has_garbage = True
            await self._models.run(models.release, *self._loaded.values())
            raise
        self.current = Version(store.manifest, pipeline)
        self._loaded[self.current] = models

    async def free_replaced(self) -> None:
        """The newest with tasks stays even under an empty store, so that its engine need not start again."""
        replaced = [version for version in list(self._loaded)[:-1] if not version.requests]
        for version in replaced:
            await self._models.run(self._loaded.pop(version).release, *self._loaded.values())
            version.pipeline = None
        if replaced or self._has_garbage:
            self._has_garbage = False
            _give_memory_back()

    async def check_engine(self) -> None:
        """Raises EngineError while a vLLM server is away, and gives one that has restarted its adapters.

        Only for an engine at a URL. That one takes calls from any thread, so no batch waits for this.
        """
        if self.current in self._loaded and self._needs_generator:
            models = self._loaded[self.current]
            if models.adapters:
                await asyncio.to_thread(models.generator.engine.load, models.adapters.values())

    def _read(self, models: LoadedModels) -> None:
        """The slow part of a switch. It needs no engine, so it runs beside the version that is serving."""
        models.hold_unread()
        for folder in models.store.manifest.folders:
            models.store.verified(folder)
        if self._needs_generator:
            _ = models.adapters
        _ = models.filter, models.rules

    def _warm(self, pipeline: Pipeline) -> None:
        """Every model and adapter answers once before a client depends on it."""
        options = [Options("fast"), Options("generate")] if self._needs_generator else [Options("fast")]
        pipeline.gather([(window, own) for own in options for window in pipeline.split(_WARM_UP_TEXT, own)])


def _give_memory_back() -> None:
    gc.collect()  # torch modules hold cycles, and a server in a steady state seldom collects them
    return_freed_memory()
