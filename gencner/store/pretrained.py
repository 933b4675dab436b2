"""Pinning the pretrained models that a store is built on, and finding them again."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gencner.errors import GencnerError, InputError, StoreError
from gencner.store.manifest import Manifest, ModelRef, Task
from gencner.system.disk import sha256

# Read when the hub's client is imported. Its telemetry makes a request even on the way to a cached file.
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

_MODEL_FILES = ("config.json", "*.safetensors", "*.bin")
_TOKENIZER_FILES = ("tokenizer*", "vocab.*", "merges.txt", "*.model")
_SAMPLE_BYTES = 1 << 20
_SAMPLE_DIGITS = 40


@dataclass(frozen=True, slots=True)
class Pretrained:
    """Where transformers finds a model: a hub name with its commit, or a folder."""

    name: str
    revision: str | None = None

    def load(self, auto_class: Any, **options: Any) -> Any:
        from transformers.utils.logging import set_tqdm_hook

        options["trust_remote_code"] = False  # a store from elsewhere may name any model
        # Downloads keep their progress bars; reading weights from disk needs none.
        earlier_hook = set_tqdm_hook(lambda bar, args, kwargs: bar(*args, **kwargs | {"disable": True}))
        try:
            if self.revision:  # a commit never changes, so the hub has nothing to add to a whole copy
                with suppress(Exception):  # a file that was never downloaded can fail it in many ways
                    if self._is_whole(cached := self._load_cached(auto_class, **options)):
                        return cached
            with _explained(self.name):
                return auto_class.from_pretrained(self.name, revision=self.revision, **options)
        finally:
            set_tqdm_hook(earlier_hook)

    def _load_cached(self, auto_class: Any, **options: Any) -> Any:
        if auto_class.__name__.startswith("AutoModel"):  # its search for a PEFT adapter has its own options
            options["adapter_kwargs"] = {"local_files_only": True}
        return auto_class.from_pretrained(self.name, revision=self.revision, local_files_only=True, **options)

    def _is_whole(self, loaded: object) -> bool:
        """A tokenizer whose files are not in the cache loads without an error, and knows no word."""
        from huggingface_hub import try_to_load_from_cache

        def is_cached(file: str) -> bool:
            return isinstance(try_to_load_from_cache(self.name, file, revision=self.revision), str)

        files = getattr(loaded, "vocab_files_names", None)
        if files is None or is_cached("tokenizer.json"):
            return True
        parts = set(files.values()) - {"tokenizer.json"}
        return bool(parts) and all(map(is_cached, parts))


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
    if not folder.is_dir() or not _is_model(folder, model.revision):
        fault = "holds another model now" if folder.is_dir() else "is missing"
        raise StoreError(
            f"The store was learned on the model in {folder}, which {fault}. Put that model back, at "
            f"{model.name} as seen from the store."
        )
    return Pretrained(str(folder))


def rebased(manifest: Manifest, old_root: Path, new_root: Path) -> Manifest:
    """With its local models as a store in another place refers to them."""

    def moved(model: ModelRef) -> ModelRef:
        name = _relative(old_root.resolve() / model.name, new_root) if model.local else model.name
        return model.model_copy(update={"name": name})

    def moved_task(task: Task) -> Task:
        if not task.filter:
            return task
        trunk = task.filter.trunk.model_copy(update={"encoder": moved(task.filter.trunk.encoder)})
        return task.model_copy(update={"filter": task.filter.model_copy(update={"trunk": trunk})})

    if models := manifest.models:
        models = models.model_copy(
            update={"base_model": moved(models.base_model), "encoder": moved(models.encoder)}
        )
    return manifest.model_copy(update={"models": models, "tasks": tuple(map(moved_task, manifest.tasks))})


def _relative(folder: Path, store_root: Path) -> str:
    return Path(os.path.relpath(folder.resolve(), store_root.resolve())).as_posix()


def _is_model(folder: Path, revision: str) -> bool:
    """The first store formats recorded a digest of samples, and those stores have nothing else to go by."""
    return revision == (_digest_of_samples if len(revision) == _SAMPLE_DIGITS else _digest)(folder)


def _files(folder: Path, patterns: tuple[str, ...]) -> list[Path]:
    return sorted({path for pattern in patterns for path in folder.glob(pattern) if path.is_file()})


def _digest(folder: Path) -> str:
    """Of every byte of the weights, the configuration and the tokenizer."""
    files = _files(folder, _MODEL_FILES + _TOKENIZER_FILES)
    return hashlib.sha256("".join(map(sha256, files)).encode()).hexdigest()


def _digest_of_samples(folder: Path) -> str:
    digest = hashlib.sha256()
    for path in _files(folder, _MODEL_FILES):
        with path.open("rb") as file:
            digest.update(file.read(_SAMPLE_BYTES))
            file.seek(max(0, path.stat().st_size - _SAMPLE_BYTES))
            digest.update(file.read())
    return digest.hexdigest()[:_SAMPLE_DIGITS]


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
