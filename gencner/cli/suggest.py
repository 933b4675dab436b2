"""`gencner suggest`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from gencner.batch.formats import InputFormat
from gencner.cli import options
from gencner.cli.console import err, out
from gencner.cli.extract import SOME_RECORDS_FAILED
from gencner.learning.suggestions import SuggestionFormat

SHOWN_FAILURES = 5


def suggest(
    files: Annotated[
        list[Path], Argument(metavar="TEXTS", help="Files and folders, as for extract; - is standard input.")
    ],
    task: Annotated[str, Option("--task", metavar="TASK", help="The task to improve.")],
    count: Annotated[int, Option("--count", metavar="N", help="How many texts to choose.")],
    output: Annotated[Path, Option("--output", metavar="FILE", help="A .jsonl, .json, .xlsx or .csv file.")],
    adapters: options.ReadStore = None,
    skip: Annotated[
        list[str] | None, Option(metavar="LABELLED", help="Texts that have their labels. May repeat.")
    ] = None,
    output_format: Annotated[
        SuggestionFormat | None, Option(help="Without it, the ending decides: .json is label-studio.")
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the output if it exists.")] = False,
    text_column: Annotated[str, Option(metavar="NAME", help="The column or field with the text.")] = "text",
    id_column: Annotated[
        str | None, Option(metavar="NAME", help="The column or field with the id. Without it, id.")
    ] = None,
    encoding: Annotated[str, Option(help="The encoding of TEXTS.")] = "utf-8",
    input_format: Annotated[
        InputFormat | None, Option(help="Without it, each file's ending decides.")
    ] = None,
) -> None:
    """Choose the texts that would teach a task most, and write them pre-labelled, for you to correct."""
    import gencner
    from gencner.batch.inputs import Inputs
    from gencner.errors import InputError
    from gencner.system.progress import Pace, showing
    from gencner.system.terminal import inert

    target = output.expanduser().resolve()
    if any(Path(name).resolve() == target for name in skip or ()):
        raise InputError(f"{output} holds your labels, and is the output too. Write to another file.")
    inputs = Inputs(
        files, format=input_format, encoding=encoding, text_column=text_column, id_column=id_column
    ).expanded(is_output=lambda path: path.resolve() == target, note=lambda note: err.print(inert(note)))
    read = unread = 0

    def texts() -> Iterator[dict[str, object]]:
        nonlocal read, unread
        with showing(Pace("texts"), err) as on_step:
            for record in inputs:
                if record.error:
                    if (unread := unread + 1) <= SHOWN_FAILURES:
                        err.print(inert(f"error: {record.place}: {record.error}"))
                else:
                    on_step(read := read + 1, None, None)
                    yield {"id": record.id, "text": record.text}

    chosen = gencner.suggest(
        texts(),
        task=task,
        count=count,
        adapters=adapters,
        skip=skip,
        output=output,
        output_format=output_format,
        overwrite=overwrite,
    )
    marked = sum(bool(each.entities) for each in chosen)
    no_more = " No other text is new and unlike these." * (len(chosen) < count)
    out.print(
        f"Read {read:,} texts, and wrote {len(chosen):,} suggestions to {output}.{no_more}\n"
        f"{marked:,} have an entity. The labels are the task's guesses: correct them before you learn.",
        soft_wrap=True,
    )
    if unread:
        err.print(f"Records that could not be read: {unread:,}.")
        raise Exit(SOME_RECORDS_FAILED)
