"""What the scripts of this folder share as commands."""

import sys
from collections.abc import Callable

import typer

from gencner import GencnerError


def run_script(main: Callable[..., None]) -> None:
    try:
        typer.run(main)
    except (GencnerError, OSError) as error:
        sys.exit(f"error: {error}")
