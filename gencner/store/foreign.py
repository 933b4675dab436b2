"""Checking a manifest that someone else wrote, before any file that it names is fetched or read."""

import hashlib
import re
from collections.abc import Iterator
from pathlib import Path

from gencner.corpus.labels import label_fault
from gencner.errors import StoreError
from gencner.store.manifest import Manifest, ModelRef, Task, Template

_SAFE_ENDINGS = (".safetensors", ".json")
_HUB_NAME = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*", re.ASCII)
_COMMIT = re.compile(r"[0-9a-f]{40}")


def require_trustworthy(manifest: Manifest, source: str, *, from_hub: bool) -> None:
    if fault := next(_faults(manifest, from_hub), None):
        raise StoreError(f"The store {source} was refused, as {fault}. Ask its author to export it again.")


def models_of(manifest: Manifest) -> list[ModelRef]:
    """Every pretrained model that it names."""
    settled = (manifest.models.base_model, manifest.models.encoder) if manifest.models else ()
    read = (task.filter.trunk.encoder for task in manifest.tasks if task.filter)
    return list(dict.fromkeys([*settled, *read]))


def _faults(manifest: Manifest, from_hub: bool) -> Iterator[str]:
    for model in models_of(manifest):
        # Transformers reads a folder of that name, if there is one, in place of the Hub's model.
        is_folder = model.local or not _HUB_NAME.fullmatch(model.name) or Path(model.name).is_dir()
        if is_folder and (from_hub or not model.local):
            yield f"it names the folder {model.name[:100]!r} where a model on the Hub must stand"
        if not (model.local or _COMMIT.fullmatch(model.revision)):
            yield f"it does not pin the model {model.name!r} to a commit"
    if manifest.models and not _is_plain(manifest.models.template):
        yield "its prompt has other fields than one {text}, one {span} and {label}"
    for folder in manifest.folders:
        for name in folder.files:
            if not name.endswith(_SAFE_ENDINGS):
                yield f"{folder.path}/{name} is neither safetensors nor JSON"
        # Under another folder's name, it would replace another task's files.
        if not folder.path.endswith(hashlib.sha256(repr(folder.files).encode()).hexdigest()[:12]):
            yield f"{folder.path} is not named after its contents"
    for task in manifest.tasks:
        yield from _task_faults(task)


def _task_faults(task: Task) -> Iterator[str]:
    for label in filter(label_fault, task.labels):
        yield f"no task may have the label {label[:100]!r}"
    measured = task.measured
    lacks_figures = measured.f1 and ({"fast", "cascade"} - {*measured.f1} or measured.filter_recall is None)
    if lacks_figures or not any(band.share == 0 for band in task.calibration.bands):
        yield f"the figures of task {task.name} are incomplete"


def _is_plain(template: Template) -> bool:
    has_its_fields = template.text.count("{text}") == template.check.count("{span}") == 1
    return has_its_fields and not {"{", "}"} & set(template.label.replace("{label}", ""))
