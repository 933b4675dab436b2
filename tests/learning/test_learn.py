import errno
import math
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from gencner.spanfilter.keeping import Keeping

from gencner import Extractor, training
from gencner.errors import GateError, InputError, StoreError
from gencner.learning import drift, workshop
from gencner.store.store import Store
from support import toy

KILLED_MIDWAY = """
import os, signal, sys
import gencner
from gencner import training
from gencner.learning.presets import PRESETS
from support import tiny

PRESETS["cpu"] = tiny.preset(20, 20)
training.CHECKPOINT_SECONDS = 0
saves, save = iter(range(26, -1, -1)), training._save
training._save = lambda *arguments: save(*arguments) if next(saves) else os.kill(os.getpid(), signal.SIGKILL)
gencner.learn("drugs", adapters=sys.argv[1], train=sys.argv[2], labels=["drug"])
"""


def entities(root, text, **options):
    return Extractor.load(root, engine="local").extract(text, **options).entities


def never_train(monkeypatch):
    for module in (workshop.filter_training, workshop.generator_training):
        monkeypatch.setattr(module, "learn_task", lambda *arguments: pytest.fail("it trained"))


def test_a_new_task_leaves_the_earlier_ones_working(learn_tiny, store_copy, tiny_models, toy_file):
    text, earlier = "Mira Olsen took ibuprofen in Tromso.", ["person", "location", "organization"]
    frozen = [*store_copy.glob("tasks/*/*"), *tiny_models["base_model"].iterdir()]
    contents = [file.read_bytes() for file in frozen]
    generated = entities(store_copy, text, mode="generate", nested=True, threshold=0)

    report = learn_tiny("drugs", store_copy, labels=["drug"], check=toy_file, max_drop=5, min_f1=90)

    found = [(e.label, e.start, e.end) for e in entities(store_copy, text)]
    assert found == [("person", 0, 10), ("drug", 16, 25), ("location", 29, 35)]
    assert [file.read_bytes() for file in frozen] == contents
    assert generated
    assert entities(store_copy, text, mode="generate", nested=True, threshold=0, labels=earlier) == generated
    assert (report.version, set(report.f1)) == (3, {"cascade", "generate", "fast"})
    assert not any("dev F1" in warning for warning in report.warnings)
    assert report.moved["people"].kept > 10 * report.moved["people"].lost
    assert report.checked["places"].after > 90
    assert "places: " in str(report)
    assert not list(store_copy.glob("work/*/"))


def test_the_earlier_labels_get_offsets_that_move_their_scores(learn_tiny, store_copy, monkeypatch):
    def odds():
        (found,) = entities(store_copy, "Ravi left.", mode="fast", labels=["person"])
        return found.score / (1 - found.score)

    monkeypatch.setattr(drift, "_offset", lambda old, new: 2.0)
    learn_tiny("drugs", store_copy, steps=1, labels=["drug"])
    store, recentred = Store.open(store_copy), odds()
    people, places, drugs = store.manifest.tasks
    assert set(places.offsets.values()) == {2} and not drugs.offsets
    unmoved = people.model_copy(update={"offsets": {}})
    store.commit(store.manifest.model_copy(update={"tasks": (unmoved, places, drugs)}))
    assert math.log(recentred / odds()) == pytest.approx(people.offsets["person"], abs=0.01)


def test_the_users_own_text_is_rehearsed_in_place_of_the_base_models(learn_tiny, store_copy, monkeypatch):
    def stop_with_the_rehearsal(*arguments):
        raise LookupError(arguments[-1])

    monkeypatch.setattr(workshop.filter_training, "learn_task", stop_with_the_rehearsal)
    with pytest.raises(LookupError) as stopped:
        learn_tiny("drugs", store_copy, labels=["drug"], rehearse=iter(["Ada left. Ines came.", ""] * 200))
    assert stopped.value.args == ([("Ada", "left", "."), ("Ines", "came", ".")] * 200,)


def test_text_of_the_same_domain_is_distilled_on_alone(learn_tiny, store_copy, monkeypatch):
    def stop_with_the_measures(network, task, labels, examples, settings, run, rehearsal):
        raise LookupError(settings.keeping, list(rehearsal))

    monkeypatch.setattr(workshop.filter_training, "learn_task", stop_with_the_measures)
    with pytest.raises(LookupError) as stopped:
        learn_tiny("drugs", store_copy, labels=["drug"], same_domain=True)
    assert stopped.value.args == (Keeping(distillation=1, temperature=1), [])


def test_nested_mentions_can_be_learned(learn_tiny, tmp_path):
    rows = [{"text": f"{town} Chess Club won {n}."} for town in ("Lund", "Oslo", "Cork") for n in range(10)]
    spans = [{"start": 0, "end": 15, "label": "org"}, {"start": 0, "end": 4, "label": "loc"}]
    train = toy.write_jsonl(tmp_path / "train.jsonl", [row | {"entities": spans} for row in rows])
    learn_tiny("clubs", tmp_path / "store", train=train)
    for mode in ("fast", "generate", "cascade"):
        found = entities(tmp_path / "store", "Lund Chess Club won 3.", mode=mode, nested=True)
        assert [(e.label, e.text) for e in found] == [("org", "Lund Chess Club"), ("loc", "Lund")]


def test_a_label_that_refines_an_earlier_one_wins_its_spans(learn_tiny, store_copy):
    report = learn_tiny("towns", store_copy, labels=["town"], label_map="location=town")
    assert report.refines == {"town": ("location",)}
    assert [e.label for e in entities(store_copy, "Snow closed Bergen.")] == ["town"]
    assert [e.label for e in entities(store_copy, "Snow closed Bergen.", labels=["location"])] == ["location"]


def test_replace_learns_a_task_anew(learn_tiny, store_copy):
    learn_tiny("people", store_copy, steps=5, labels=["drug", "person"], replace=True)
    assert Store.open(store_copy).manifest.labels == ["location", "organization", "drug", "person"]


@pytest.mark.parametrize(("min_f1", "max_drop"), [(99, None), (None, -50), (99, -50)])
def test_each_missed_gate_has_its_own_remedy(learn_tiny, store_copy, toy_file, min_f1, max_drop):
    gates = {"min_f1": min_f1, "check": toy_file, "max_drop": max_drop}
    with pytest.raises(GateError) as error:
        learn_tiny("drugs", store_copy, steps=1, labels=["drug"], **gates)
    refusal = str(error.value).partition("did not go live")[2]
    assert ("add examples" in refusal) == (min_f1 is not None)
    assert ("give --rehearse" in refusal) == (max_drop is not None)


def test_a_task_that_misses_a_gate_is_kept_aside(learn_tiny, store_copy, toy_file, monkeypatch):
    before = Store.open(store_copy)
    with pytest.raises(GateError, match=r"under --min-f1 99.*people lost .* over --max-drop -50"):
        learn_tiny("drugs", store_copy, steps=1, labels=["drug"], min_f1=99, check=toy_file, max_drop=-50)
    assert Store.open(store_copy) == before
    never_train(monkeypatch)
    report = learn_tiny("drugs", store_copy, steps=1, labels=["drug"])
    assert report.version == 3
    assert "its dev F1 is only" in report.warnings[-1]


def test_a_killed_run_resumes_to_the_same_weights(learn_tiny, store_copy, toy_file, tmp_path, capfd):
    before = Store.open(store_copy)
    undisturbed = before.copy_to(tmp_path / "undisturbed").root
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}
    killed = subprocess.run([sys.executable, "-c", KILLED_MIDWAY, store_copy, toy_file], env=environment)
    assert killed.returncode == -signal.SIGKILL
    assert Store.open(store_copy) == before

    learn_tiny("drugs", store_copy, steps=20, labels=["drug"], progress=True)
    log = capfd.readouterr().err
    assert "the filter is already trained" in log
    assert "Training the generator: 7/20" in log
    learn_tiny("drugs", undisturbed, steps=20, labels=["drug"])
    assert Store.open(store_copy).manifest.folders == Store.open(undisturbed).manifest.folders


def test_running_out_of_disk_at_any_write_leaves_the_store_whole(learn_tiny, store_copy, monkeypatch):
    before, replace = Store.open(store_copy), Path.replace
    failed_once = set()

    def replace_or_fail(draft, target):
        if target not in failed_once:
            failed_once.add(target)
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return replace(draft, target)

    monkeypatch.setattr(Path, "replace", replace_or_fail)
    monkeypatch.setattr(training, "CHECKPOINT_SECONDS", 0)
    for _ in range(10):  # two checkpoints, three files written and then published, history, manifest
        with pytest.raises(StoreError, match="No space left"):
            learn_tiny("drugs", store_copy, steps=2, labels=["drug"])
        assert Store.open(store_copy) == before
    learn_tiny("drugs", store_copy, steps=2, labels=["drug"])
    assert Extractor.load(store_copy, engine="local").labels[-1] == "drug"


def test_a_store_that_moved_during_training_is_not_overwritten(learn_tiny, store_copy, monkeypatch):
    train_generator = workshop.Workshop.train_generator

    def with_a_rollback_meanwhile(self):
        Store.open(store_copy).rollback()
        return train_generator(self)

    with monkeypatch.context() as patch, pytest.raises(StoreError, match="moved from version 2 to 3"):
        patch.setattr(workshop.Workshop, "train_generator", with_a_rollback_meanwhile)
        learn_tiny("drugs", store_copy, steps=2, labels=["drug"])
    learn_tiny("drugs", store_copy, steps=2, labels=["drug"])
    assert Store.open(store_copy).manifest.labels == ["person", "drug"]


@pytest.mark.parametrize(
    ("task", "options", "message"),
    [
        ("people", {"labels": ["drug"]}, "already has a task 'people'.*--replace"),
        ("new", {"labels": ["drug", "person"]}, "'person' belongs to task 'people'.*--map"),
        ("new", {"labels": ["durg"]}, "durg"),
        ("../new", {"labels": ["drug"]}, "A task's name"),
        ("new", {"label_map": {"drug": "a,b"}}, "no comma"),
        ("new", {"labels": ["drug"], "max_drop": 1}, "needs --check"),
        ("new", {"labels": ["drug"], "always_ask": True, "budget": 0.1}, "over --budget"),
        ("new", {"labels": ["drug"], "rehearse": [" "]}, "no text to rehearse on"),
        ("new", {"labels": ["drug"], "rehearse": "notes.txt"}, "a list of texts"),
        ("new", {"labels": ["drug"], "rehearse": ["Ada B-PER\nleft O\n. O"]}, "CoNLL columns"),
        ("new", {"labels": ["drug"], "rehearse": ["Ada left."], "same_domain": True}, "would go unused"),
        ("new", {"labels": ["drug"], "preset": "gpu"}, "--preset shapes a new store"),
        ("new", {"labels": ["drug"], "load_in_4bit": True}, "--load-in-4bit shapes a new store"),
    ],
)
def test_what_cannot_work_is_refused_before_training(
    learn_tiny, store_copy, monkeypatch, task, options, message
):
    never_train(monkeypatch)
    with pytest.raises(InputError, match=message):
        learn_tiny(task, store_copy, **options)
