"""The folder in which a task's models are made, and where a stopped run finds them again."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from filelock import Timeout

from gencner.errors import StoreError
from gencner.store.manifest import Folder, Manifest, Models, Task
from gencner.store.store import Store, describe, discard_work, work_lock
from gencner.system.disk import writing_to
from gencner.system.progress import Progress
from gencner.training import Run


@dataclass(frozen=True, slots=True)
class WorkDir:
    """Each folder is named after all that shaped it, so work is reused exactly when it would be repeated."""

    store_root: Path
    folder: Path
    seed: int
    progress: Progress
    staged: dict[str, Path] = field(default_factory=dict)
    """Where the folders are that the task will bring to the store, by their paths there."""

    @classmethod
    @contextmanager
    def open(
        cls, store_root: Path, task: str, shapers: object, seed: int, progress: Progress
    ) -> Iterator["WorkDir"]:
        """It is deleted if the block ends without an error, and kept otherwise."""
        folder = store_root / "work" / f"{task}-{_key((shapers, seed))}"
        with ExitStack() as stack:
            with writing_to(store_root):
                try:
                    stack.enter_context(work_lock(folder))
                except Timeout:
                    raise StoreError(
                        f"Another process is learning {task} from the same data. Let it finish."
                    ) from None
            yield cls(store_root, folder, seed, progress)
            with suppress(FileNotFoundError):  # a prune may be deleting it too
                discard_work(folder)

    def made(self, what: str, shapers: object, make: Callable[[Path, Run], None]) -> Path:
        """The folder that `make` fills, with a run that resumes from its last checkpoint."""
        folder = self.folder / _key((what, shapers))
        draft, checkpoint = folder.with_suffix(".draft"), folder.with_suffix(".checkpoint")
        if folder.exists():
            self.progress.note(f"Resuming: {what} is already trained.")
            return folder
        if checkpoint.exists():
            self.progress.note(f"Resuming {what} from its last checkpoint.")
        with self.progress.stage(f"Training {what}") as on_step, writing_to(self.store_root):
            make(draft, Run(self.seed, checkpoint, on_step))
            draft.rename(folder)
        checkpoint.unlink(missing_ok=True)
        return folder

    def stage(self, source: Path, prefix: str) -> Folder:
        folder = describe(source, prefix)
        self.staged[folder.path] = source
        return folder

    def store(self, task: Task | None = None, models: Models | None = None) -> Store:
        """One that can read the staged folders, and holds no task but this."""
        return Store(self.store_root, Manifest(models=models, tasks=(task,) if task else ()), self.staged)


def _key(shapers: object) -> str:
    return hashlib.sha256(ascii(shapers).encode()).hexdigest()[:12]
