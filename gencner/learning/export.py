"""Writing one task as a store of its own."""

from dataclasses import dataclass, replace
from pathlib import Path

from gencner.learning.model_card import cautions_for, model_card
from gencner.store.manifest import Manifest
from gencner.store.store import MODEL_CARD, Store
from gencner.system.disk import write_atomically, writing_to


@dataclass(frozen=True, slots=True)
class Exported:
    """`cautions` are what to know before publishing the folder. Its model card has them too."""

    folder: Path
    cautions: tuple[str, ...]


def export(task: str, folder: str | Path, *, adapters: str | Path | None = None) -> Exported:
    """Write `task`, of the store in `adapters`, to a new folder, as a store with a model card."""
    store = Store.open(adapters)
    store = replace(store, manifest=alone(store.manifest, task))
    card = model_card(store)
    root = store.copy_to(folder).root
    with writing_to(root):
        write_atomically(root / MODEL_CARD, card.encode())
    return Exported(root, tuple(cautions_for(store)))


def alone(manifest: Manifest, name: str) -> Manifest:
    """With this task only. It keeps its say on its own labels, and needs `models` only for a LoRA."""
    task = manifest.task(name)
    refines = {
        specific: kept
        for specific, general in task.refines.items()
        if (kept := tuple(label for label in general if specific in task.labels or label in task.labels))
    }
    task = task.model_copy(update={"refines": refines})
    return manifest.model_copy(update={"tasks": (task,), "models": manifest.models if task.adapter else None})
