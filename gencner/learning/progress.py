"""The notes and stages of a run, on standard error."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from rich.console import Console

from gencner.system.progress import OnStep, Pace, showing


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

    def stage(self, name: str) -> AbstractContextManager[OnStep]:
        return showing(Pace(), self._console, name=name)
