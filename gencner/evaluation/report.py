"""Writing the report from the stored results. It needs no model and no corpus."""

import json
from pathlib import Path

from gencner.errors import InputError
from gencner.evaluation.markdown import render
from gencner.evaluation.results import OutputFolder, RunResult
from gencner.evaluation.spec import Spec
from gencner.evaluation.summary import Summary, stored_runs, summarise
from gencner.system.disk import write_atomically
from gencner.system.packages import is_installed

MARKDOWN = "report.md"
JSON = "report.json"


def require_matplotlib() -> None:
    if not is_installed("matplotlib"):
        raise InputError("The report's plots need matplotlib. Install it with `pip install matplotlib`.")


def write_report(spec: Spec, output: OutputFolder) -> Path | None:
    """The Markdown file, or nothing if no run has a result yet."""
    from gencner.evaluation.plots import draw_all

    if not any(stored_runs(spec, output).values()):
        return None
    with output.lock():
        runs = stored_runs(spec, output)  # again, as another process may have written since
        summary = summarise(spec, runs)
        summary.predictions_of = _keep_headline_predictions(summary, runs, output)
        plots = draw_all(summary, output.root)
        write_atomically(output.root / JSON, f"{summary.model_dump_json(indent=1)}\n".encode())
        write_atomically(output.root / MARKDOWN, render(summary, plots).encode())
    return output.root / MARKDOWN


def withdraw_outdated_report(spec: Spec, output: OutputFolder) -> None:
    """Otherwise the old figures would outlast a new run that fails."""
    from gencner.evaluation.plots import PLOTS

    if not any(stored_runs(spec, output).values()):
        for name in (MARKDOWN, JSON, *PLOTS):
            (output.root / name).unlink(missing_ok=True)
        for predictions in output.root.glob("step-*.jsonl.gz"):
            predictions.unlink()


def _keep_headline_predictions(
    summary: Summary, runs: dict[str, list[RunResult]], output: OutputFolder
) -> str | None:
    """The headline is the first finished row in the spec's own order, and so never chosen by its score."""
    row = next((row for row in summary.rows if row.figures), None)
    if row is None:
        return None
    run = next(run for run in runs[row.method] if run.is_finished)
    sources = [output.predictions_file(run, row.mode, step) for step in range(1, len(run.steps) + 1)]
    if not all(source.exists() for source in sources):
        return _kept_before(output)
    for source in sources:
        write_atomically(output.root / source.name, source.read_bytes())
    return f"{row.name} (order {run.order}, seed {run.seed})"


def _kept_before(output: OutputFolder) -> str | None:
    """Results are shared without `predictions/`, and the kept files are then still the last report's."""
    report = output.root / JSON
    return json.loads(report.read_bytes()).get("predictions_of") if report.exists() else None
