"""The commands that show and change a store without loading a model."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument

from gencner.cli.console import out
from gencner.cli.options import AsJson, ReadStore, WriteStore


def init(directory: Annotated[Path, Argument(metavar="DIR")], adapters: ReadStore = None) -> None:
    """Copy the starter store, to build on. With --adapters, copy that one."""
    from gencner.store.store import Store

    store = Store.open(adapters).copy_to(directory)
    out.print(
        f"Made a store in {store.root} with the labels: {', '.join(store.manifest.labels)}.", soft_wrap=True
    )


def tasks(adapters: ReadStore = None, as_json: AsJson = False) -> None:
    """List the tasks, with their F1 on held-out text."""
    from rich.table import Column, Table

    from gencner.entities import MODES
    from gencner.store.store import Store

    manifest = Store.open(adapters).manifest
    if as_json:
        print(json.dumps(manifest.summary(), indent=2))
        return
    figures = [Column(name, justify="right") for name in (*MODES, "95%", "asked")]
    table = Table(Column("task", overflow="fold"), Column("labels", overflow="fold"), *figures, box=None)
    for task in manifest.tasks:
        scores = [f"{task.measured.f1[mode]:.1f}" if mode in task.measured.f1 else "-" for mode in MODES]
        interval = "{:.0f} to {:.0f}".format(*task.measured.interval) if task.measured.interval else "-"
        asked = f"{task.calibration.band.share:.0%}"
        table.add_row(task.name, ", ".join(task.labels), *scores, interval, asked)
    out.print(f"Version {manifest.version}. F1 is on each task's held-out text, with its interval in fast.")
    out.print(table if manifest.tasks else "No tasks yet. Add one with `gencner learn`.")


def forget(task: Annotated[str, Argument(metavar="TASK")], adapters: WriteStore) -> None:
    """Stop serving a task. Rollback brings it back, until prune erases it."""
    from gencner.store.store import Store

    store = Store.open(adapters).forget(task)
    out.print(f"Forgot {task}. The store is at version {store.manifest.version}.")


def rollback(adapters: WriteStore) -> None:
    """Undo the last learn, add or forget."""
    from gencner.store.store import Store

    manifest = Store.open(adapters).rollback().manifest
    names = ", ".join(task.name for task in manifest.tasks) or "none"
    out.print(f"Rolled back, as version {manifest.version}. Tasks: {names}.", soft_wrap=True)


def prune(adapters: WriteStore) -> None:
    """Erase earlier versions, forgotten tasks and stopped runs. That ends rollback."""
    from gencner.store.store import Store

    freed_bytes, in_use = Store.open(adapters).prune()
    out.print(f"Freed {freed_bytes / 1e6:.1f} MB.")
    for folder in in_use:
        out.print(
            f"{folder} is in use by a running program, so it was left. Prune again later.", soft_wrap=True
        )
