"""Pinning the pretrained models that a store is built on, and finding them again."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gencner.errors import GencnerError, InputError, StoreError
from gencner.store.manifest import ModelRef

_SAMPLE_BYTES = 1 << 20


@dataclass(frozen=True, slots=True)
class Pretrained:
    """Where transformers finds a model: a hub name with its commit, or a folder."""

    name: str
    revision: str | None = None

    def load(self, auto_class: Any, **options: Any) -> Any:
        from transformers.utils.logging import set_tqdm_hook

        # Downloads keep their progress bars; reading weights from disk needs none.
        earlier_hook = set_tqdm_hook(lambda bar, args, kwargs: bar(*args, **kwargs | {"disable": True}))
        try:
            with _explained(self.name):
                return auto_class.from_pretrained(self.name, revision=self.revision, **options)
        finally:
            set_tqdm_hook(earlier_hook)


def pin(name: str, store_root: Path) -> ModelRef:
    folder = Path(name).expanduser()
    if folder.is_dir():
        return ModelRef(name=_relative(folder, store_root), revision=_digest(folder), local=True)
    from huggingface_hub import hf_hub_download

    with _explained(name):
        snapshot = Path(hf_hub_download(name, "config.json")).parent
    return ModelRef(name=name, revision=snapshot.name)


def locate(model: ModelRef, store_root: Path) -> Pretrained:
    if not model.local:
        return Pretrained(model.name, model.revision)
    folder = (store_root.resolve() / model.name).resolve()
    if not folder.is_dir() or _digest(folder) != model.revision:
        fault = "holds another model now" if folder.is_dir() else "is missing"
        raise StoreError(
            f"The store was learned on the model in {folder}, which {fault}. Put that model back, at "
            f"{model.name} as seen from the store."
        )
    return Pretrained(str(folder))


def rebase(model: ModelRef, old_root: Path, new_root: Path) -> ModelRef:
    """The same model, as a store in another place refers to it."""
    if not model.local:
        return model
    return model.model_copy(update={"name": _relative(old_root.resolve() / model.name, new_root)})


def _relative(folder: Path, store_root: Path) -> str:
    return Path(os.path.relpath(folder.resolve(), store_root.resolve())).as_posix()


def _digest(folder: Path) -> str:
    """Weights can run to many gigabytes, so each file is known by its first and last megabyte."""
    digest = hashlib.sha256()
    for path in sorted([*folder.glob("config.json"), *folder.glob("*.safetensors"), *folder.glob("*.bin")]):
        with path.open("rb") as file:
            digest.update(file.read(_SAMPLE_BYTES))
            file.seek(max(0, path.stat().st_size - _SAMPLE_BYTES))
            digest.update(file.read())
    return digest.hexdigest()[:40]


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except GencnerError:
        raise
    except Exception as error:  # the hub client, its transport and transformers share no base class
        cause = str(error).strip().partition("\n")[0]
        raise InputError(
            f"Could not load the model {name!r} ({cause}). Check the name or folder and the network; "
            "a gated model also needs HF_TOKEN."
        ) from error
