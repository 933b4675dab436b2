"""Extracting a batch of records, so that a document's failure is that document's alone."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from gencner.batch.records import Record
from gencner.entities import Precision, Result
from gencner.errors import GencnerError
from gencner.extraction.models import LoadedModels
from gencner.extraction.options import Options, Selection
from gencner.extraction.pipeline import Pipeline
from gencner.generator.engines.interface import Engine
from gencner.store.store import Store
from gencner.system.memory import return_freed_memory

PROBE_TEXT = "It rained."


class Worker:
    """Loads its models when the first document needs them. Until then it can be sent to another process."""

    def __init__(
        self, store: Store, options: Options, engine: str | Engine = "auto", precision: Precision = "auto"
    ) -> None:
        own = Selection.of(store.manifest, options).own
        self.options = replace(options, labels=tuple(own) or None)
        self.store, self.engine, self.precision = store, engine, precision
        LoadedModels(store, engine, precision)  # checks the arguments; it cannot be pickled, so is not kept

    def __call__(self, batch: Sequence[Record]) -> list[Record]:
        """The same records, with a new attempt made at each one that is pending."""
        pending = [record for record in batch if record.is_pending]
        attempted = iter(self._attempt(pending) if pending else ())
        return_freed_memory()
        return [next(attempted) if record.is_pending else record for record in batch]

    @cached_property
    def _pipeline(self) -> Pipeline:
        pipeline = Pipeline(LoadedModels(self.store, self.engine, self.precision))
        pipeline.warm(self.options)
        return pipeline

    def _attempt(self, records: Sequence[Record]) -> list[Record]:
        """When the models fail on a batch, halve it until the documents at fault stand alone."""
        pipeline = self._pipeline
        try:
            results = list(pipeline.run([record.text or "" for record in records], self.options))
        except Exception as error:  # engines and torch share no base class
            cause = str(error) if isinstance(error, GencnerError) else f"{type(error).__name__}: {error}"
        else:
            return [_concluded(record, result) for record, result in zip(records, results, strict=True)]
        self._require_working_models()
        if len(records) == 1:
            return [replace(records[0], error=cause)]
        middle = len(records) // 2
        return self._attempt(records[:middle]) + self._attempt(records[middle:])

    def _require_working_models(self) -> None:
        """An engine that fails on any text stops the job, rather than fill it with error records."""
        options = replace(self.options, mode="generate") if self.options.may_ask else self.options
        list(self._pipeline.run([PROBE_TEXT], options))


def _concluded(record: Record, result: Result) -> Record:
    """An unreadable or cut-off answer is a warning: what was found stands, and a retry would agree."""
    return replace(record, entities=result.entities, warnings=record.warnings + result.warnings, error=None)
