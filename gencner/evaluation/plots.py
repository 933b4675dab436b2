"""A summary's plots. Each is left out when the runs have nothing to show in it."""

from collections.abc import Callable, Sequence
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullFormatter, StrMethodFormatter

from gencner.evaluation.summary import Row, Summary

SIZE_INCHES = (8.0, 4.5)
DOTS_PER_INCH = 100
SMOOTHED_STEPS = 5
MAX_LOSS_PANELS = 8
_MODE_STYLES = {"fast": ("--", "s"), "generate": (":", "^")}


def draw_all(summary: Summary, folder: Path) -> dict[str, str]:
    """Returns the captions of the plots that were drawn, by file name."""
    drawn = {}
    for name, (caption, draw) in PLOTS.items():
        if figure := draw(summary):
            figure.suptitle(caption)
            figure.savefig(folder / name, dpi=DOTS_PER_INCH, metadata={"Software": None})
            drawn[name] = caption
        else:
            (folder / name).unlink(missing_ok=True)
    return drawn


def _f1_by_step(summary: Summary) -> Figure | None:
    if all(len(row.by_step) == 1 for row in summary.rows):
        return None
    figure, axes = _canvas("step", summary.headlines[0].partition(",")[0])
    for row in summary.rows:
        axes.plot(range(1, len(row.by_step) + 1), row.by_step, label=row.name, **_style(summary, row))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    figure.legend(loc="outside right center", frameon=False)
    return figure


def _forgetting(summary: Summary) -> Figure | None:
    rows = [(row, row.figures.forgetting) for row in summary.rows if row.figures and len(row.by_step) > 1]
    if not rows:
        return None
    figure, axes = _canvas("F1 points lost from a task's best to its last, mean over tasks", "")
    bars = axes.barh(
        [row.name for row, _ in rows],
        [abs(spread.mean) for _, spread in rows],
        xerr=[spread.sd for _, spread in rows] if summary.planned_runs > 1 else None,
        color=[_style(summary, row)["color"] for row, _ in rows],
    )
    axes.bar_label(bars, fmt="%.2f", padding=3)
    axes.margins(x=0.1)
    axes.invert_yaxis()
    return figure


def _f1_against_time(summary: Summary) -> Figure | None:
    rows = [(row, row.figures) for row in summary.rows if row.figures]
    if not rows:
        return None
    caveat = "" if summary.same_machine else " (not all on the same hardware)"
    figure, axes = _canvas(f"ms a sentence in bulk, at the last step{caveat}", summary.headlines[0])
    for row, figures in rows:
        style: dict[str, Any] = _style(summary, row) | {"linestyle": "", "markersize": 8}
        axes.plot(max(figures.batch_ms, 0.01), figures.headline[0].mean, label=row.name, **style)
    axes.set_xscale("log", subs=[])
    low, high = axes.get_xlim()
    axes.set_xlim(10 ** np.floor(np.log10(low)), 10 ** np.ceil(np.log10(high)))
    axes.xaxis.set(major_formatter=StrMethodFormatter("{x:g}"), minor_formatter=NullFormatter())
    figure.legend(loc="outside right center", frameon=False)
    return figure


def _first_losses(summary: Summary) -> Figure | None:
    """A panel for each task of the first order. The span models' losses are all sums over spans."""
    rows = [row for row in summary.rows if row.kind in ("fse", "spankl")]
    rows = [row for row in rows if row.runs[0].order == rows[0].runs[0].order]
    if not rows:
        return None
    tasks = max((row.runs[0].tasks for row in rows), key=len)[:MAX_LOSS_PANELS]
    figure = Figure(figsize=SIZE_INCHES, layout="constrained")
    columns = (len(tasks) + 1) // 2 if len(tasks) > 3 else len(tasks)
    panels = figure.subplots(-(-len(tasks) // columns), columns, sharey=True, squeeze=False).flatten()
    for step, (task, axes) in enumerate(zip(tasks, panels, strict=False)):
        axes.set(title=task, yscale="log")
        axes.grid(alpha=0.25)
        for row in rows:
            for losses in row.runs[0].first_losses[step : step + 1]:
                color, label = _style(summary, row)["color"], None if step else row.name
                axes.plot(range(1, len(losses) + 1), _smoothed(losses), color=color, label=label)
    for axes in panels[len(tasks) :]:
        axes.remove()
    figure.supxlabel("training step", fontsize="medium")
    figure.supylabel(f"loss, mean of the last {SMOOTHED_STEPS} steps", fontsize="medium")
    figure.legend(loc="outside right center", frameon=False)
    return figure


def _smoothed(losses: Sequence[float]) -> list[float]:
    return [float(np.mean(losses[max(0, end - SMOOTHED_STEPS) : end])) for end in range(1, len(losses) + 1)]


def _canvas(horizontal: str, vertical: str) -> tuple[Figure, Axes]:
    figure = Figure(figsize=SIZE_INCHES, layout="constrained")
    axes = figure.subplots()
    axes.set(xlabel=horizontal, ylabel=vertical, axisbelow=True)
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def _style(summary: Summary, row: Row) -> dict[str, Any]:
    """A method has one colour in every plot, and a mode one line and marker."""
    methods = list(dict.fromkeys(other.method for other in summary.rows))
    palette = colormaps["tab10" if len(methods) <= 10 else "tab20"]
    colours = dict(zip(methods, cycle(map(palette, range(palette.N)))))
    line, marker = _MODE_STYLES.get(row.mode, ("-", "o"))
    return {"color": colours[row.method], "linestyle": line, "marker": marker, "markersize": 4}


PLOTS: dict[str, tuple[str, Callable[[Summary], Figure | None]]] = {
    "f1-by-step.png": ("F1 by step", _f1_by_step),
    "forgetting.png": ("Forgetting", _forgetting),
    "f1-against-time.png": ("F1 against time", _f1_against_time),
    "first-losses.png": ("The loss with and without the fast expert", _first_losses),
}
