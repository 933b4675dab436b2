"""`gencner eval`."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from gencner.cli import options
from gencner.cli.console import err, out
from gencner.errors import GencnerError, InputError

if TYPE_CHECKING:
    from gencner.evaluation.curriculum import Curriculum
    from gencner.evaluation.spec import Spec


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
    same_as: Annotated[
        str | None,
        Option("--same-as", metavar="VERSION", help="Keep the results and models of this earlier code."),
    ] = None,
) -> None:
    """Run a continual benchmark and write its report. Run it again to resume."""
    from gencner.evaluation.report import require_matplotlib, withdraw_outdated_report, write_report
    from gencner.evaluation.results import Basis, OutputFolder, digest
    from gencner.evaluation.spec import read_spec
    from gencner.evaluation.version import code_version

    spec, folder = read_spec(spec_file), OutputFolder.open(output)
    names = options.split_labels(only) or list(spec.methods)
    if unknown := [name for name in names if name not in spec.methods]:
        raise InputError(f"{spec_file} has no method {unknown[0]!r}. Its methods: {', '.join(spec.methods)}.")
    if same_as and not re.fullmatch("[0-9a-f]{12}", same_as):
        raise InputError(f"--same-as takes a code version as a report gives it, such as {code_version()}.")
    require_matplotlib()
    code, failures = same_as or code_version(), []
    if folder.basis and (earlier := folder.basis.code) != code:
        remedy = f"They are not used. If the change cannot affect a figure, add --same-as {earlier}."
        err.print(f"The code has changed since the results in {output} were made. {'' if report else remedy}")
    if not report:
        orders = _orders(spec, data)

        from gencner.evaluation.runner import run_methods

        folder = folder.on(Basis(code=code, data={order.order: digest(order) for order in orders}))
        withdraw_outdated_report(spec, folder)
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


def _orders(spec: "Spec", data: Path | None) -> "list[Curriculum]":
    from gencner.evaluation.corpora import DataFolder
    from gencner.evaluation.leaks import require_unseen_test
    from gencner.evaluation.protocols import curricula

    if data is None:
        raise InputError("Name the folder that holds the spec's files with --data, or add --report.")
    files = DataFolder(data, spec.sha256)
    require_unseen_test(spec, files)
    orders = curricula(spec.protocol, spec.sample, files)
    for warning in files.warnings():
        err.print(warning)
    return orders
