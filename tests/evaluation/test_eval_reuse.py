"""What the command refuses, and which results it uses again. A prompted method makes each run quick."""

import json
import shutil
from unittest import mock

import pytest
from typer.testing import CliRunner

from gencner.cli import app
from gencner.errors import GencnerError, InputError
from gencner.evaluation import version
from gencner.evaluation.methods.prompted import PromptedMethod
from support import toy

SPEC = """
title = "Toy"
[protocol]
kind = "spankl"
train = "train.jsonl"
dev = "dev.jsonl"
test = "test.jsonl"
training = "filter"
tasks = {{ people = ["person"], places = ["location"] }}
orders = {{ only = [0, 1] }}
[defaults]
url = "{url}"
model = "any"
[methods]
first = {{ kind = "prompted" }}
second = {{ kind = "prompted" }}
"""


def records(word, count=2):
    return [toy.record(f"[Ada](person) {word} [Oslo](location) on day {day} .") for day in range(count)]


class Folder:
    def __init__(self, root, endpoint):
        self.root, self.endpoint = root, endpoint
        for name in ("train", "dev", "test"):
            toy.write_jsonl(root / f"{name}.jsonl", records(name))
        (root / "spec.toml").write_text(SPEC.format(url=endpoint.url))

    def edit(self, old, new):
        (self.root / "spec.toml").write_text((self.root / "spec.toml").read_text().replace(old, new, 1))

    def run(self, *options):
        """Whether it asked the model, and the methods in the report."""
        self.endpoint.requests.clear()
        arguments = ["eval", self.root / "spec.toml", "--data", self.root, "--output", self.root / "out"]
        result = CliRunner().invoke(app, [*map(str, arguments), *options], catch_exceptions=False)
        self.printed = result.output
        return bool(self.endpoint.requests), self.reported()

    def reported(self):
        return [row["name"] for row in json.loads((self.root / "out/report.json").read_text())["rows"]]


@pytest.fixture
def folder(tmp_path, endpoint):
    with mock.patch("gencner.evaluation.plots.draw_all", return_value={}):
        yield Folder(tmp_path, endpoint)


@pytest.fixture
def edit_source(tmp_path, monkeypatch):
    """Adds a line to a file of the package, as the code version sees it."""
    copy = shutil.copytree(
        version.PACKAGE, tmp_path / "package", ignore=shutil.ignore_patterns("__pycache__")
    )
    monkeypatch.setattr(version, "PACKAGE", copy)

    def edit(name):
        with (copy / name).open("a") as file:
            file.write("CHANGED = True\n")
        version.code_version.cache_clear()

    yield edit
    version.code_version.cache_clear()


def test_results_and_models_of_other_code_are_neither_resumed_nor_reported(folder, edit_source):
    folder.run()
    edit_source("cli/eval.py")
    assert folder.run() == (False, ["first", "second"])
    edit_source("text/words.py")
    with mock.patch.object(PromptedMethod, "learn", autospec=True, side_effect=PromptedMethod.learn) as learn:
        assert folder.run("--only", "first") == (True, ["first"])
    assert learn.call_count == 2
    assert "other settings, data or code: second" in folder.printed
    assert folder.run("--report") == (False, ["first"])


def test_the_background_text_counts_as_code(edit_source):
    earlier = version.code_version()
    edit_source("learning/texts/everyday.txt")
    assert version.code_version() != earlier


def test_earlier_code_counts_as_the_same_only_on_request_and_the_report_says_so(folder, edit_source):
    earlier = version.code_version()
    folder.run("--only", "first")
    assert f"Code version: {earlier}." in folder.printed
    edit_source("text/words.py")
    assert folder.run("--only", "second") == (True, ["second"])
    assert f"--same-as {earlier}" in folder.printed
    assert folder.run("--only", "second", "--same-as", earlier) == (True, ["first", "second"])
    assert "The code changed during these runs" in folder.printed


@pytest.mark.parametrize("name", ["train", "dev", "test"])
def test_results_on_other_data_are_neither_resumed_nor_reported(folder, name):
    folder.run()
    toy.write_jsonl(folder.root / f"{name}.jsonl", records(name, 3))
    assert folder.run("--only", "first") == (True, ["first"])


def test_a_file_of_the_same_name_in_a_folder_called_data_is_not_read_instead(folder):
    folder.run()
    (folder.root / "data").mkdir()
    toy.write_jsonl(folder.root / "data/test.jsonl", records("other"))
    assert folder.run() == (False, ["first", "second"])


def test_a_files_warnings_are_shown(folder):
    toy.write_jsonl(folder.root / "test.jsonl", [row | {"model_labelled": "any"} for row in records("test")])
    folder.run()
    assert folder.printed.count("test.jsonl: warning: it is model-labelled") == 1


def test_an_old_report_does_not_outlast_a_failed_run_on_new_data(folder, endpoint):
    folder.run()
    toy.write_jsonl(folder.root / "test.jsonl", records("test", 3))
    endpoint.answer = lambda request: (401, {})
    with pytest.raises(GencnerError, match="did not finish"):
        folder.run()
    assert not [path for kind in ("report.*", "*.png", "step-*") for path in folder.root.glob(f"out/{kind}")]


def test_an_order_that_was_changed_under_its_name_is_not_reported(folder):
    folder.run()
    folder.edit("[0, 1]", "[1, 0]")
    with pytest.raises(InputError, match="holds no result"):
        folder.run("--report")


@pytest.mark.parametrize(("name", "role"), [("train", "training"), ("dev", "dev")])
def test_a_test_file_that_was_learned_from_is_refused_under_any_name(folder, name, role):
    toy.write_jsonl(folder.root / f"{name}.jsonl", records("test", 9)[::-1])
    with pytest.raises(InputError, match=rf"2 are in the {role} file {name}\.jsonl"):
        folder.run()
    assert not (folder.root / "out").exists()
    folder.edit("title", "allow_seen_test = true\ntitle")
    folder.run()
    assert "may be too high" in folder.printed
    folder.edit("true", "false")
    with pytest.raises(InputError, match="holds no result"):
        folder.run("--report")


def test_a_test_file_that_holds_the_training_texts_before_they_were_tokenised_is_refused(folder):
    joined = toy.record("[Ada](person) train [Oslo](location) on day 0. Ada train Oslo on day 1.")
    toy.write_jsonl(folder.root / "test.jsonl", [joined])
    with pytest.raises(InputError, match=r"1 are in the training file train\.jsonl"):
        folder.run()


def test_the_whole_from_which_train_was_split_is_refused_as_the_test_file(folder):
    toy.write_jsonl(folder.root / "test.jsonl", records("train", 3))
    with pytest.raises(InputError, match=r"training file train\.jsonl, 2 are in the test file"):
        folder.run()
    toy.write_jsonl(folder.root / "test.jsonl", [*records("train", 1), *records("test")])
    assert folder.run() == (True, ["first", "second"])


@pytest.mark.parametrize("stage", ["__init__", "learn", "load"])
def test_whatever_ends_one_method_the_others_go_on(folder, stage):
    original, faults = getattr(PromptedMethod, stage), [RuntimeError("shapes differ")]

    def fail_once(*arguments):
        if faults:
            raise faults.pop()
        return original(*arguments)

    with (
        mock.patch.object(PromptedMethod, stage, fail_once),
        pytest.raises(GencnerError, match=r"\n  first.*: RuntimeError: shapes differ$"),
    ):
        folder.run()
    assert folder.reported() == ["second"]
