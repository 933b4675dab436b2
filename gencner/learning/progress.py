"""Showing how far learning has come: a bar on a terminal, and a line now and then in a log."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, TextColumn
from rich.progress import Progress as Bars

from gencner.training import OnStep

LOG_SECONDS = 20.0


class Progress:
    def __init__(self, *, shown: bool) -> None:
        self._console = Console(stderr=True, quiet=not shown, markup=False, highlight=False, soft_wrap=True)

    def note(self, message: str) -> None:
        self._console.print(message)

    @contextmanager
    def hidden(self) -> Iterator[None]:
        was_quiet, self._console.quiet = self._console.quiet, True
        try:
            yield
        finally:
            self._console.quiet = was_quiet

    @contextmanager
    def stage(self, name: str) -> Iterator[OnStep]:
        columns = (
            TextColumn(name, markup=False),
            BarColumn(),
            MofNCompleteColumn(),
            TextColumn("{task.description}"),
        )
        with Bars(*columns, console=self._console, disable=not self._console.is_terminal) as bars:
            bar = bars.add_task("", total=None)
            first: tuple[float, int] | None = None
            logged_at = -LOG_SECONDS

            def on_step(done: int, total: int, loss: float | None) -> None:
                nonlocal first, logged_at
                now = time.monotonic()
                first = first or (now, done)
                parts = [] if loss is None else [f"loss {loss:.3f}"]
                if done > first[1]:
                    left = (now - first[0]) / (done - first[1]) * (total - done)
                    parts.append(f"{timedelta(seconds=round(left))} left")
                bars.update(bar, completed=done, total=total, description=", ".join(parts))
                if not self._console.is_terminal and (done == total or now - logged_at >= LOG_SECONDS):
                    self.note(", ".join([f"{name}: {done}/{total}", *parts]))
                    logged_at = now

            yield on_step
