"""Running a job: as a stream to an open file, or resumably to a destination."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from importlib.metadata import version
from itertools import chain
from typing import BinaryIO

from rich.console import Console

from gencner.batch.destination import Destination
from gencner.batch.formats import OutputFormat
from gencner.batch.inputs import Inputs
from gencner.batch.journal import Journal
from gencner.batch.records import Record, batches, column_names
from gencner.batch.shards import Shard
from gencner.batch.tally import Tally
from gencner.batch.worker import Worker
from gencner.batch.writers import write
from gencner.errors import GencnerError
from gencner.system.progress import Pace, showing

Executor = Callable[[Sequence[Shard], Worker], Iterator[Shard]]
"""Advances each shard once, and yields it when that is done, in any order."""


def in_this_process(shards: Sequence[Shard], worker: Worker) -> Iterator[Shard]:
    for shard in shards:
        shard.advance(worker)
        yield shard


def stream_to(
    file: BinaryIO,
    format: OutputFormat,
    inputs: Inputs,
    worker: Worker,
    log: Console,
    *,
    explain: bool = False,
) -> Tally:
    # A first pass finds the faults of whole files before any model is loaded, and gives the total.
    surveyed, tally = Tally(), Tally()
    kept = column_names(surveyed.counting(inputs)) if inputs.can_reread else []
    total = surveyed.documents if inputs.can_reread else None
    unread = batches(inputs)
    if inputs.keep_columns and not inputs.can_reread:
        first = next(unread, [])
        kept, unread = column_names(first), chain([first], unread)
    with showing(Pace("documents"), log, total=total, bar=not file.isatty()) as on_step:

        def extracted() -> Iterator[Record]:
            for batch in unread:
                yield from worker(batch)
                file.flush()
                on_step(tally.documents, total, None)

        write(tally.counting(extracted()), format, file, kept, explain=explain)
    return tally


def save_to(
    destination: Destination,
    inputs: Inputs,
    worker: Worker,
    log: Console,
    *,
    overwrite: bool = False,
    execute: Executor = in_this_process,
) -> Tally:
    journal = Journal(destination, overwrite=overwrite)
    with journal.locked():
        with log.status("Reading the input"):
            journal.begin(inputs, _settings(worker, destination))
        if tally := journal.outcome:
            log.print("This job had already finished.")
        else:
            pending = journal.pending()
            total = journal.documents
            if done := total - sum(shard.size for shard in pending):
                log.print(f"Resuming, with {done:,} of {total:,} documents done.")
            with showing(Pace("documents"), log, done=done, total=total) as on_step:
                try:
                    for shard in execute(pending, worker) if pending else ():
                        done += shard.size
                        on_step(done, total, None)
                except (KeyboardInterrupt, GencnerError):
                    log.print(f"Stopped with {done:,} documents done. The same command resumes.")
                    raise
            with log.status("Writing the output"):
                tally = journal.publish()
        journal.tidy()
    return tally


def _settings(worker: Worker, destination: Destination) -> dict[str, str]:
    """All that decides the output, but for the input. Engines agree, so a job may move to another."""
    # Without its version, a store that was rolled back is the same store again.
    store = worker.store.manifest.model_dump_json(exclude={"version", "parent"})
    return {
        "the store": hashlib.sha256(store.encode()).hexdigest(),
        "gencner's version": version("gencner"),
        "--output-format": destination.format,
        "--explain": repr(destination.explain),
        "--precision": worker.precision,
        **{f"--{name}": repr(value) for name, value in asdict(worker.options).items()},
    }
