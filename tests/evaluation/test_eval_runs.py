"""Whole runs on the tiny models, through the command."""

import copy
import gzip
import json
import re
import shutil
from contextlib import nullcontext
from statistics import fmean, pstdev
from unittest import mock

import pytest
import torch
from typer.testing import CliRunner

from gencner.cli import app
from gencner.errors import GencnerError
from gencner.evaluation.methods.spans import SpanMethod
from gencner.evaluation.workspace import Workspace
from gencner.learning.presets import PRESETS
from support import chat_server, tiny, toy

pytestmark = pytest.mark.slow

SPEC = """
title = "Toy"
[protocol]
kind = "spankl"
train = "train.jsonl"
dev = "dev.jsonl"
test = "test.jsonl"
tasks = {{ people = ["person"], places = ["location", "org*"] }}
orders = {{ perm0 = [0, 1] }}
[defaults]
encoder = "{encoder}"
base_model = "{base_model}"
epochs = 6
batch_size = 8
rate = 3e-3
[methods]
{methods}
"""
METHODS = ["gencner", "fse", "spankl", "spt", "extendner", "fine-tuning", "upper-bound"]


def tokenised(count, seed):
    """Toy records with their full stops set apart, as in a benchmark's files."""
    return [record | {"text": record["text"][:-1] + " ."} for record in toy.records(count, seed)]


class Bench:
    def __init__(self, folder, models, methods):
        self.folder, self.models, self.output = folder, models, folder / "out"
        for seed, (name, count) in enumerate({"train": 300, "dev": 40, "test": 40}.items()):
            toy.write_jsonl(folder / f"{name}.jsonl", tokenised(count, seed))
        self.write_spec(methods)

    def write_spec(self, methods, edit=lambda spec: spec):
        (self.folder / "spec.toml").write_text(edit(SPEC.format(methods=methods, **self.models)))

    def run(self, *options, generator_steps=20):
        arguments = [
            "eval",
            self.folder / "spec.toml",
            "--data",
            self.folder,
            "--output",
            self.output,
            *options,
        ]
        with (
            mock.patch.dict(PRESETS, cpu=tiny.preset(80, generator_steps)),
            mock.patch("gencner.learning.background._shipped", return_value=toy.BACKGROUND),
            mock.patch("gencner.evaluation.methods.baseline.HEAD_RATE", 1e-2),
            mock.patch("gencner.evaluation.runner.LATENCY_DOCUMENTS", 2),
        ):
            result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        self.log, report = result.stderr, self.output / "report.json"
        return (
            {row["name"]: row for row in json.loads(report.read_text())["rows"]} if report.exists() else None
        )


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


@pytest.mark.parametrize("key", ["same_domain", "quick", "plain", "filter_only"])
def test_a_spec_passes_its_switches_on_to_the_learning(tmp_path, tiny_models, key):
    bench = Bench(tmp_path, tiny_models, f"gencner = {{ {key} = true }}")
    with (
        mock.patch("gencner.evaluation.methods.product.starting_trunk", return_value=("the foundation", {})),
        mock.patch("gencner.evaluation.methods.product.trained_task", side_effect=LookupError) as train,
        pytest.raises(GencnerError, match="LookupError"),
    ):
        bench.run(generator_steps=1)
    data, trunk, *_, adapter, filter_only = train.call_args.args
    switches = {"same_domain": data.same_domain, "quick": data.quick, "plain": trunk != "the foundation"}
    assert [name for name, is_on in switches.items() if is_on] == [key] * (key != "filter_only")
    assert (adapter is None) == filter_only == (key in ("quick", "filter_only"))


def test_a_run_out_of_memory_is_named_and_the_others_go_on(tmp_path, tiny_models):
    bench = Bench(tmp_path, tiny_models, "fse = {}\nfine-tuning = { epochs = 1 }")
    with (
        mock.patch.object(SpanMethod, "learn", side_effect=torch.OutOfMemoryError),
        pytest.raises(GencnerError, match=r"fse, order perm0, seed 0: Out of memory.*`batch_size`"),
    ):
        bench.run()
    assert list(bench.run("--report")) == ["fine-tuning"]


def test_tokens_that_an_endpoint_does_not_count_are_left_blank(tmp_path, tiny_models, endpoint):
    endpoint.answer = lambda request: chat_server.completion("[]", usage=None)
    bench = Bench(
        tmp_path, tiny_models, f'prompted = {{ model = "any", url = "{endpoint.url}", max_tokens = 9 }}'
    )
    bench.run()
    assert "| prompted | 80 |  |  | 0 | 0 |" in (bench.output / "report.md").read_text()
    assert {request["max_completion_tokens"] for request in endpoint.requests} == {9}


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


@pytest.mark.parametrize(
    ("done", "again", "machines"),
    [(1, "extendner", ["Second"]), (1, "fine-tuning,extendner", ["Second"]), (2, "extendner", ["First"])],
)
def test_without_its_models_a_run_starts_over_unless_it_is_finished(
    tmp_path, tiny_models, done, again, machines
):
    bench = Bench(tmp_path, tiny_models, "fine-tuning = { epochs = 1 }\nextendner = { epochs = 1 }")
    with mock.patch("gencner.system.hardware.description", return_value="First"):
        bench.run("--only", "extendner")
    (path,) = bench.output.glob("runs/*")
    result = json.loads(path.read_text())
    path.write_text(json.dumps(result | {"steps": result["steps"][:done]}))
    shutil.rmtree(bench.output / "work")
    with mock.patch("gencner.system.hardware.description", return_value="Second"):
        row = bench.run("--only", again)["extendner"]
    assert [machine.partition(",")[0] for machine in row["machines"]] == machines


def test_a_run_that_fails_is_named_and_the_others_go_on(tmp_path, tiny_models, endpoint):
    urls = {"lost": endpoint.root, "found": endpoint.url}
    methods = [
        f'{name} = {{ kind = "prompted", model = "any", url = "{url}" }}' for name, url in urls.items()
    ]
    bench = Bench(tmp_path, tiny_models, "\n".join(methods))
    with pytest.raises(GencnerError, match=r"did not finish.*\n  lost, order perm0, seed 0: .*answered 404"):
        bench.run()
    (row,) = json.loads((bench.output / "report.json").read_text())["rows"]
    assert (row["name"], row["figures"]["documents"]) == ("found", 40)


def test_progress_is_shown_for_the_test_set_and_not_for_the_sentences_timed_alone(
    tmp_path, tiny_models, endpoint
):
    bench = Bench(tmp_path, tiny_models, f'prompted = {{ model = "any", url = "{endpoint.url}" }}')
    bench.run()
    assert set(re.findall(r"Asking the model: \d+/(\d+)", bench.log)) == {"40"}


def test_changed_data_or_settings_are_not_served_from_old_results(tmp_path, tiny_models):
    bench = Bench(tmp_path, tiny_models, "fine-tuning = { epochs = 1 }\nextendner = { epochs = 1 }")
    bench.run()
    toy.write_jsonl(tmp_path / "test.jsonl", toy.records(10, seed=2))
    assert bench.run("--only", "fine-tuning")["fine-tuning"]["figures"]["documents"] == 10
    assert list(bench.run()) == ["fine-tuning", "extendner"]
    bench.write_spec("fine-tuning = { epochs = 1 }\nextendner = { epochs = 2 }")
    assert list(bench.run("--report")) == ["fine-tuning"]
    assert "settings, data or code: extendner" in (bench.output / "report.md").read_text()


def test_the_report_warns_of_times_from_different_machines(tmp_path, tiny_models):
    bench = Bench(tmp_path, tiny_models, "fine-tuning = { epochs = 1 }\nextendner = { epochs = 1 }")
    bench.run("--only", "fine-tuning")
    assert "times compare only" not in (bench.output / "report.md").read_text()
    with mock.patch("gencner.system.hardware.description", return_value="Another CPU"):
        bench.run("--only", "extendner")
    assert "times compare only" in (bench.output / "report.md").read_text()


def test_a_kept_model_is_reported_with_the_machine_that_trained_it(tmp_path, tiny_models):
    bench = Bench(tmp_path, tiny_models, "fine-tuning = { epochs = 1 }")
    with mock.patch("gencner.system.hardware.description", return_value="Trainer"):
        bench.run()
    shutil.rmtree(bench.output / "runs")
    with mock.patch("gencner.system.hardware.description", return_value="Tester"):
        machines = bench.run()["fine-tuning"]["machines"]
    assert [machine.partition(",")[0] for machine in machines] == ["Tester", "Trainer"]


def test_orders_and_seeds_give_a_mean_and_a_spread(tmp_path, tiny_models):
    bench = Bench(tmp_path, tiny_models, "")
    bench.write_spec(
        "fine-tuning = { epochs = 3 }",
        lambda spec: "seeds = [0, 1]" + spec.replace("perm0 = [0, 1]", "forth = [0, 1], back = [1, 0]"),
    )
    row = bench.run()["fine-tuning"]
    finals = [fmean(run["matrix"][-1]) for run in row["runs"]]
    assert len(finals) == 4
    assert pstdev(finals) > 0
    assert row["figures"]["headline"][0] == pytest.approx(
        {"mean": fmean(finals), "sd": pstdev(finals)}, abs=0.01
    )


def test_a_second_process_trains_for_a_run_that_is_taken(tmp_path, tiny_models):
    bench = Bench(tmp_path, tiny_models, "fine-tuning = { epochs = 1 }")
    claim = Workspace.claim

    def with_runs_taken(self, name, *, wait):
        return nullcontext(False) if name.startswith("run-") else claim(self, name, wait=wait)

    with mock.patch.object(Workspace, "claim", with_runs_taken):
        assert bench.run() is None
    with mock.patch("gencner.evaluation.methods.baseline.train") as train:
        assert bench.run()["fine-tuning"]["finished_runs"] == 1
    train.assert_not_called()


def test_a_folder_that_another_process_is_building_is_not_built_twice(tmp_path):
    workspace, build = Workspace.create(tmp_path / "work"), mock.Mock()
    with workspace.claim("model", wait=True):
        assert not workspace.ensure("model", build, wait=False)
    build.assert_not_called()


def test_every_ablation_runs_and_differs_from_fse(tmp_path, tiny_models):
    ablations = ["no-fast-expert", "unshared-fast-expert", "no-sampling", "length-limit"]
    methods = "\n".join(f'{name} = {{ kind = "fse", ablation = "{name}", epochs = 1 }}' for name in ablations)
    bench = Bench(tmp_path, tiny_models, f"fse = {{ epochs = 1 }}\n{methods}")
    long_ones = [toy.record("so " * 15 + "[Ada](person) saw [Lund](location).")] * 8
    toy.write_jsonl(tmp_path / "train.jsonl", [*toy.records(60), *long_ones])
    assert list(bench.run()) == ["fse", *ablations]
    losses = [
        json.loads(path.read_text())["steps"][1]["training"]["losses"] for path in bench.output.glob("runs/*")
    ]
    assert len(set(map(tuple, losses))) == 5


def test_the_llm_baselines_learn_and_count_their_tokens(tmp_path, tiny_models):
    bench = Bench(tmp_path, tiny_models, "")
    files = (
        'train = "train.jsonl"\ndev = "train.jsonl"\ntest = "train.jsonl"\nlabels = ["person", "location"]'
    )
    protocol = f'[protocol]\nkind = "sequence"\n[protocol.tasks.all]\n{files}\n'
    toy.write_jsonl(tmp_path / "train.jsonl", toy.records(4))  # few enough to learn by heart
    prompted = f'prompted = {{ model = "{tiny_models["base_model"]}", shots = 2, max_tokens = 4 }}'
    bench.write_spec(
        f"autoreg-aug = {{}}\nautoreg-struct = {{}}\none-step = {{}}\n{prompted}",
        lambda spec: 'title = "Toy"\nallow_seen_test = true\n' + protocol + spec[spec.index("[defaults]") :],
    )
    figures = {name: row["figures"] for name, row in bench.run(generator_steps=200).items()}
    assert figures.pop("prompted")["usage"]["unparsed"] == 4  # random weights write no JSON
    assert [own["usage"]["sequences"] for own in figures.values()] == [4, 4, 8]
    assert min(own["last_offset_f1"] for own in figures.values()) > 60
    assert "| macro F1, last step | runs |" in (bench.output / "report.md").read_text()  # nothing to forget
    assert "may be too high" in (bench.output / "report.md").read_text()
