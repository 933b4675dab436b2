"""Telling other processes that a folder is in use, without writing to it. A hold ends with its process."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

if sys.platform != "win32":
    import fcntl


def hold(file: Path) -> BinaryIO:
    """The file's folder counts as held until the result is closed. Any number of processes may hold it."""
    opened = file.open("rb")
    if sys.platform != "win32":
        with suppress(OSError):  # not every file system has locks
            fcntl.flock(opened, fcntl.LOCK_SH)
    return opened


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
