"""python -m eval.endurance.kills: kill `learn`, `add` and `prune` at random moments, and check the store.

A command spends a tiny part of its time on changing the store. So half of the kills fall within that part,
and the others anywhere. A store that is not whole, at the old version or the new, ends the run with status 1.
"""

import argparse
import os
import random
import shutil
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory

from eval.endurance.soak import GENCNER, gencner, learn_drugs
from gencner.errors import StoreError
from gencner.store.manifest import FOLDER_KINDS, Manifest
from gencner.store.store import Store

POLL_SECONDS = 0.0005


@dataclass(frozen=True, slots=True)
class Command:
    """It runs on a fresh copy of `start`, in `store`."""

    arguments: list[str]
    start: Path
    store: Path

    @property
    def line(self) -> list[str]:
        return [*self.arguments, "--adapters", str(self.store)]

    @contextmanager
    def running(self) -> Iterator[subprocess.Popen[bytes]]:
        """It is killed when the block ends."""
        shutil.rmtree(self.store, ignore_errors=True)
        shutil.copytree(self.start, self.store)
        silent = subprocess.DEVNULL
        with subprocess.Popen([*GENCNER, *self.line], stdout=silent, stderr=silent) as process:
            try:
                yield process
            finally:
                process.kill()

    def changes(self, process: subprocess.Popen[bytes]) -> Iterator[float]:
        """The times at which the store's files are seen to change, until the process ends."""
        seen = _entries(self.start)
        while process.poll() is None:
            if (now := _entries(self.store)) != seen:
                seen = now
                yield time.monotonic()
            time.sleep(POLL_SECONDS)


@dataclass(frozen=True, slots=True)
class Undisturbed:
    """A run that was left to finish."""

    seconds: float
    writing_seconds: float
    old: Manifest
    new: Manifest


def _entries(store: Path) -> set[tuple[str, str]]:
    """Without the work folder and the lock, which no reader of the store looks at."""
    kinds = ("history", *FOLDER_KINDS)
    walks = (step for kind in kinds for step in os.walk(store / kind))
    return {(os.path.relpath(at, store), name) for at, folders, files in walks for name in (*folders, *files)}


def undisturbed(command: Command) -> Undisturbed:
    with command.running() as process:
        started = time.monotonic()
        changes = list(command.changes(process))
        seconds = time.monotonic() - started
    if process.returncode or not changes:
        gencner(*command.line)  # which prints the error
        sys.exit(f"`gencner {' '.join(command.line)}` failed, or was not seen to change the store.")
    manifests = (Store.open(root).manifest for root in (command.start, command.store))
    # The manifest is replaced just after the last change that is watched.
    return Undisturbed(seconds, 1.5 * (changes[-1] - changes[0]) + POLL_SECONDS, *manifests)


def kill(command: Command, usual: Undisturbed, chance: random.Random) -> str | None:
    """Which version the store is left at. None if the command finished before the kill."""
    while_writing = chance.random() < 0.5
    with command.running() as process:
        if while_writing:
            next(command.changes(process), None)
        time.sleep(chance.uniform(0, usual.writing_seconds if while_writing else usual.seconds))
    if process.returncode > 0:
        sys.exit(f"`gencner {' '.join(command.line)}` failed before it was killed.")
    left = _whole_version(command.store)
    if left not in (usual.old, usual.new):
        raise StoreError(f"It is at version {left.version}, which equals neither the old one nor the new.")
    if while_writing and left == usual.old:
        gencner(*command.line)
        if _whole_version(command.store) != usual.new:
            raise StoreError("The same command, run again, gave another version than an undisturbed one.")
    version = "same" if usual.old == usual.new else "old" if left == usual.old else "new"
    moment = "while writing" if while_writing else "at any moment"
    return f"{version} version, killed {moment}" if process.returncode else None


def _whole_version(root: Path) -> Manifest:
    """The earlier versions must be whole too, for as long as a rollback could reach them."""
    store = Store.open(root)
    for manifest in (store.manifest, *map(Manifest.read, root.glob("history/[!.]*.json"))):
        for folder in manifest.folders:
            store.verified(folder)
    return store.manifest


def commands_in(folder: Path, origin: list[str]) -> list[Command]:
    plain, grown, forgotten, store = (folder / name for name in ("plain", "grown", "forgotten", "store"))
    learn = learn_drugs(folder)
    gencner("init", str(plain), *origin)
    gencner(*learn, "--adapters", str(shutil.copytree(plain, grown)))
    gencner("forget", "drugs", "--adapters", str(shutil.copytree(grown, forgotten)))
    add = ["add", f"{grown}:drugs"]
    return [Command(learn, plain, store), Command(add, plain, store), Command(["prune"], forgotten, store)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--adapters", help="the store to start from, which is not changed; or the starter")
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    chance, outcomes = random.Random(args.seed), Counter[str]()
    with TemporaryDirectory() as folder:
        commands = commands_in(Path(folder), ["--adapters", args.adapters] if args.adapters else [])
        turns = cycle([(command, undisturbed(command)) for command in commands])
        while outcomes.total() < args.kills:
            command, usual = next(turns)
            try:
                if outcome := kill(command, usual, chance):
                    outcomes[f"{command.arguments[0]}: {outcome}"] += 1
            except StoreError as error:
                sys.exit(f"A kill of `{command.arguments[0]}` broke the store. {error}")
    for outcome, count in sorted(outcomes.items()):
        print(f"{count:4}  {outcome}")
    print(f"The store was whole after each of {args.kills} kills.")


if __name__ == "__main__":
    main()
