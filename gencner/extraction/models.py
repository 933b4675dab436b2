"""The models of one store version, each loaded when it is first needed."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

from gencner.entities import PRECISIONS, Precision
from gencner.errors import InputError, StoreError
from gencner.generator.decoding import Generator
from gencner.generator.engines import check_engine_name, start_engine
from gencner.generator.engines.interface import Adapter, Engine
from gencner.generator.prompts import Prompts
from gencner.store.manifest import Models
from gencner.store.pretrained import Pretrained, locate
from gencner.store.store import Store
from gencner.system.holds import Holds

if TYPE_CHECKING:
    from gencner.extraction.finders import RuleFinder
    from gencner.spanfilter.filter import SpanFilter


@dataclass(slots=True)
class _BaseModel:
    """What the versions of a store have in common, so that a new version need not load it again."""

    skeleton: Any = None
    generator: Generator | None = None


class LoadedModels:
    """`engine` is a name as for --engine, or an engine that is already running."""

    def __init__(self, store: Store, engine: str | Engine = "auto", precision: Precision = "auto") -> None:
        manifest = store.manifest
        if not manifest.tasks:
            raise StoreError(
                f"{store.root} has no tasks. Add one with `gencner learn`, or run `gencner rollback`."
            )
        if isinstance(engine, str):
            check_engine_name(engine)
        if precision not in PRECISIONS:
            raise InputError(f"Unknown precision {precision!r}. Use one of: {', '.join(PRECISIONS)}.")
        self.store = store
        self._engine, self._precision = engine, precision
        self._base = _BaseModel()
        self._unread = Holds()
        self._in_use: WeakValueDictionary[str, Any] = WeakValueDictionary()  # trunks and terms, by content

    def for_version(self, store: Store) -> "LoadedModels":
        """The models of another version of the store, on the same engine if its base model is the same."""
        successor = LoadedModels(store, self._engine, self._precision)
        successor._in_use = self._in_use
        old, new = self.store.manifest.models, store.manifest.models
        if old and new and old.has_generator_of(new):
            successor._base = self._base
        return successor

    def hold_unread(self) -> None:
        """Keep `prune` from the folders that are read only on first use: the adapters and the foundation."""
        manifest = self.store.manifest
        adapters = () if "generator" in vars(self) else manifest.adapters
        foundation = manifest.foundation.weights if manifest.foundation else None
        for folder in filter(None, (*adapters, foundation)):
            self._unread.add(self.store.root / folder.path)

    def release(self, *others: "LoadedModels") -> None:
        """Free what these models hold on the engine and none of the `others` needs."""
        self._unread.clear()
        if not self._base.generator:
            return
        engine = self._base.generator.engine
        sharing = [other for other in others if other._base is self._base]
        if not sharing:
            engine.close()
            self._base.generator = None
        elif "adapters" in vars(self):
            needed = {folder.name for other in sharing for folder in other.store.manifest.folders}
            engine.unload([adapter for adapter in self.adapters.values() if adapter.name not in needed])

    @cached_property
    def filter(self) -> "SpanFilter":
        from gencner.spanfilter.filter import SpanFilter

        return SpanFilter(self.store, self._precision, self._in_use)

    @cached_property
    def rules(self) -> list["RuleFinder"]:
        if not (tasks := [task for task in self.store.manifest.tasks if task.rules]):
            return []
        from gencner.extraction.finders import RuleFinder

        return [RuleFinder(self.store, task, self._in_use) for task in tasks]

    @cached_property
    def adapters(self) -> dict[str, Adapter]:
        """By their paths in the store, each checked against the base model."""
        if not (folders := self.store.manifest.adapters):
            return {}
        from gencner.generator.adapters import checked_adapter
        from gencner.generator.model import skeleton

        if self._base.skeleton is None:
            self._base.skeleton = skeleton(self._base_model)
        return {
            folder.path: checked_adapter(self.store.verified(folder), folder.name, self._base.skeleton)
            for folder in folders
        }

    @property
    def engine_is_named(self) -> bool:
        return self._engine not in ("auto", "local")

    @cached_property
    def generator(self) -> Generator:
        from transformers import AutoTokenizer

        adapters = list(self.adapters.values())
        if self._base.generator is None:
            engine = self._engine
            if isinstance(engine, str):
                engine = start_engine(
                    engine, self._base_model, adapters, self._pinned.load_in_4bit, self._precision
                )
            prompts = Prompts(self._base_model.load(AutoTokenizer), self._pinned.template)
            self._base.generator = Generator(engine, prompts)
        self._base.generator.engine.load(adapters)
        for folder in self.store.manifest.adapters:
            self._unread.discard(self.store.root / folder.path)
        return self._base.generator

    @cached_property
    def _base_model(self) -> Pretrained:
        return locate(self._pinned.base_model, self.store.root)

    @property
    def _pinned(self) -> Models:
        assert self.store.manifest.models, "a manifest with adapters has models"
        return self.store.manifest.models
