"""Showing how far some work has come: a bar on a terminal, and a line now and then in a log."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from datetime import timedelta
from math import inf

from rich import progress
from rich.console import Console

from gencner.system.terminal import PlainConsole

LOG_SECONDS = 20.0

OnStep = Callable[[int, int | None, float | None], None]
"""Takes the count that is done, the total if it is known, and the loss if there is one."""


@dataclass(slots=True)
class Pace:
    """The clock starts at the first step's end, so that loading the models does not spoil the estimate."""

    unit: str = ""
    _first: tuple[float, int] | None = None

    def status(self, done: int, total: int | None, loss: float | None, now: float) -> str:
        since, done_then = self._first = self._first or (now, done)
        of_total = "" if total is None else f" of {total:,}"
        parts = [f"{done:,}{of_total} {self.unit}" if self.unit else f"{done}/{total or '?'}"]
        if loss is not None:
            parts.append(f"loss {loss:.3f}")
        if now > since and done > done_then:
            rate = (done - done_then) / (now - since)
            parts.append(f"{rate:,.1f} a second")
            if total is not None:
                parts.append(f"{timedelta(seconds=round((total - done) / rate))} left")
        return ", ".join(parts)


@contextmanager
def showing(
    pace: Pace, console: Console, *, name: str = "", done: int = 0, total: int | None = None, bar: bool = True
) -> Iterator[OnStep]:
    """Work with a `name` is one stage of several, so its bar stays and a log has its first and last step."""
    columns = progress.TextColumn("{task.fields[name]}", markup=False), progress.BarColumn()
    with progress.Progress(
        *columns,
        progress.TextColumn("{task.description}", markup=False),
        console=console,
        transient=not name,
        redirect_stdout=False,
        disable=not (bar and console.is_terminal),
    ) as bars:
        task = bars.add_task("starting", total=total, completed=done, name=name)
        logged_at = -inf if name else time.monotonic()

        def on_step(done: int, total: int | None, loss: float | None) -> None:
            nonlocal logged_at
            now = time.monotonic()
            status = pace.status(done, total, loss, now)
            bars.update(task, completed=done, total=total, description=status)
            if not console.is_terminal and ((name and done == total) or now - logged_at >= LOG_SECONDS):
                console.print(f"{name}: {status}" if name else status)
                logged_at = now

        yield on_step


class Progress:
    """The notes and stages of a run, on standard error."""

    def __init__(self, *, shown: bool) -> None:
        self._console = PlainConsole(stderr=True, quiet=not shown, soft_wrap=True)

    def note(self, message: str) -> None:
        self._console.print(message)

    @contextmanager
    def hidden(self) -> Iterator[None]:
        was_quiet, self._console.quiet = self._console.quiet, True
        try:
            yield
        finally:
            self._console.quiet = was_quiet

    def stage(self, name: str) -> AbstractContextManager[OnStep]:
        return showing(Pace(), self._console, name=name)
