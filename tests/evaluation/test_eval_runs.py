"""Every encoder method on the tiny models, run once through the command: what they learn and report."""

import copy
import gzip
import json
import shutil
from unittest import mock

import pytest
from typer.testing import CliRunner

from gencner.cli import app
from gencner.errors import GencnerError
from gencner.evaluation.methods.spans import SpanMethod
from support import toy
from support.bench import Bench, tokenised

pytestmark = pytest.mark.slow

METHODS = ["gencner", "fse", "spankl", "spt", "extendner", "fine-tuning", "upper-bound"]


@pytest.fixture(scope="module")
def compared(tmp_path_factory, tiny_models):
    methods = [*(f"{name} = {{}}" for name in METHODS), 'no-cpfd = { kind = "spt", cpfd = false }']
    methods.append('fitted = { kind = "fse", fit_threshold = true }')
    bench = Bench(tmp_path_factory.mktemp("eval"), tiny_models, "\n".join(methods))
    return bench, bench.run()


@pytest.mark.parametrize(
    "name", ["gencner, cascade", "gencner, fast", "fse", "spankl", "extendner", "spt", "no-cpfd"]
)
def test_a_continual_method_learns_the_new_task_and_keeps_the_old(compared, name):
    (first,), (old, new) = compared[1][name]["runs"][0]["matrix"]
    assert min(first, old, new) > 45  # a random encoder 32 wide can do little better


def test_cpfds_terms_change_nothing_before_there_is_a_teacher(compared):
    plain, extended = (compared[1][name]["runs"][0]["matrix"] for name in ("no-cpfd", "spt"))
    assert plain[0] == extended[0]
    assert plain[1] != extended[1]


def test_a_fitted_baseline_decides_at_each_tasks_own_threshold(compared, tmp_path):
    bench = copy.copy(compared[0])
    bench.output = shutil.copytree(bench.output, tmp_path / "out", ignore=shutil.ignore_patterns("runs"))
    for path in bench.output.glob("work/*/model-*/thresholds.json"):
        path.write_text(json.dumps(json.loads(path.read_text()) | {"person": 1 - 1e-12}))
    assert bench.run("--only", "fse,fitted")["fse"]["runs"][0]["matrix"][1][0] > 45
    people, places = bench.run("--report")["fitted"]["runs"][0]["matrix"][1]
    assert people == 0 and places > 45


def test_a_task_of_gencner_adds_more_to_the_size_than_a_baselines_does(compared):
    bench, rows = compared
    ours, theirs = (
        [
            step["size"]
            for step in json.loads((bench.output / f"runs/{m}.perm0.seed0.json").read_text())["steps"]
        ]
        for m in ("gencner", "fse")
    )
    assert ours[1] - ours[0] > theirs[1] - theirs[0] > 0
    run = rows["fse"]["runs"][0]
    assert (
        f"{theirs[1] / 1e6:.1f} MB, {run['batch_ms'][1]:.1f} ms |" in (bench.output / "report.md").read_text()
    )


def test_fine_tuning_forgets_and_falls_short_of_the_upper_bound(compared):
    plain, bound = (compared[1][name]["figures"] for name in ("fine-tuning", "upper-bound"))
    assert plain["forgetting"]["mean"] < -30
    assert plain["gap"]["mean"] == pytest.approx(
        plain["headline"][0]["mean"] - bound["headline"][0]["mean"], abs=0.02
    )


def test_the_kept_predictions_give_the_reported_score(compared):
    bench, rows = compared
    predicted = [json.loads(line) for line in gzip.open(bench.output / "step-2.jsonl.gz")]  # noqa: SIM115
    hits = total = 0
    for record, guesses in zip(tokenised(40, seed=2), predicted, strict=True):
        text = record["text"]
        gold = {
            (text[: e["start"]].count(" "), text[: e["end"]].count(" ") + 1, e["label"])
            for e in record["entities"]
            if e["label"] != "drug"
        }
        hits += len(gold & set(map(tuple, guesses)))
        total += len(gold) + len(guesses)
    assert rows["gencner, cascade"]["figures"]["last_offset_f1"] == pytest.approx(
        200 * hits / total, abs=0.01
    )


def test_the_report_has_its_plots_and_the_fast_experts_scores(compared):
    bench, rows = compared
    report = (bench.output / "report.md").read_text()
    for plot in ("f1-by-step", "forgetting", "f1-against-time", "first-losses"):
        assert f"({plot}.png)" in report
        assert (bench.output / f"{plot}.png").read_bytes().startswith(b"\x89PNG")
    first, second = rows["fse"]["runs"][0]["fast_expert"]
    assert (list(first), list(second)) == (["current", "later", "plain"], ["current", "earlier", "plain"])
    assert second["current"]["mean"] > second["plain"]["mean"]
    assert rows["spankl"]["runs"][0]["fast_expert"] == [{}, {}]
    assert "too high" not in report


def test_results_hold_no_text_and_no_path(compared):
    bench, _ = compared
    for path in [*bench.output.glob("report.*"), *bench.output.glob("runs/*")]:
        content = path.read_text()
        assert str(bench.folder.parent) not in content
        assert not any(name in content for name in toy.NAMES["organization"])


def test_methods_that_begin_alike_share_their_first_model(compared):
    # FSE shares one with the upper bound, ExtendNER one with fine-tuning, and SPT one with its variant.
    # FSE with fitted thresholds shares both.
    assert len(list(compared[0].output.glob("work/*/model-*/"))) == 2 * len([*METHODS, "no-cpfd"]) - 3


def test_the_report_is_written_again_without_data_or_models(compared, tmp_path):
    bench, _ = compared
    moved = shutil.copytree(
        bench.output, tmp_path / "out", ignore=shutil.ignore_patterns("work", "predictions", "*.md")
    )
    result = CliRunner().invoke(
        app, ["eval", str(bench.folder / "spec.toml"), "--output", str(moved), "--report"]
    )
    assert "| fine-tuning |" in result.stdout
    assert (moved / "report.md").read_text() == (bench.output / "report.md").read_text()


def test_kept_predictions_are_not_credited_to_a_run_that_did_not_write_them(compared, tmp_path, tiny_models):
    bench = Bench(tmp_path, tiny_models, "fse = {}")
    shutil.copytree(compared[0].output, bench.output, ignore=shutil.ignore_patterns("work", "predictions"))
    assert list(bench.run("--report")) == ["fse"]
    assert "predictions of gencner, cascade" in (bench.output / "report.md").read_text()


def test_another_order_trains_no_adapter_again(compared, tmp_path, tiny_models):
    bench = Bench(tmp_path, tiny_models, "")
    bench.write_spec('gencner = { modes = ["fast"] }', lambda spec: spec.replace("[0, 1]", "[1, 0]"))
    work = compared[0].output / "work"
    assert bench.run("--work", work)["gencner"]["runs"][0]["tasks"] == ["places", "people"]
    assert len(list(work.glob("*/adapter-*/"))) == 2


def test_a_stopped_run_resumes_to_the_same_figures(compared, tmp_path, tiny_models):
    bench, learn, learned = Bench(tmp_path, tiny_models, "fse = {}\nspankl = {}"), SpanMethod.learn, []

    def stop_once(self, tasks, previous, folder):
        learned.append(tasks[-1].task)
        if len(learned) == 2:
            raise InterruptedError
        return learn(self, tasks, previous, folder)

    with mock.patch.object(SpanMethod, "learn", stop_once):
        with pytest.raises(GencnerError, match="did not finish"):
            bench.run("--only", "fse")
        assert bench.run("--report")["fse"]["figures"] is None
        assert "unfinished, 1 step(s) done" in (bench.output / "report.md").read_text()
        rows = bench.run("--only", "fse")
    assert learned == ["people", "places", "places"]
    assert list(rows) == ["fse"]
    resumed, whole = (each["fse"]["runs"][0] | {"batch_ms": None} for each in (rows, compared[1]))
    assert resumed == whole
