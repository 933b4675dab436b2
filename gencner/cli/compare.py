"""`gencner compare`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from gencner.cli import asking, options
from gencner.cli.console import err, out
from gencner.errors import InputError
from gencner.llm.chat import PARALLEL_REQUESTS, SHOTS

if TYPE_CHECKING:
    from gencner.llm.comparison import Comparison

SHOWN_DIFFERENCES = 10
CONTEXT_CHARS = 30


def compare(
    gold: Annotated[str, Argument(metavar="GOLD", help="A labelled file that the store has not learned.")],
    url: asking.Url,
    model: asking.Model,
    adapters: options.ReadStore = None,
    output: Annotated[
        Path | None, Option("--output", metavar="FILE", help="Also write the comparison as an .html page.")
    ] = None,
    price: Annotated[
        str | None,
        Option("--price", metavar="IN/OUT", help="The price of a million tokens, as in 0.15/0.60."),
    ] = None,
    sample: Annotated[
        int | None, Option("--sample", min=1, metavar="N", help="Use this many texts, drawn at random.")
    ] = None,
    labels: options.Labels = None,
    label_map: options.LabelMap = None,
    mode: options.ModeOption = "cascade",
    engine: options.EngineOption = "auto",
    nested: options.Nested = False,
    instructions: asking.Instructions = "",
    examples: asking.Examples = None,
    shots: asking.Shots = SHOTS,
    max_tokens: asking.MaxTokens = None,
    parallel: asking.Parallel = PARALLEL_REQUESTS,
    fresh: asking.Fresh = False,
    as_json: options.AsJson = False,
    encoding: options.Encoding = "utf-8",
    format: options.Format = None,
    scheme: options.Scheme = None,
) -> None:
    """Compare a store with an LLM on a labelled file: F1, time, tokens and cost."""
    if output and (output.suffix.lower() not in (".html", ".htm") or output.is_dir()):
        raise InputError(f"--output writes a web page, and {output} is no .html file. For JSON, add --json.")
    prices = None if price is None else _prices(price)

    from gencner.llm import compare as llm
    from gencner.system.disk import write_atomically

    with asking.progress() as on_progress:
        comparison = llm.compare(
            gold,
            url=url,
            model=model,
            adapters=adapters,
            labels=options.split_labels(labels),
            label_map=label_map,
            sample=sample,
            mode=mode,
            engine=engine,
            nested=nested,
            instructions=instructions,
            examples=examples,
            shots=shots,
            price=prices,
            max_tokens=max_tokens,
            parallel=parallel,
            fresh=fresh,
            encoding=encoding,
            format=format,
            scheme=scheme,
            on_progress=on_progress,
        )
    if as_json:
        print(json.dumps(comparison.to_dict(), indent=2))
    else:
        _print(comparison)
    if output:
        write_atomically(output.expanduser(), comparison.to_html().encode())
        err.print(f"The whole comparison is in {output}.")
    elif not as_json and sum(len(d.mentions) for d in comparison.differences) > SHOWN_DIFFERENCES:
        err.print("To see every difference, add --output comparison.html. The LLM is not asked again.")


def _prices(price: str) -> tuple[float, float]:
    try:
        for_input, for_output = (float(part.strip(" $€£")) for part in price.split("/"))
    except ValueError as error:
        raise InputError(
            f"Cannot read --price {price!r}. Give the price of a million tokens in and out, as in 0.15/0.60."
        ) from error
    return for_input, for_output


def _print(comparison: "Comparison") -> None:
    from rich.table import Column, Table

    from gencner.llm.comparison import HEADINGS

    figures = [Column(name, justify="right") for name in HEADINGS[1:]]
    table = Table(Column(HEADINGS[0], overflow="fold"), *figures, box=None, pad_edge=False)
    for cells in comparison.table():
        table.add_row(*cells)
    out.print(f"{comparison.title}\n", soft_wrap=True)
    out.print(table)
    out.print("\n".join(["", *comparison.notes()]), soft_wrap=True)
    disputed = [(d, mention) for d in comparison.differences for mention in d.mentions]
    for difference, mention in disputed[:SHOWN_DIFFERENCES]:
        text, start, end = difference.text, mention.start, mention.end
        before, after = text[max(0, start - CONTEXT_CHARS) : start], text[end : end + CONTEXT_CHARS]
        context = " ".join(f"{before}[{text[start:end]} · {mention.label}]{after}".split())
        source = f"{difference.source}:" if difference.source else ""
        out.print(f"  {source}{difference.line}: {mention.verdict}: {context}", soft_wrap=True)
