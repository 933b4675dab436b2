"""Files that are derived from a store and kept outside it. The cache can be deleted at any time."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from gencner.system.disk import sha256

KEPT_ENTRIES = 16
_DIGESTS = "digests"


@contextmanager
def derived(key: str, make: Callable[[Path], None]) -> Iterator[Path]:
    """The folder that `make` filled for `key`, to be read within the block.

    Processes that want the same key take turns, so one makes it. Where the cache cannot be written,
    the folder is made anew each time.
    """
    with ExitStack() as stack:
        root = _root()
        try:
            root.mkdir(parents=True, exist_ok=True)
            stack.enter_context(_lock(root / key))
            os.utime(root)
        except OSError:
            root = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        entry = root / key
        if not _is_whole(entry):
            _fill(entry, make)
        entry.touch()
        _evict(root)
        yield entry


def discard(prefix: str) -> None:
    """Delete the entries whose keys start so, once no process is reading them."""
    for entry in filter(Path.is_dir, _root().glob(f"{prefix}*")):
        with _lock(entry):
            shutil.rmtree(entry, ignore_errors=True)
    for lock in _root().glob(f"{prefix}*.lock"):
        lock.unlink(missing_ok=True)


def _root() -> Path:
    return Path(os.environ.get("GENCNER_CACHE") or user_cache_path("gencner")) / "derived"


def _lock(entry: Path, *, blocking: bool = True) -> FileLock:
    return FileLock(entry.with_name(f"{entry.name}.lock"), blocking=blocking)


def _evict(root: Path) -> None:
    """Delete the entries that were used longest ago, but none that a process is making or reading."""
    used_at = {}
    for entry in filter(Path.is_dir, root.iterdir()):
        with suppress(FileNotFoundError):  # another process has just evicted it
            used_at[entry] = entry.stat().st_mtime_ns
    for stale in sorted(used_at, key=used_at.__getitem__)[:-KEPT_ENTRIES]:
        with suppress(OSError), _lock(stale, blocking=False):
            shutil.rmtree(stale)


def _fill(entry: Path, make: Callable[[Path], None]) -> None:
    shutil.rmtree(entry, ignore_errors=True)
    entry.mkdir()
    try:
        make(entry)
        (entry / _DIGESTS).write_bytes(_digests(entry))
    except BaseException:
        shutil.rmtree(entry, ignore_errors=True)
        raise


def _is_whole(entry: Path) -> bool:
    return (entry / _DIGESTS).exists() and (entry / _DIGESTS).read_bytes() == _digests(entry)


def _digests(entry: Path) -> bytes:
    return "".join(sha256(file) for file in sorted(entry.iterdir()) if file.name != _DIGESTS).encode()
