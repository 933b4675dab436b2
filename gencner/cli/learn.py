"""`gencner learn`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from gencner.cli.console import out
from gencner.cli.options import Encoding, Format, LabelMap, Scheme, WriteStore, split_labels
from gencner.errors import InputError


def learn(
    task: Annotated[str, Argument(metavar="TASK", help="A name for this group of labels.")],
    adapters: WriteStore,
    train: Annotated[
        list[str] | None, Option(metavar="FILE", help="Text labelled with the new types. May repeat.")
    ] = None,
    dev: Annotated[
        str | None, Option(metavar="FILE", help="To fit on, in place of cross-validation.")
    ] = None,
    labels: Annotated[
        str | None,
        Option(
            metavar="A,B", help="The file's labels to learn. With no file, labels to learn from their names."
        ),
    ] = None,
    terms: Annotated[Path | None, Option(metavar="FILE", help="A table of term and label, to match.")] = None,
    pattern: Annotated[
        list[str] | None, Option(metavar="LABEL=REGEX", help="A regular expression to match. May repeat.")
    ] = None,
    quick: Annotated[bool, Option("--quick", help="Fit the filter's expert alone, in seconds.")] = False,
    label_map: LabelMap = None,
    rehearse: Annotated[
        Path | None,
        Option(metavar="PATH", help="Text without the new types, as a file or a folder."),
    ] = None,
    same_domain: Annotated[
        bool, Option("--same-domain", help="All tasks serve text like this, so use no background.")
    ] = False,
    replace: Annotated[
        bool, Option("--replace", help="Learn an existing task anew. Its terms and patterns stay.")
    ] = False,
    always_ask: Annotated[
        bool, Option("--always-ask", help="In cascade, ask the generator every time.")
    ] = False,
    budget: Annotated[
        float, Option(min=0, max=1, help="The largest share of pairs that cascade may ask about.")
    ] = 1.0,
    check: Annotated[str | None, Option(metavar="FILE", help="Text labelled for the earlier tasks.")] = None,
    min_f1: Annotated[
        float | None, Option(min=0, max=100, help="The least held-out F1 to go live with. Without it, 20.")
    ] = None,
    max_taken: Annotated[
        float, Option(min=0, max=100, help="The most percent of an unrelated label's mentions to take.")
    ] = 5.0,
    max_drop: Annotated[float | None, Option(help="The most F1 an earlier task may lose on --check.")] = None,
    seed: int = 0,
    filter_epochs: Annotated[float | None, Option(help="Passes over the text, for the filter.")] = None,
    generator_epochs: Annotated[float | None, Option(help="Passes over the text, for the generator.")] = None,
    preset: Annotated[str | None, Option(help="For a new store: cpu (the default) or gpu.")] = None,
    base_model: Annotated[str | None, Option(metavar="ID", help="For a new store: the generator.")] = None,
    encoder: Annotated[
        str | None, Option(metavar="ID", help="The encoder that this task's filter reads.")
    ] = None,
    load_in_4bit: Annotated[bool, Option("--load-in-4bit", help="For a new store: QLoRA.")] = False,
    encoding: Encoding = "utf-8",
    format: Format = None,
    scheme: Scheme = None,
) -> None:
    """Learn a task from labelled text, names, terms or patterns. If stopped, the same command resumes."""
    import gencner

    report = gencner.learn(
        task,
        train=train[0] if train and len(train) == 1 else train or None,
        adapters=adapters,
        dev=dev,
        labels=split_labels(labels),
        terms=terms,
        patterns=pattern,
        quick=quick,
        label_map=label_map,
        rehearse=None if rehearse is None else _texts_in(rehearse, encoding),
        same_domain=same_domain,
        replace=replace,
        always_ask=always_ask,
        budget=budget,
        check=check,
        min_f1=min_f1,
        max_taken=max_taken,
        max_drop=max_drop,
        seed=seed,
        filter_epochs=filter_epochs,
        generator_epochs=generator_epochs,
        preset=preset,
        base_model=base_model,
        encoder=encoder,
        load_in_4bit=load_in_4bit,
        encoding=encoding,
        format=format,
        scheme=scheme,
        progress=True,
    )
    out.print(f"{report}\nIt is live in {adapters}, as version {report.version}.", soft_wrap=True)


def _texts_in(path: Path, encoding: str) -> Iterator[str]:
    """As `extract` reads them."""
    from gencner.batch.inputs import Inputs

    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path after --rehearse.")
    try:
        for record in Inputs([path], encoding=encoding).expanded(lambda _: False, lambda note: None):
            if record.text is None:
                raise InputError(f"{record.place}: {record.error}")
            yield record.text
    except InputError as error:
        raise InputError(
            f"--rehearse takes what `gencner extract` reads without options, which says:\n{error}"
        ) from error
