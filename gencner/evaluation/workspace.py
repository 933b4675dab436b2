"""The bulky side of an evaluation: trained models, each made once and named after all that shaped it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter

from filelock import FileLock, Timeout

from gencner.evaluation.results import Training, this_machine
from gencner.evaluation.version import code_version
from gencner.system.disk import write_atomically

RECORD = "training.json"

Build = Callable[[Path], Training]
"""Fills a folder, which may hold what a stopped attempt left."""


@dataclass(frozen=True, slots=True)
class Workspace:
    root: Path

    @classmethod
    def create(cls, root: Path, code: str | None = None) -> "Workspace":
        """Each version of the code has a folder of its own, so that none takes another's models."""
        if not root.exists():
            root.mkdir(parents=True, exist_ok=True)
            (root / ".gitignore").write_text("*\n")
        own = root / f"code-{code or code_version()}"
        own.mkdir(exist_ok=True)
        return cls(own)

    @contextmanager
    def claim(self, name: str, *, wait: bool) -> Iterator[bool]:
        """Whether this process holds `name` during the block."""
        lock = FileLock(self.root / f"{name}.lock", blocking=wait)
        try:
            lock.acquire()
        except Timeout:
            yield False
        else:
            try:
                yield True
            finally:
                lock.release()

    def ensure(self, name: str, build: Build, *, wait: bool = True) -> bool:
        """Build the folder unless it is there. False if another process is at it, and `wait` is off."""
        folder = self.root / name
        with self.claim(name, wait=wait) as is_mine:
            if is_mine and not self.has(name):
                folder.mkdir(exist_ok=True)
                began = perf_counter()
                training = build(folder)
                training.seconds = round(training.seconds + perf_counter() - began, 1)
                training.machine = this_machine()
                write_atomically(folder / RECORD, training.model_dump_json().encode())
        return is_mine

    def has(self, name: str) -> bool:
        return (self.root / name / RECORD).exists()

    def training(self, name: str) -> Training:
        return Training.model_validate_json((self.root / name / RECORD).read_bytes())
