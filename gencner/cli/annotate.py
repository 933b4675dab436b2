"""`gencner annotate`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from gencner.cli import asking, options
from gencner.cli.console import SHOWN_FAILURES, SOME_RECORDS_FAILED, err, out
from gencner.errors import InputError
from gencner.llm.chat import PARALLEL_REQUESTS, SHOTS


def annotate(
    files: options.Texts,
    labels: Annotated[
        str,
        Option("--labels", metavar="A,B", help="The labels to find, each as NAME or as NAME: DESCRIPTION."),
    ],
    url: asking.Url,
    model: asking.Model,
    output: Annotated[Path, Option("--output", metavar="FILE", help="The .jsonl file to write.")],
    instructions: asking.Instructions = "",
    examples: asking.Examples = None,
    label_map: options.LabelMap = None,
    shots: asking.Shots = SHOTS,
    nested: options.Nested = False,
    max_tokens: asking.MaxTokens = None,
    parallel: asking.Parallel = PARALLEL_REQUESTS,
    fresh: asking.Fresh = False,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace an output that is not as annotate left it.")
    ] = False,
    text_column: options.TextColumn = "text",
    id_column: options.IdColumn = None,
    encoding: options.Encoding = "utf-8",
    input_format: options.InputFormatOption = None,
) -> None:
    """Have an LLM label texts, in a file that learn reads. The same command resumes a job that stopped."""
    from gencner.batch.inputs import Inputs
    from gencner.llm import annotate as llm

    inputs = Inputs(
        files, format=input_format, encoding=encoding, text_column=text_column, id_column=id_column
    ).expanded(is_output=lambda path: path.resolve() == output.expanduser().resolve(), note=err.print)
    records = list(inputs)
    unread = [(record.place, record.error) for record in records if record.error]
    if unread and len(unread) == len(records):
        raise InputError(": ".join(unread[0]))
    with asking.progress() as on_progress:
        report = llm.annotate(
            ({"id": record.id, "text": record.text} for record in records if not record.error),
            labels=options.split_labels(labels) or [],
            url=url,
            model=model,
            output=output,
            instructions=instructions,
            examples=examples,
            label_map=label_map,
            encoding=encoding,
            shots=shots,
            nested=nested,
            max_tokens=max_tokens,
            parallel=parallel,
            fresh=fresh,
            overwrite=overwrite,
            on_progress=on_progress,
        )
    for line in (
        f"{report.texts - len(report.failures):,} of {len(records):,} texts are model-labelled in {output}.",
        f"Mentions: {_listed(report.mentions)}.",
        f"Mentions that could not be aligned: {_listed(report.unaligned) or 'none'}.",
        str(report.usage),
    ):
        out.print(line, soft_wrap=True)
    for place, cause in [*unread[:SHOWN_FAILURES], *report.failures[:SHOWN_FAILURES]]:
        err.print(f"error: {place}: {cause}")
    if report.failures:
        err.print(
            f"Run the same command again to retry the {len(report.failures):,} on which the LLM failed."
        )
    if unread or report.failures:
        raise Exit(SOME_RECORDS_FAILED)


def _listed(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items())
