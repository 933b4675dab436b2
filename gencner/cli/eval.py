"""`gencner eval`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from gencner.cli import options
from gencner.cli.console import err, out
from gencner.errors import GencnerError, InputError


def eval(
    spec_file: Annotated[Path, Argument(metavar="SPEC", help="A TOML file with a protocol and its methods.")],
    output: Annotated[Path, Option("--output", metavar="DIR", help="Where the results and the report go.")],
    data: Annotated[
        Path | None, Option("--data", metavar="DIR", help="The folder that holds the spec's files.")
    ] = None,
    only: Annotated[str | None, Option("--only", metavar="A,B", help="Run only these methods.")] = None,
    work: Annotated[
        Path | None, Option("--work", metavar="DIR", help="Where trained models go. Without it, OUTPUT/work.")
    ] = None,
    report: Annotated[
        bool, Option("--report", help="Run nothing: write the report from the results in OUTPUT.")
    ] = False,
) -> None:
    """Run a continual benchmark and write its report. Run it again to resume."""
    from gencner.evaluation.report import require_matplotlib, write_report
    from gencner.evaluation.results import OutputFolder
    from gencner.evaluation.spec import read_spec

    spec, folder = read_spec(spec_file), OutputFolder(output)
    names = options.split_labels(only) or list(spec.methods)
    if unknown := [name for name in names if name not in spec.methods]:
        raise InputError(f"{spec_file} has no method {unknown[0]!r}. Its methods: {', '.join(spec.methods)}.")
    require_matplotlib()
    failures = []
    if not report:
        if data is None:
            raise InputError("Name the folder that holds the spec's files with --data, or add --report.")
        from gencner.evaluation.corpora import DataFolder
        from gencner.evaluation.protocols import curricula

        orders = curricula(spec.protocol, spec.sample, DataFolder(data, spec.sha256))

        from gencner.evaluation.runner import run_methods

        output.mkdir(parents=True, exist_ok=True)
        failures = run_methods(spec, names, orders, folder, work or output / "work")
    if written := write_report(spec, folder):
        out.print(written.read_text(encoding="utf-8").partition("\n\n## ")[0], soft_wrap=True)
        err.print(f"The whole report is in {written}.")
    elif report:
        raise InputError(f"{output} holds no result of {spec_file} as it is now. Run it without --report.")
    if failures:
        raise GencnerError(
            "\n  ".join(["These runs did not finish. The same command resumes them.", *failures])
        )
