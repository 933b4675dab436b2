"""A document on its way through a job, and the batches in which documents travel."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self

from gencner.entities import Entity
from gencner.errors import InputError

BATCH_RECORDS = 256
BATCH_CHARS = 50_000


@dataclass(frozen=True)
class Record:
    """A document that could not be read has an `error` and no `text`. One that failed later has both.

    `columns` are the other cells of its row, where they are to be kept.
    """

    id: str | int
    source: str
    line: int | None = None
    text: str | None = None
    entities: list[Entity] | None = None
    warnings: list[str] = field(default_factory=list)
    error: str | None = None
    columns: dict[str, Any] | None = None

    @property
    def is_pending(self) -> bool:
        """Whether extraction has yet to succeed, and could."""
        return self.text is not None and self.entities is None

    @property
    def place(self) -> str:
        return self.source if self.line is None else f"{self.source}:{self.line}"

    def to_dict(self, *, explain: bool = False) -> dict[str, Any]:
        """The public record. A failure has no "entities", so that it never looks like a text without any."""
        fields: dict[str, Any] = {"id": self.id, "text": self.text}
        if self.error is None:
            found = [entity.to_dict(explain=explain) for entity in self.entities or ()]
            fields |= {"entities": found, "warnings": self.warnings or None}
        else:
            fields |= {"error": self.error, "source": self.source, "line": self.line}
        return {name: value for name, value in fields.items() if value is not None} | (self.columns or {})

    def dump(self) -> bytes:
        """One line that `load` reads back whole."""
        return json.dumps(vars(self), default=partial(Entity.to_dict, explain=True)).encode() + b"\n"

    @classmethod
    def load(cls, line: bytes) -> Self:
        fields = json.loads(line)
        if fields["entities"]:
            fields["entities"] = [Entity(**entity) for entity in fields["entities"]]
        return cls(**fields)


def column_names(records: Iterable[Record]) -> list[str]:
    """Of the kept columns, in the order in which they first appear."""
    return list(dict.fromkeys(name for record in records for name in record.columns or ()))


def batches(records: Iterable[Record], scale: int = 1) -> Iterator[list[Record]]:
    """Enough to keep the models busy, and little enough to hold in memory or to do again after a kill."""
    batch: list[Record] = []
    chars = 0
    try:
        for record in records:
            batch.append(record)
            chars += len(record.text or "") + len(str(record.columns or ""))
            if len(batch) >= scale * BATCH_RECORDS or chars >= scale * BATCH_CHARS:
                yield batch
                batch, chars = [], 0
    except InputError:
        if batch:  # a pipe cannot be read again, so what came before the fault is still delivered
            yield batch
        raise
    if batch:
        yield batch
