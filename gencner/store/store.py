"""Opening a store, and changing it one atomic commit at a time."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from gencner.errors import StoreError
from gencner.store import hub
from gencner.store.manifest import FOLDER_KINDS, TERMS, Folder, Manifest
from gencner.store.pretrained import rebased
from gencner.system import cache
from gencner.system.bundled import STARTER
from gencner.system.disk import sha256, sync_folder, write_atomically, writing_to
from gencner.system.holds import is_held
from gencner.system.work import WorkFolder, delete, discard

if TYPE_CHECKING:
    from filelock import BaseFileLock

MANIFEST = "manifest.json"
LOCK = ".lock"
MODEL_CARD = "README.md"
GIT_ATTRIBUTES = ".gitattributes"


class Pruned(NamedTuple):
    """`in_use` are the folders that a running `learn` or a vLLM server holds, and that were left."""

    freed_bytes: int
    in_use: list[Path]


@dataclass(frozen=True, slots=True)
class Store:
    """A store as it stood when it was opened. Each change returns the store that results."""

    root: Path
    manifest: Manifest
    staged: Mapping[str, Path] = field(default_factory=dict)
    """Where the folders are that a proposed version brings, by their paths in its manifest."""

    @classmethod
    def open(cls, root: str | Path | None = None) -> "Store":
        """A folder, or hf:OWNER/REPO[@REVISION] for a store on the Hub. Without either, the starter store."""
        if root and hub.is_address(root):
            fetched = hub.fetch(root)
            return cls(fetched.root, fetched.manifest)
        folder = STARTER if root is None else Path(root).expanduser()
        if not (folder / MANIFEST).is_file():
            raise StoreError(
                f"{folder} is not a store: it has no {MANIFEST}. Check the path, or start a store "
                "with `gencner init DIR` or `gencner learn TASK --train FILE --adapters DIR`."
            )
        return cls(folder, Manifest.read(folder / MANIFEST))

    @classmethod
    def open_or_create(cls, root: str | Path) -> "Store":
        hub.require_folder(root)
        folder = Path(root).expanduser()
        if not (folder / MANIFEST).exists():
            _require_empty(folder)
            with _locked(folder):
                if not (folder / MANIFEST).exists():
                    write_atomically(folder / MANIFEST, Manifest().to_bytes())
        return cls.open(folder)

    def terms_in(self, folder: Folder) -> dict[str, list[str]]:
        """By label."""
        return dict(json.loads((self.verified(folder) / TERMS).read_bytes()))

    def verified(self, folder: Folder) -> Path:
        """The folder's path, once its files are known to be the ones that were committed."""
        path = self.staged.get(folder.path, self.root / folder.path)
        for name, digest in folder.files.items():
            file = path / name
            if not file.is_file() or sha256(file) != digest:
                fault = "differs from the file that was committed" if file.exists() else "is missing"
                raise StoreError(
                    f"The store is damaged or incomplete: {file} {fault}. If it is being copied, let the "
                    "copy finish. Otherwise restore the file from a backup, or run `gencner rollback`."
                )
        return path

    def commit(self, manifest: Manifest, staged: Mapping[str, Path] | None = None) -> "Store":
        """Make `manifest` the next version, with copies of the folders that are `staged` for it."""
        return self._switch_to(manifest, parent=self.manifest.version, staged=staged)

    def forget(self, task_name: str) -> "Store":
        """What the other tasks say of its labels goes too, since its text may have shaped that."""
        gone = set(self.manifest.task(task_name).labels)
        remaining = tuple(task.apart_from(gone) for task in self.manifest.without(task_name))
        return self.commit(self.manifest.model_copy(update={"tasks": remaining}))

    def rollback(self) -> "Store":
        """Undo the last change that has not been undone yet. Version numbers only ever grow."""
        parent = self.manifest.parent
        if parent is None or not self._history(parent).is_file():
            raise StoreError(
                f"{self.root} keeps no earlier version to roll back to. "
                "To stop serving a task, run `gencner forget TASK`."
            )
        earlier = Manifest.read(self._history(parent))
        return self._switch_to(earlier, parent=earlier.parent)

    def prune(self) -> Pruned:
        """Delete earlier versions, what the cache made of them, and the work of runs that have stopped."""
        with _locked(self.root):
            self._require_unmoved()
            live = {self.root / folder.path for folder in self.manifest.folders}
            # History goes first, so that an interrupted prune leaves no version without its folders.
            found = [path for kind in ("history", *FOLDER_KINDS) for path in self.root.glob(f"{kind}/*")]
            in_use = [path for path in found if path not in live and is_held(path)]
            freed = 0
            for path in (path for path in found if path not in live and path not in in_use):
                cache.discard(prefix=f"{path.name}-")
                freed += delete(path)
            for work in list(self.root.glob("work/*")):
                claim = WorkFolder(work).claim() if work.is_dir() else nullcontext(True)
                with suppress(FileNotFoundError), claim as is_stopped:
                    if is_stopped:
                        freed += discard(work)
                    else:
                        in_use.append(work)
        return Pruned(freed, in_use)

    def copy_to(self, destination: str | Path) -> "Store":
        """A new store that holds this version alone."""
        hub.require_folder(destination)
        target = Path(destination).expanduser()
        manifest = rebased(self.manifest, self.root, target).model_copy(update={"parent": None})
        if not self._is_partly_copied_to(target):
            _require_empty(target)
        sources = [self.verified(folder) for folder in manifest.folders]
        with writing_to(target):
            for source, folder in zip(sources, manifest.folders, strict=True):
                _publish(source, folder, target)
            if (self.root / MODEL_CARD).is_file():
                write_atomically(target / MODEL_CARD, (self.root / MODEL_CARD).read_bytes())
            _guard_line_ends(target)
            write_atomically(target / MANIFEST, manifest.to_bytes())
        return Store.open(target)

    def _is_partly_copied_to(self, target: Path) -> bool:
        """Whether the folder holds nothing but files of this store, as an interrupted copy leaves it."""
        files = (file for file in target.rglob("[!.]*") if file.is_file())
        twins = ((file, self.root / file.relative_to(target)) for file in files)
        unfinished = target.is_dir() and not (target / MANIFEST).exists()
        return unfinished and all(twin.is_file() and sha256(twin) == sha256(file) for file, twin in twins)

    def _switch_to(
        self, manifest: Manifest, *, parent: int | None, staged: Mapping[str, Path] | None = None
    ) -> "Store":
        successor = manifest.model_copy(update={"version": self.manifest.version + 1, "parent": parent})
        with _locked(self.root):
            self._require_unmoved()
            for folder in successor.folders:
                if staged and folder.path in staged:
                    _publish(staged[folder.path], folder, self.root)
                elif folder not in self.manifest.folders:
                    self.verified(folder)  # under the lock, since a prune may have come in between
            _guard_line_ends(self.root)
            write_atomically(self._history(self.manifest.version), self.manifest.to_bytes())
            write_atomically(self.root / MANIFEST, successor.to_bytes())
        return Store(self.root, successor)

    def _require_unmoved(self) -> None:
        current = Manifest.read(self.root / MANIFEST)
        if current != self.manifest:
            raise StoreError(
                f"{self.root} moved from version {self.manifest.version} to {current.version} while this "
                "command ran, so nothing was changed. Run the same command again."
            )

    def _history(self, version: int) -> Path:
        return self.root / "history" / f"{version:06}.json"


def describe(source: Path, prefix: str) -> Folder:
    """Name a finished folder after its contents, as `prefix` and a hash."""
    files = {file.name: sha256(file) for file in sorted(source.glob("[!.]*"))}
    return Folder(path=prefix + hashlib.sha256(repr(files).encode()).hexdigest()[:12], files=files)


def work_lock(work: Path) -> "BaseFileLock":
    """Held by the run that owns a work folder. It never waits."""
    return _lock(work / LOCK, blocking=False)


def discard_work(work: Path) -> int:
    return discard(work)


def _lock(path: Path, *, blocking: bool = True) -> "BaseFileLock":
    from filelock import FileLock  # slow to import, and reading a store needs no lock

    return FileLock(path, blocking=blocking)


@contextmanager
def _locked(root: Path) -> Iterator[None]:
    with writing_to(root):
        root.mkdir(parents=True, exist_ok=True)
        with _lock(root / LOCK):
            yield


def _publish(source: Path, folder: Folder, root: Path) -> None:
    """No manifest names the folder until it is whole, so a half-written one is never read."""
    target = root / folder.path
    for name, digest in folder.files.items():
        if not ((target / name).is_file() and sha256(target / name) == digest):
            write_atomically(target / name, (source / name).read_bytes())
    sync_folder(target.parent)


def _guard_line_ends(root: Path) -> None:
    """Git would otherwise convert them on some systems, and the files would no longer match their digests."""
    if not (root / GIT_ATTRIBUTES).exists():
        write_atomically(root / GIT_ATTRIBUTES, b"* -text\n")


def _require_empty(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.glob("[!.]*"))):
        raise StoreError(
            f"{folder} already holds other files, so no new store was made there. Name a new or empty folder."
        )
