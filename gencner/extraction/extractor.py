"""The Python API for extraction."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Self

from gencner.entities import DEFAULT_THRESHOLD, Mode, Precision, Result
from gencner.errors import InputError
from gencner.extraction.models import LoadedModels
from gencner.extraction.options import Options, listed_names
from gencner.extraction.pipeline import Pipeline
from gencner.store.store import Store


class Extractor:
    """Finds entities with a store as it stood at `load`. Threads may share one: they take turns."""

    def __init__(self, pipeline: Pipeline, defaults: Options) -> None:
        """Internal: use `Extractor.load`."""
        self._pipeline, self._defaults = pipeline, defaults

    @classmethod
    def load(
        cls,
        adapters: str | Path | None = None,
        *,
        mode: Mode = "cascade",
        engine: str = "auto",
        budget: float | None = None,
        precision: Precision = "auto",
    ) -> Self:
        """Load the store in the folder `adapters`, or the starter store.

        `engine` is "auto", "local", "vllm" or a vLLM server's URL. `budget` is the share of
        (sentence, label) pairs that cascade may ask the generator about. With `precision` "auto", the
        filter runs in int8 on a CPU and the generator in 16 bits on a GPU; "float32" turns both off.
        """
        defaults = Options(mode, budget=budget)
        pipeline = Pipeline(LoadedModels(Store.open(adapters), engine, precision))
        pipeline.warm(defaults)
        return cls(pipeline, defaults)

    @property
    def labels(self) -> list[str]:
        return self._pipeline.manifest.labels

    def extract(
        self,
        text: str,
        *,
        labels: Iterable[str] | None = None,
        find: Iterable[str] | None = (),
        mode: Mode | None = None,
        threshold: float = DEFAULT_THRESHOLD,
        nested: bool = False,
    ) -> Result:
        """Entities that score at least `threshold`. With `nested`, those that overlap are all kept.

        `find` takes labels that no task has, by name. The store's own then run only if `labels` names them.
        """
        return next(
            self.pipe([text], labels=labels, find=find, mode=mode, threshold=threshold, nested=nested)
        )

    def pipe(
        self,
        texts: Iterable[str],
        *,
        labels: Iterable[str] | None = None,
        find: Iterable[str] | None = (),
        mode: Mode | None = None,
        threshold: float = DEFAULT_THRESHOLD,
        nested: bool = False,
    ) -> Iterator[Result]:
        """Like `extract` for each text in turn, and much faster. It reads a few hundred sentences ahead."""
        if isinstance(texts, str):
            raise InputError("pipe takes several texts. For one, call extract.")
        if isinstance(texts, Mapping) or hasattr(texts, "columns") or hasattr(texts, "column_names"):
            raise InputError('pipe takes texts, not a table. Pass one column, as in frame["text"].')
        if isinstance(texts, bytes) or not isinstance(texts, Iterable):
            raise InputError(
                f"pipe takes several texts, such as a list of strings, and got {type(texts).__name__}. "
                "For files, read them first, or run `gencner extract`."
            )
        manifest = self._pipeline.manifest
        selected = None if labels is None else tuple(manifest.select(listed_names(labels, "labels")))
        names = () if find is None else listed_names(find, "find")
        budget = self._defaults.budget
        options = Options(mode or self._defaults.mode, selected, threshold, nested, budget, names)
        self._pipeline.select(options)
        return self._pipeline.run(texts, options)
