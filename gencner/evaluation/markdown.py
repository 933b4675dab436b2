"""A summary as Markdown tables."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import zip_longest

from gencner.evaluation.summary import Row, Spread, Summary

_SPAN_GROUPS = {
    "current": "this task",
    "earlier": "earlier tasks",
    "later": "later tasks",
    "plain": "no entity",
}


def render(summary: Summary, plots: Mapping[str, str]) -> str:
    """`plots` gives each image's caption by its file name."""
    blocks = [
        f"# {summary.title}",
        summary.note,
        *_results(summary),
        *_by_step(summary),
        *_growth(summary.rows),
        *_costs(summary),
        *(f"![{caption}]({name})" for name, caption in plots.items()),
        *_fast_expert(summary.rows),
        *_matrices(summary.rows),
        *_machines(summary.rows),
    ]
    return "\n\n".join(block.strip() for block in blocks if block) + "\n"


def _results(summary: Summary) -> Iterator[str]:
    """A single task has nothing to forget, and no gap."""
    is_continual = any(len(row.by_step) > 1 or not row.figures for row in summary.rows)
    headings = [*summary.headlines, *(["forgetting", "gap to the upper bound"] if is_continual else [])]
    lines = []
    for row in summary.rows:
        runs = f"{row.finished_runs} of {summary.planned_runs}"
        if figures := row.figures:
            spreads = [*figures.headline, figures.forgetting, figures.gap][: len(headings)]
            lines.append([row.name, *(_spread(spread, row.finished_runs) for spread in spreads), runs])
        else:
            lines.append([row.name, "", "", "", "", f"unfinished, {len(row.by_step)} step(s) done"])
    for name, published in summary.published.items():
        lines.append([f"*{name}, as published*", *(f"*{figure:.2f}*" for figure in published["figures"])])
    yield table(["method", *headings, "runs"], lines)
    yield "F1 is on exact offsets, ± the standard deviation where there are several orders or seeds." + (
        " Forgetting is a task's last F1 less its best, averaged over tasks. The gap is in the first figure."
        if is_continual
        else ""
    )
    if sources := dict.fromkeys(published["source"] for published in summary.published.values()):
        yield f"Published figures were not measured here. Sources: {'; '.join(sources)}."
    if not summary.same_data:
        yield "**The data changed between these runs, so they cannot be compared. Run the whole spec again.**"
    if summary.learns_from_test:
        yield "**The spec allows test texts that were learned from, so these figures may be too high.**"
    if versions := ", ".join(summary.code_versions):
        mixed = len(summary.code_versions) > 1
        yield (
            f"**The code changed during these runs: {versions}.**" if mixed else f"Code version: {versions}."
        )
    if summary.not_run:
        yield f"Not run, or run with other settings, data or code: {', '.join(summary.not_run)}."
    if summary.predictions_of:
        yield f"The files `step-N.jsonl.gz` hold the predictions of {summary.predictions_of}."


def _by_step(summary: Summary) -> Iterator[str]:
    steps = max(len(row.by_step) for row in summary.rows)
    if steps > 1:
        yield f"## By step: {summary.headlines[0].partition(',')[0]}"
        lines = [[row.name, *(f"{score:.2f}" for score in row.by_step)] for row in summary.rows]
        yield table(["method", *map(str, range(1, steps + 1))], lines)


def _growth(rows: Sequence[Row]) -> Iterator[str]:
    runs = {row.name: row.runs[0] for row in rows if len(row.runs[0].megabytes) > 1}
    if runs:
        yield "## By step: size and extraction time"
        yield (
            "In each method's first run: the megabytes that it keeps besides the published models, with "
            "weights in half precision, and its milliseconds for a sentence in bulk."
        )
        lines = [
            [
                name,
                *(f"{mb:.1f} MB, {ms:.1f} ms" for mb, ms in zip(run.megabytes, run.batch_ms, strict=False)),
            ]
            for name, run in runs.items()
        ]
        yield table(["method", *map(str, range(1, max(map(len, lines))))], lines)


def _costs(summary: Summary) -> Iterator[str]:
    lines, generated = [], []
    for row in summary.rows:
        if figures := row.figures:
            scores = (figures.last_offset_f1, figures.last_string_f1, figures.last_unseen_recall)
            times = (figures.training_seconds, figures.batch_ms, figures.latency_ms)
            cells = ("" if score is None else f"{score:.2f}" for score in scores)
            lines.append([row.name, *cells, *(f"{time:.1f}" for time in times)])
            if sequences := figures.usage.get("sequences"):
                tokens = figures.usage.get("tokens")
                faults = (str(figures.usage.get(fault, 0)) for fault in ("unparsed", "invented"))
                rates = (
                    "" if tokens is None else f"{tokens / n:.1f}" for n in (figures.documents, sequences)
                )
                generated.append([row.name, str(sequences), *rates, *faults])
    if lines:
        yield "## The last step, and time"
        scored = ["micro F1 on offsets", "micro F1 on string sets (PaDeLLM's)", "recall on unseen mentions"]
        yield table(
            ["method", *scored, "training, s", "ms a sentence, in bulk", "ms a sentence, alone"], lines
        )
        yield "On a CPU, gencner's filter runs in int8 on ONNX Runtime. The encoder baselines run on torch."
        if not summary.same_machine:
            yield "**The times compare only between methods that share a line under [Hardware](#hardware).**"
    if generated:
        counted = ["sequences", "tokens a sentence", "tokens a sequence"]
        faulty = ["unparsed answers", "answers with a mention not in the text"]
        yield table(["method", *counted, *faulty], generated)


def _fast_expert(rows: Sequence[Row]) -> Iterator[str]:
    lines = []
    for method, row in {row.method: row for row in rows}.items():
        run = row.runs[0]
        for task, groups in zip(run.tasks, run.fast_expert, strict=True):
            if groups:
                cells = (
                    f"{g.passed:.1f}% ({g.mean:.2f})" if (g := groups.get(key)) else ""
                    for key in _SPAN_GROUPS
                )
                lines.append([method, task, *cells])
    if lines:
        yield "## The fast expert on its own"
        yield (
            "Test spans of two words or more in each method's first run: the share that scores over 1/3, "
            "which for mentions is its recall, and the mean score. Non-entities have up to ten words."
        )
        yield table(["method", "after learning", *_SPAN_GROUPS.values()], lines)


def _matrices(rows: Sequence[Row]) -> Iterator[str]:
    runs = [(row.name, row.runs[0]) for row in rows if len(row.by_step) > 1]
    if runs:
        yield "## F1 by step and task"
    for name, run in runs:
        yield f"**{name}** (order {run.order}, seed {run.seed})"
        lines = [
            [str(step), *(f"{f1:.2f}" for f1 in scores)] for step, scores in enumerate(run.matrix, start=1)
        ]
        yield table(["step", *run.tasks], lines)


def _machines(rows: Sequence[Row]) -> Iterator[str]:
    yield "## Hardware"
    methods = {
        machine: dict.fromkeys(row.method for row in rows if machine in row.machines)
        for row in rows
        for machine in row.machines
    }
    yield "\n".join(f"- {machine}: {', '.join(names)}" for machine, names in methods.items())


def _spread(spread: Spread | None, runs: int) -> str:
    if spread is None:
        return ""
    return f"{spread.mean:.2f} ± {spread.sd:.2f}" if runs > 1 else f"{spread.mean:.2f}"


def table(headings: Sequence[str], lines: Sequence[Sequence[str]]) -> str:
    rule = ["---", *["--:"] * (len(headings) - 1)]
    padded = (
        [cell for cell, _ in zip_longest(line, headings, fillvalue="")] for line in [headings, rule, *lines]
    )
    return "\n".join(f"| {' | '.join(cells)} |" for cells in padded)
