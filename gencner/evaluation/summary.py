"""From the stored runs to a report's rows: one for each method and mode, over its orders and seeds."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import product
from statistics import fmean, pstdev
from typing import Any

from pydantic import BaseModel, Field

from gencner.corpus.metrics import Counts
from gencner.evaluation.measures import Headline, StepCounts, backward_interference, headlines
from gencner.evaluation.results import Outcome, OutputFolder, RunResult, SpanGroup
from gencner.evaluation.spec import Spec

_Conditions = tuple[str, int, str | None]


class Spread(BaseModel):
    """`sd` is the population standard deviation over runs, as the papers give it."""

    mean: float
    sd: float


class RunSummary(BaseModel):
    """`matrix` has a row for each step, with the F1 of each task so far."""

    order: str
    seed: int
    tasks: list[str]
    matrix: list[list[float]]
    megabytes: list[float]
    batch_ms: list[float]
    fast_expert: list[dict[str, SpanGroup]]
    first_losses: list[list[float]] = Field(exclude=True)  # for a plot; the runs' own files keep them


class Figures(BaseModel):
    """Means over the finished runs. `usage` is summed over their last steps' `documents`."""

    headline: list[Spread]
    forgetting: Spread
    gap: Spread | None
    gap_by_step: list[float] | None
    last_offset_f1: float
    last_string_f1: float
    last_unseen_recall: float | None
    training_seconds: float
    batch_ms: float
    latency_ms: float
    documents: int
    usage: dict[str, int]


class Row(BaseModel):
    """If no run has finished there are no `figures`, and `runs` holds the one that came furthest."""

    name: str
    method: str
    mode: str
    kind: str
    settings: dict[str, Any]
    machines: list[str]
    finished_runs: int
    by_step: list[float]
    figures: Figures | None
    runs: list[RunSummary]


class Summary(BaseModel):
    title: str
    note: str
    headlines: list[str]
    planned_runs: int
    rows: list[Row]
    not_run: list[str]
    same_data: bool
    published: dict[str, Any]
    code_versions: list[str]
    learns_from_test: bool = Field(exclude=True)
    predictions_of: str | None = None

    @property
    def same_machine(self) -> bool:
        return len({machine for row in self.rows for machine in row.machines}) == 1


def stored_runs(spec: Spec, output: OutputFolder) -> dict[str, list[RunResult]]:
    def of(method: str) -> list[RunResult]:
        runs = (output.read(spec, method, order, seed) for order, seed in product(spec.orders, spec.seeds))
        return [run for run in runs if run and run.steps]

    return {method: of(method) for method in spec.methods}


def summarise(spec: Spec, runs: dict[str, list[RunResult]]) -> Summary:
    upper_bounds = {
        _conditions(run): run
        for name, method in reversed(spec.methods.items())
        for run in runs[name]
        if method.kind == "upper-bound" and run.is_finished
    }
    data = {(run.order, run.data) for own in runs.values() for run in own}
    steps = [step for own in runs.values() for run in own for step in run.steps]
    machines = [machine for step in steps for machine in (step.machine, step.training.machine)]
    return Summary(
        title=spec.title,
        note=spec.note,
        headlines=[headline.name for headline in headlines(spec.protocol)],
        planned_runs=len(spec.orders) * len(spec.seeds),
        rows=[
            _row(spec, own, mode, upper_bounds)
            for own in runs.values()
            if own
            for mode in own[0].steps[0].outcomes
        ],
        not_run=[name for name, own in runs.items() if not own],
        same_data=len(data) == len({order for order, _ in data}),
        code_versions=sorted({machine["code"] for machine in machines if "code" in machine}),
        published={name: published.model_dump() for name, published in spec.published.items()},
        learns_from_test=spec.allow_seen_test,
    )


def _conditions(run: RunResult) -> _Conditions:
    """What a run must share with an upper bound for their gap to measure continual learning."""
    return run.order, run.seed, run.settings.get("encoder")


def _row(spec: Spec, runs: list[RunResult], mode: str, upper_bounds: dict[_Conditions, RunResult]) -> Row:
    finished = [run for run in runs if run.is_finished]
    shown = finished or [max(runs, key=lambda run: len(run.steps))]
    method, both = runs[0].method, headlines(spec.protocol)
    machines = {
        "{hardware}; torch {torch}, transformers {transformers}".format(**machine)
        for run in shown
        for step in run.steps
        for machine in (step.machine, step.training.machine)
        if machine
    }
    return Row(
        name=f"{method}, {mode}" if len(runs[0].steps[0].outcomes) > 1 else method,
        method=method,
        mode=mode,
        kind=spec.methods[method].kind,
        settings=runs[0].settings,
        machines=sorted(machines),
        finished_runs=len(finished),
        by_step=_means([_scores(run, mode, both[0]) for run in shown]),
        figures=_figures(finished, mode, both, upper_bounds) if finished else None,
        runs=[
            RunSummary(
                order=run.order,
                seed=run.seed,
                tasks=[step.task for step in run.steps],
                matrix=[[round(f1, 2) for f1 in row] for row in _matrix(run, mode)],
                megabytes=[round(step.size / 1e6, 1) for step in run.steps if step.size],
                batch_ms=[round(_batch_ms(step.outcomes[mode]), 2) for step in run.steps],
                fast_expert=[step.fast_expert for step in run.steps],
                first_losses=[step.training.losses for step in run.steps],
            )
            for run in shown
        ],
    )


def _batch_ms(outcome: Outcome) -> float:
    return 1000 * outcome.seconds / outcome.documents


def _figures(
    runs: Sequence[RunResult],
    mode: str,
    both: Sequence[Headline],
    upper_bounds: dict[_Conditions, RunResult],
) -> Figures:
    last = [run.steps[-1].outcomes[mode] for run in runs]
    gaps = [
        [
            own - best
            for own, best in zip(_scores(run, mode, both[0]), _scores(bound, "", both[0]), strict=True)
        ]
        for run in runs
        if (bound := upper_bounds.get(_conditions(run))) and bound is not run
    ]
    usage: Counter[str] = Counter()
    for outcome in last:
        usage.update(outcome.usage)
    return Figures(
        headline=[_spread(line.over_steps(_scores(run, mode, line)) for run in runs) for line in both],
        forgetting=_spread(fmean(backward_interference(_matrix(run, mode))) for run in runs),
        gap=_spread(map(both[0].over_steps, gaps)) if gaps else None,
        gap_by_step=_means(gaps) if gaps else None,
        last_offset_f1=_mean(_counts(run, mode, "offsets")[-1].micro() for run in runs),
        last_string_f1=_mean(_counts(run, mode, "strings")[-1].micro() for run in runs),
        # The upper bound has seen mentions that the others have not.
        last_unseen_recall=None if runs[0].settings.get("kind") == "upper-bound" else _unseen_recall(last),
        training_seconds=_mean(sum(step.training.seconds for step in run.steps) for run in runs),
        batch_ms=_mean(map(_batch_ms, last)),
        latency_ms=_mean(outcome.latency_ms or 0 for outcome in last),
        documents=sum(outcome.documents for outcome in last),
        usage=dict(usage),
    )


def _unseen_recall(outcomes: Sequence[Outcome]) -> float | None:
    counts = (Counts(*own) for outcome in outcomes for own in outcome.counts.get("unseen", {}).values())
    total = sum(counts, Counts())
    return round(total.recall, 2) if total.gold else None


def _counts(run: RunResult, mode: str, measure: str) -> list[StepCounts]:
    return [
        StepCounts(
            {label: Counts(*counts) for label, counts in step.outcomes[mode].counts[measure].items()},
            [earlier.labels for earlier in run.steps[:number]],
        )
        for number, step in enumerate(run.steps, start=1)
    ]


def _scores(run: RunResult, mode: str, headline: Headline) -> list[float]:
    return [headline.of_step(counts) for counts in _counts(run, mode, headline.measure)]


def _matrix(run: RunResult, mode: str) -> list[list[float]]:
    return [counts.by_task() for counts in _counts(run, mode, "offsets")]


def _mean(values: Iterable[float]) -> float:
    return round(fmean(values), 2)


def _means(rows: Sequence[Sequence[float]]) -> list[float]:
    return [_mean(column) for column in zip(*rows, strict=True)]


def _spread(values: Iterable[float]) -> Spread:
    listed = list(values)
    return Spread(mean=_mean(listed), sd=round(pstdev(listed), 2))
