"""Keeping up with the store and the engine, and knowing what is wrong with either."""

import asyncio
import time
from pathlib import Path
from typing import NoReturn

from gencner.errors import EngineError, GencnerError
from gencner.server.errors import log
from gencner.server.schemas import Part
from gencner.server.versions import Versions
from gencner.store.store import Store

POLL_SECONDS = 1.0
RETRY_STORE_SECONDS = 30.0


class Watcher:
    """It polls, since network and container file systems report no changes."""

    def __init__(self, root: Path, versions: Versions, *, remote_engine: bool) -> None:
        self.problems: dict[Part, str] = {}
        self._root, self._versions, self._remote_engine = root, versions, remote_engine
        self._refused: object = None  # the fingerprint of the store that last failed to load
        self._refused_until = 0.0

    async def run(self) -> NoReturn:
        """Raises only if there is nothing to serve from the start."""
        await self._start()
        while True:
            await asyncio.sleep(POLL_SECONDS)
            await self.check_engine()
            await self._check_store()
            await self._versions.free_replaced()

    async def check_engine(self) -> None:
        if not self._remote_engine:
            return
        try:
            await self._versions.check_engine()
        except EngineError as error:
            self._report("engine", str(error))
        else:
            if self.problems.pop("engine", None):
                log.info("The engine is back, with its adapters loaded.")
                self._refused = None

    async def _start(self) -> None:
        """A vLLM server may well come up after its clients, so wait for it."""
        while self._versions.current is None:
            try:
                await self._switch_to(await asyncio.to_thread(Store.open, self._root))
            except EngineError as error:
                if not self._remote_engine:
                    raise
                self._report("engine", str(error))
                await asyncio.sleep(2 * POLL_SECONDS)
            await self._versions.free_replaced()
        self.problems.clear()

    async def _check_store(self) -> None:
        assert self._versions.current
        serving = self._versions.current.manifest
        try:
            store = await asyncio.to_thread(Store.open, self._root)
            if store.manifest == serving:
                if self.problems.pop("store", None):
                    log.info("The store is sound again.")
                self._refused = None
            else:
                await self._try(store)
        except Exception as error:  # whatever is in the folder, the last good version goes on serving
            cause = str(error) if isinstance(error, GencnerError) else f"{type(error).__name__}: {error}."
            self._report("store", f"Still serving version {serving.version}. {cause}")

    async def _try(self, store: Store) -> None:
        """A load is costly, so one that failed is repeated only when a file changes, or after a while."""
        fingerprint = await asyncio.to_thread(_fingerprint, store)
        if fingerprint == self._refused and time.monotonic() < self._refused_until:
            return
        self._refused, self._refused_until = fingerprint, time.monotonic() + RETRY_STORE_SECONDS
        await self._switch_to(store)
        self._refused = None
        self.problems.pop("store", None)

    async def _switch_to(self, store: Store) -> None:
        await self._versions.switch_to(store)
        labels = ", ".join(store.manifest.labels) or "none"
        log.info("Serving version %d. Labels: %s.", store.manifest.version, labels)

    def _report(self, part: Part, problem: str) -> None:
        if self.problems.get(part) != problem:
            log.error("%s", problem)
        self.problems[part] = problem


def _fingerprint(store: Store) -> object:
    files = [store.root / folder.path / name for folder in store.manifest.folders for name in folder.files]
    stats = [file.stat() for file in files if file.exists()]
    return store.manifest, [(stat.st_size, stat.st_ctime_ns) for stat in stats]
