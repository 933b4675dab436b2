"""Where a job's output goes: one file, or a folder of parts."""

import gzip
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, cast

import regex

from gencner.batch.formats import OutputFormat, ending_for
from gencner.batch.records import Record
from gencner.batch.shards import Shard
from gencner.batch.writers import write

SHARDS_PER_PART = 100

_PART = regex.compile(r"part-\d{5,}\.\w+")


@dataclass(frozen=True, slots=True)
class Destination:
    """`path` is absolute, with no links in it."""

    path: Path
    format: OutputFormat
    in_parts: bool = False
    explain: bool = False

    @property
    def folder(self) -> Path:
        return self.path if self.in_parts else self.path.parent

    @property
    def work(self) -> Path:
        """Hidden, so that it is never read as input, and beside the output, so that a rename publishes it."""
        return self.folder / (".gencner" if self.in_parts else f".{self.path.name}.gencner")

    def covers(self, path: Path) -> bool:
        """Whether the job may write or delete this file."""
        real = path.resolve()
        if self.in_parts:
            return real.parent == self.path and _PART.fullmatch(real.name) is not None
        return real == self.path

    def existing(self) -> list[Path]:
        candidates = self.path.glob("part-*") if self.in_parts else [self.path]
        return sorted(path for path in candidates if path.exists() and self.covers(path))

    def divide(self, shards: Sequence[Shard]) -> Iterator[tuple[str, Sequence[Shard]]]:
        """Each output file's name, and the shards that go into it."""
        if not self.in_parts:
            yield self.path.name, shards
            return
        for number, first in enumerate(range(0, len(shards) or 1, SHARDS_PER_PART)):
            yield f"part-{number:05}{ending_for(self.format)}", shards[first : first + SHARDS_PER_PART]

    def draft(self, records: Iterable[Record], path: Path, kept: Sequence[str]) -> None:
        with path.open("wb") as file:
            if path.suffix.lower() == ".gz":
                with gzip.GzipFile(fileobj=file, mode="wb", mtime=0) as packed:
                    write(records, self.format, cast(BinaryIO, packed), kept, explain=self.explain)
            else:
                write(records, self.format, file, kept, explain=self.explain)
            file.flush()
            os.fsync(file.fileno())
