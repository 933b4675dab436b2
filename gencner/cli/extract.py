"""`gencner extract`."""

import os
import sys
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option
from typer.core import TyperCommand

from gencner.batch.formats import OutputFormat, output_format_of
from gencner.cli import options
from gencner.cli.console import SOME_RECORDS_FAILED, err
from gencner.entities import DEFAULT_THRESHOLD
from gencner.errors import InputError

if TYPE_CHECKING:
    from gencner.batch.destination import Destination
    from gencner.batch.tally import Tally


class ExtractCommand(TyperCommand):
    """Lets --ray stand without its address, which Typer cannot declare."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        def is_address(word: str) -> bool:
            return word in ("auto", "local") or (":" in word and word[0] != "-" and not Path(word).exists())

        spelled = [
            "--ray=local" if word == "--ray" and not is_address(following) else word
            for word, following in zip(args, [*args[1:], ""], strict=False)
        ]
        return super().parse_args(ctx, spelled)


def extract(
    files: Annotated[
        list[Path] | None, Argument(metavar="FILE", help="Files and folders. Without any, standard input.")
    ] = None,
    text: Annotated[str | None, Option(metavar="TEXT", help="A text to read.")] = None,
    output: Annotated[
        str | None, Option(metavar="FILE", help="Write here, resumably. A FOLDER/ is written in parts.")
    ] = None,
    adapters: options.ReadStore = None,
    labels: options.Labels = None,
    find: options.Find = None,
    mode: options.ModeOption = "cascade",
    threshold: options.Threshold = DEFAULT_THRESHOLD,
    nested: options.Nested = False,
    explain: Annotated[
        bool, Option("--explain", help="Give each entity the model or rule that found it, as `source`.")
    ] = False,
    engine: options.EngineOption = "auto",
    budget: options.Budget = None,
    precision: options.PrecisionOption = "auto",
    text_column: options.TextColumn = "text",
    id_column: options.IdColumn = None,
    keep_columns: Annotated[
        bool, Option("--keep-columns", help="Copy a table's other columns into the output.")
    ] = False,
    encoding: options.Encoding = "utf-8",
    input_format: options.InputFormatOption = None,
    output_format: Annotated[OutputFormat | None, Option(help="Without it, the ending decides.")] = None,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace an output that is not this job's own.")
    ] = False,
    ray: Annotated[
        str | None, Option(metavar="[ADDRESS]", help="Run on Ray: on this machine, or at HOST:PORT or auto.")
    ] = None,
    workers: Annotated[
        int | None, Option(min=1, metavar="N", help="For --ray. Without it, one for each GPU, or else CPU.")
    ] = None,
) -> None:
    """Find the entities in texts. With --output, the same command resumes a job that was stopped."""
    from gencner.batch import job
    from gencner.batch.cluster import Cluster
    from gencner.batch.inputs import STDIN, Inputs
    from gencner.batch.worker import Worker
    from gencner.extraction.options import Options
    from gencner.store.store import Store

    if not files and text is None:
        if sys.stdin.isatty():
            raise InputError(
                'Nothing to read. Name a file, pipe a text in, or try --text "Ada flew to Oslo."'
            )
        files = [STDIN]
    output = None if output == "-" else output
    if output_format is None:
        on_screen: OutputFormat = (
            "terminal" if sys.stdout.isatty() and not (keep_columns or explain) else "jsonl"
        )
        output_format = output_format_of(Path(output)) if output else on_screen
    destination = _destination(output, output_format, on_ray=ray is not None, explain=explain)
    if output_format == "conll" and nested:
        raise InputError("CoNLL tags cannot hold entities that overlap. Leave out --nested, or write JSONL.")
    if keep_columns and output_format in ("conll", "html", "terminal"):
        raise InputError(f"{output_format} output has no columns. Leave out --keep-columns, or write CSV.")
    if explain and output_format not in ("jsonl", "csv", "tsv", "parquet"):
        raise InputError(f"{output_format} output cannot show sources. Leave out --explain, or write JSONL.")
    if output_format == "parquet" and not output:
        raise InputError("Parquet needs a file. Name one with --output.")
    if ray is not None and not destination:
        raise InputError("--ray needs --output, with a file or a FOLDER/ that every node can write.")
    if workers and ray is None:
        raise InputError("--workers counts Ray's workers. Add --ray, or leave it out.")

    selected = options.split_labels(labels)
    opened = Store.open(adapters)
    store = Store(opened.root.absolute(), opened.manifest)  # Ray's workers start elsewhere
    names = options.split_names(find)
    wanted = Options(mode, None if selected is None else tuple(selected), threshold, nested, budget, names)
    worker = Worker(store, wanted, engine, precision)
    inputs = Inputs(files or (), text, input_format, encoding, text_column, id_column, keep_columns).expanded(
        is_output=destination.covers if destination else _is_standard_output,
        note=err.print,
    )
    if destination:
        execute: job.Executor = job.in_this_process if ray is None else Cluster(ray, workers)
        tally = job.save_to(destination, inputs, worker, err, overwrite=overwrite, execute=execute)
    else:
        with Path(output).open("wb") if output else nullcontext(sys.stdout.buffer) as file:
            tally = job.stream_to(file, output_format, inputs, worker, err, explain=explain)
    _report(tally, saved=destination is not None)


def _destination(
    output: str | None, format: OutputFormat, *, on_ray: bool, explain: bool
) -> "Destination | None":
    """None for what can only take a stream: standard output, a device or a pipe."""
    from gencner.batch.destination import Destination

    if not output:
        return None
    path = Path(output).expanduser()
    if path.exists() and not (path.is_file() or path.is_dir()):
        return None
    in_parts = output.endswith(("/", os.sep)) or path.is_dir() or (on_ray and not path.suffix)
    return Destination(path.resolve(), format, in_parts, explain)


def _is_standard_output(path: Path) -> bool:
    """After `extract docs > docs/out.jsonl`, a job would otherwise read its own output without end."""
    with suppress(OSError):
        return path.is_file() and os.path.samestat(path.stat(), os.fstat(sys.stdout.fileno()))
    return False


def _report(tally: "Tally", *, saved: bool) -> None:
    for line in tally.first_errors:
        err.print(f"error: {line}")
    if saved or tally.errors or not tally.documents:
        err.print(str(tally))
    if saved and tally.retriable:
        err.print(f"Run the same command again to retry the {tally.retriable:,} on which the models failed.")
    if tally.errors:
        raise Exit(SOME_RECORDS_FAILED)
