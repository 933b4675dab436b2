"""The time and memory of a whole command, in a process of its own."""

import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import psutil

from gencner import GencnerError

GENCNER = (sys.executable, "-u", "-m", "gencner")


class Usage(NamedTuple):
    """Loading a model takes more memory than running it, and would hide growth: `working` leaves it out."""

    seconds: float
    peak: int
    working: int


def watched(*command: str | Path) -> Usage:
    """A child's own record of its peak starts from this process's, so it is watched from outside."""
    with TemporaryDirectory() as folder:
        results, messages = Path(folder, "results"), Path(folder, "messages")
        started, peak, working = time.perf_counter(), 0, 0
        with results.open("w") as stdout, messages.open("w") as stderr:
            process = psutil.Popen(command, stdout=stdout, stderr=stderr)
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                held = process.memory_info().rss
                peak = max(peak, held)
                working = max(working, held) if results.stat().st_size else held
            time.sleep(0.02)
        if process.returncode:
            raise GencnerError(f"A timed command failed, and said:\n{messages.read_text()}")
        return Usage(time.perf_counter() - started, peak, working)
