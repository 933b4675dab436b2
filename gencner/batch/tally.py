"""How a job went."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from gencner.batch.records import Record
from gencner.system.terminal import inert

LISTED_ERRORS = 10


@dataclass(slots=True)
class Tally:
    """`retriable` of the `errors` came from the models, so another run may mend them."""

    documents: int = 0
    entities: int = 0
    errors: int = 0
    retriable: int = 0
    warned: int = 0
    first_errors: list[str] = field(default_factory=list)

    def counting(self, records: Iterable[Record]) -> Iterator[Record]:
        for record in records:
            self.documents += 1
            if record.error is None:
                self.entities += len(record.entities or ())
                self.warned += bool(record.warnings)
            else:
                self.errors += 1
                self.retriable += record.is_pending
                if self.errors <= LISTED_ERRORS:
                    self.first_errors.append(inert(f"{record.place}: {record.error}"))
            yield record

    def __str__(self) -> str:
        counts = f"Documents: {self.documents:,}. Entities: {self.entities:,}. Errors: {self.errors:,}."
        return counts + (f" Documents with warnings: {self.warned:,}." if self.warned else "")
