"""Telling other processes that a folder is in use, without writing to it. A hold ends with its process."""

import sys
import weakref
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

if sys.platform != "win32":
    import fcntl


class Holds:
    """Folders that count as held while this object lives. Any number of processes may hold the same one."""

    def __init__(self) -> None:
        self._files: dict[Path, BinaryIO] = {}
        weakref.finalize(self, _close_all, self._files)

    def add(self, folder: Path) -> None:
        if sys.platform != "win32" and folder not in self._files:
            with suppress(OSError, StopIteration):  # it may be gone, and not every file system has locks
                self._files[folder] = next(folder.glob("*.safetensors")).open("rb")
                fcntl.flock(self._files[folder], fcntl.LOCK_SH)

    def discard(self, folder: Path) -> None:
        if file := self._files.pop(folder, None):
            file.close()

    def clear(self) -> None:
        _close_all(self._files)


def _close_all(files: dict[Path, BinaryIO]) -> None:
    while files:
        files.popitem()[1].close()


def is_held(folder: Path) -> bool:
    if sys.platform != "win32":
        for file in folder.glob("*"):
            # NFS grants this lock only on a file that is open for writing.
            with suppress(OSError), file.open("r+b") as opened:
                try:
                    fcntl.flock(opened, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    return True
    return False
