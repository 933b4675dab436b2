"""Adding a task that needs no learning: a ready-made one, or one from another store."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

from gencner.errors import GencnerError, InputError, StoreError
from gencner.extraction.models import LoadedModels
from gencner.extraction.options import Options
from gencner.extraction.pipeline import Pipeline
from gencner.learning.add_task import add_task
from gencner.learning.export import alone
from gencner.learning.gates import MAX_TAKEN, Gates
from gencner.learning.general import admits_generator, staged_general_adapter, with_general_adapter
from gencner.learning.ready_made import READY_MADE
from gencner.learning.report import Report
from gencner.learning.steps import ModelOptions, Plan, carry_out
from gencner.learning.task_data import TaskData
from gencner.store import hub
from gencner.store.foreign import require_trustworthy
from gencner.store.manifest import TASK_NAME, Manifest, Models, Task
from gencner.store.pretrained import rebased
from gencner.store.store import MANIFEST, Store

_TRIAL_TEXT = "Ada Marsh of Calder Labs flew to Oslo on 3 May."


@dataclass(frozen=True, slots=True)
class Added:
    """`source` adds the same task again. For the Hub, it names the commit."""

    source: str
    report: Report


class _Gates(Gates):
    """Nothing is trained, so the remedies of `learn` do not apply."""

    def misses(self, report: Report) -> list[str]:
        miss = (
            f"It takes over {self.max_taken:g}% of an earlier label without being a special case of it. "
            "Add it to another store, or give --max-taken 100 to go live all the same."
        )
        return [miss] if super().misses(report) else []


def add(
    source: str | Path, *, adapters: str | Path, replace: bool = False, max_taken: float = MAX_TAKEN
) -> Added:
    """Add a task to the store in `adapters`, as `gencner add` does.

    `source` is a ready-made task's name, "DIR:TASK" or "hf:OWNER/REPO[@REVISION]:TASK". Where a store has
    one task, ":TASK" may be left out.
    Raises a GencnerError, and leaves the live store as it was, if the task cannot go live.
    """
    if not 0 <= max_taken <= 100:
        raise InputError(f"--max-taken must be from 0 to 100, and is {max_taken}.")
    hub.require_folder(adapters)
    gates = _Gates(min_f1=0, max_taken=max_taken)
    if isinstance(source, str) and (ready := READY_MADE.get(source)):
        plan = Plan(TaskData(source, (), ()), ready.names, recognisers=ready.recognisers, replacing=replace)
        store = _with_room(adapters, source, plan.labels, replace)
        return Added(source, carry_out(plan, store, ModelOptions(), gates, progress=False))
    origin, address = _open(str(source))
    [task] = origin.manifest.tasks
    staged = {folder.path: origin.verified(folder) for folder in task.folders}
    _require_working(origin, address)
    store = _with_room(adapters, task.name, task.labels, replace)
    _require_no_overwriting(store, origin.manifest)
    moved = rebased(origin.manifest, origin.root, store.root)
    task, models = moved.tasks[0], moved.models and with_general_adapter(moved.models)
    if models and _does_without(task, models, store.manifest):
        task, models = task.model_copy(update={"adapter": store.manifest.general}), None
    elif models:
        staged |= staged_general_adapter(models)
    report = add_task(store.root, task, staged, models, gates, replacing=replace)
    return Added(f"{address}:{task.name}", report)


def _does_without(task: Task, models: Models, joined: Manifest) -> bool:
    """Whether its adapter does not fit the store, and is only a general one that it was never tried with."""
    return not admits_generator(joined, models) and "generate" not in task.measured.f1


def _open(source: str) -> tuple[Store, str]:
    """The store as if it held the wanted task alone, and its address."""
    named = re.fullmatch(rf"(?!hf:[^:]*$)(.+):({TASK_NAME})", source)
    place, name = (named[1], named[2]) if named else (source, None)

    def wanted(manifest: Manifest) -> Manifest:
        names = [task.name for task in manifest.tasks]
        if name not in names and (name or len(names) != 1):
            raise InputError(
                f"Name a task of {place}, as in {place}:TASK. It has: {', '.join(names) or 'none'}."
            )
        return alone(manifest, name or names[0])

    if hub.is_address(place):
        root, manifest, address = hub.fetch(place, wanted)
        return Store(root, manifest), address
    if not (Path(place).expanduser() / MANIFEST).is_file():
        raise InputError(
            f"{place!r} is neither a ready-made task ({', '.join(READY_MADE)}) nor a store's folder. "
            "Name one of those, or a store on the Hub as hf:OWNER/REPO."
        )
    store = Store.open(place)
    manifest = wanted(store.manifest)
    require_trustworthy(manifest, place, from_hub=False)
    return replace(store, manifest=manifest), place


def _require_working(origin: Store, address: str) -> None:
    """A task that cannot be loaded would stop every other task of the store that it joins."""
    try:
        models = LoadedModels(origin, engine="local", precision="float32")
        list(Pipeline(models).run([_TRIAL_TEXT], Options("fast")))
        _ = models.adapters
    except GencnerError:
        raise
    except Exception as error:  # what its files hold is anyone's guess
        cause = str(error).strip().partition("\n")[0]
        raise StoreError(
            f"The task in {address} does not run ({cause[:200]!r}). Ask its author to export it again."
        ) from error


def _with_room(adapters: str | Path, name: str, labels: Collection[str], replacing: bool) -> Store:
    store = Store.open_or_create(adapters)
    others, folded = store.manifest.without(name), {label.casefold() for label in labels}
    if others != store.manifest.tasks and not replacing:
        raise InputError(
            f"The store already has a task {name!r}. Add --replace to put this one in its place."
        )
    for other in others:
        if shared := [label for label in other.labels if label.casefold() in folded]:
            raise InputError(
                f"A label has one task, and {shared[0]!r} belongs to task {other.name!r}. "
                f"Run `gencner forget {other.name}` first, or name another store with --adapters."
            )
    return store


def _require_no_overwriting(store: Store, joining: Manifest) -> None:
    """A folder's name holds too little of its hash to rule out a twin that was made on purpose."""
    own = {folder.path.lower(): folder for folder in store.manifest.folders}
    for folder in joining.folders:
        if own.get(folder.path.lower(), folder).files != folder.files:
            raise StoreError(
                f"The task was refused, as it would replace the files of {folder.path} with others. "
                "Ask its author to export it again."
            )
