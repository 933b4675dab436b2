"""The `gencner` command. Each command imports its work when it runs, so that --help is instant."""

import io
import os
import sys
from typing import Annotated

import typer

from gencner.cli.annotate import annotate
from gencner.cli.check import check
from gencner.cli.compare import compare
from gencner.cli.console import err
from gencner.cli.eval import eval
from gencner.cli.extract import ExtractCommand, extract
from gencner.cli.learn import learn
from gencner.cli.score import score
from gencner.cli.serve import serve
from gencner.cli.sharing import add, export
from gencner.cli.store import forget, init, prune, rollback, tasks
from gencner.cli.suggest import suggest
from gencner.errors import GencnerError

app = typer.Typer(
    help="Entity extraction that learns new types one at a time.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command(cls=ExtractCommand)(extract)
_ON_TEXTS = (serve, learn, suggest, annotate, score, compare, check)
_ON_STORES = (init, tasks, add, export, forget, rollback, prune)
for command in (*_ON_TEXTS, *_ON_STORES, eval):
    app.command()(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"gencner {version('gencner')}")
        raise typer.Exit


@app.callback()
def _common_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # looking for them reads every installed package
    # On a CPU, torch keeps a compiled kernel for every shape of batch that it has seen, up to this many.
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "64")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="gencner")
    except (GencnerError, OSError) as error:
        err.print(f"error: {error}")
        sys.exit(1)
