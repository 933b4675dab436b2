import json
import subprocess
import sys
from unittest import mock

import pytest

from gencner.cli.score import score
from gencner.learning.presets import PRESETS
from support import tiny, toy

OPEN_GATES = ("--min-f1", 0, "--max-taken", 100)


@pytest.fixture
def gencner(run_command):
    def run(*arguments, status=0):
        printed = run_command(*arguments, status=status)
        return printed.err if status else printed.out

    return run


def test_a_stores_life(gencner, tiny_store, toy_file, tmp_path):
    store = ("--adapters", tmp_path / "mine")

    def tasks():
        return [task["name"] for task in json.loads(gencner("tasks", "--json", *store))["tasks"]]

    gencner("init", tmp_path / "mine", "--adapters", tiny_store)
    with (
        mock.patch.dict(PRESETS, cpu=tiny.preset(5, 5)),
        mock.patch(
            "gencner.learning.background._shipped",
            return_value=[row["text"] for row in toy.records(40, seed=1)],
        ),
    ):
        report = gencner(
            "learn",
            "pills",
            "--train",
            toy_file,
            "--map",
            "dr*=[pill]",
            "--labels",
            "[pill]",
            *OPEN_GATES,
            *store,
        )
    assert all(part in report for part in ("cascade", "filter recall", "person: ", "as version 3"))
    assert "[pill]" in gencner("tasks", *store)
    gencner("forget", "people", *store)
    assert tasks() == ["places", "pills"]
    gencner("rollback", *store)
    assert tasks() == ["people", "places", "pills"]
    gencner("prune", *store)
    assert gencner("rollback", *store, status=1).startswith("error: ")


def test_a_rehearsal_file_is_read_whole_before_training(gencner, store_copy, toy_file, tmp_path):
    notes = tmp_path / "notes.jsonl"
    command = ("learn", "drugs", "--train", toy_file, "--labels", "drug", "--rehearse", notes)
    assert "after --rehearse" in gencner(*command, "--adapters", store_copy, status=1)
    notes.write_text('{"text": "Ada left."}\n{"body": "Ines came."}\n')
    assert "notes.jsonl:2" in gencner(*command, "--adapters", store_copy, status=1).replace("\n", "")
    gencner(*command, "--adapters", tmp_path / "new", status=1)
    assert not (tmp_path / "new").exists()


def test_same_domain_excludes_a_rehearsal_file(gencner, store_copy, toy_file):
    command = ("learn", "drugs", "--train", toy_file, "--rehearse", toy_file, "--same-domain")
    assert "--rehearse would go unused" in gencner(*command, "--adapters", store_copy, status=1)


def test_score_counts_the_labels_that_store_and_file_share(gencner, tiny_store, tmp_path):
    rows = [
        "[Ada](PER) took [aspirin](drug) in Oslo.",
        "[Ines](PER) met Ravi in Cork.",
        "[Nothing](PER) happened.",
    ]
    gold = toy.write_jsonl(tmp_path / "gold.jsonl", map(toy.record, rows))
    command = ("score", gold, "--adapters", tiny_store, "--mode", "fast")
    figures = {"precision": 66.67, "recall": 66.67, "f1": 66.67}
    printed = json.loads(gencner(*command, "--map", "PER=person", "--json"))
    unscored = printed.pop("unscored")
    assert unscored["location"] == 2
    assert "not scored: location 2" in gencner(*command, "--map", "PER=person")
    assert printed == {"micro": figures, "labels": {"person": figures | {"support": 3}}}
    assert gencner(*command, "--map", "PER=person", "--errors").splitlines()[:2] == [
        "2: false person: Ines met [Ravi] in Cork.",
        "3: missed person: [Nothing] happened.",
    ]
    assert "--map" in gencner(*command, status=1)


def test_score_prints_the_readers_warnings(tiny_store, tmp_path, capsys):
    records = [toy.record("[Ada](person) left."), {"text": "Ines came.", "answer": "reject"}]
    gold = toy.write_jsonl(tmp_path / "gold.jsonl", records)
    score([str(gold)], adapters=tiny_store, mode="fast", as_json=True)
    assert "gold.jsonl:2: warning: a record is left out" in capsys.readouterr().err


@pytest.mark.parametrize("arguments", [["--help"], ["tasks"]])
def test_quick_commands_import_nothing_heavy(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "gencner", *arguments]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "typer" in imported
    assert imported.isdisjoint({"torch", "transformers", "numpy", "fastapi", "datasets", "huggingface_hub"})
