"""Whole runs that fail, start over, or share their work with another process."""

import json
import shutil
from contextlib import nullcontext
from unittest import mock

import pytest
import torch

from gencner.errors import GencnerError
from gencner.evaluation.methods.spans import SpanMethod
from gencner.evaluation.workspace import Workspace
from support import toy
from support.bench import Bench

pytestmark = pytest.mark.slow


def test_a_run_out_of_memory_is_named_and_the_others_go_on(tmp_path, tiny_models):
    bench = Bench(tmp_path, tiny_models, "fse = {}\nfine-tuning = { epochs = 1 }")
    with (
        mock.patch.object(SpanMethod, "learn", side_effect=torch.OutOfMemoryError),
        pytest.raises(GencnerError, match=r"fse, order perm0, seed 0: Out of memory.*`batch_size`"),
    ):
        bench.run()
    assert list(bench.run("--report")) == ["fine-tuning"]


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
