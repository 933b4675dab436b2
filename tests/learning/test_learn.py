import errno
import os
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

import gencner
from gencner import Extractor, training
from gencner.entities import MODES
from gencner.errors import GateError, InputError, StoreError
from gencner.learning import drafts, filter_training, fitting, models
from gencner.learning.presets import FOUNDATION_ENCODER, MULTILINGUAL_ENCODER
from gencner.store.manifest import ModelRef
from gencner.store.store import Store
from gencner.system import hardware
from support import toy

KILLED_MIDWAY = """
import os, signal, sys
import gencner
from gencner import training
from gencner.learning import background
from gencner.learning.presets import PRESETS
from support import tiny, toy

PRESETS["cpu"] = tiny.preset(20, 20)
background._shipped = lambda: toy.BACKGROUND
training.CHECKPOINT_SECONDS = 0
saves, save = iter(range(6, -1, -1)), training._save

def save_or_die(path, done, parameters, *rest):
    if len(parameters) > 4 and not next(saves):  # an expert has four
        os.kill(os.getpid(), signal.SIGKILL)
    save(path, done, parameters, *rest)

training._save = save_or_die
gencner.learn("drugs", adapters=sys.argv[1], train=sys.argv[2], labels=["drug"])
"""
TEXT = "Mira Olsen took ibuprofen in Tromso."


def entities(root, text, **options):
    return Extractor.load(root, engine="local").extract(text, **options).entities


def never_train(monkeypatch):
    for trainer in ("filter_training.fit_expert", "adapter_training.learn_task"):
        monkeypatch.setattr(f"gencner.learning.{trainer}", lambda *arguments: pytest.fail("it trained"))


def test_a_new_task_works_beside_the_earlier_ones(learn_tiny, store_copy, toy_file):
    gates = {"check": toy_file, "max_drop": 1, "min_f1": 90}
    report = learn_tiny("drugs", store_copy, labels=["drug"], generator_epochs=1, **gates)
    for mode in ("fast", "cascade"):
        found = [(e.label, e.start, e.end) for e in entities(store_copy, TEXT, mode=mode)]
        assert found == [("person", 0, 10), ("drug", 16, 25), ("location", 29, 35)]
    assert (report.version, set(report.f1)) == (3, {"cascade", "generate", "fast"})
    assert report.interval[0] < report.f1["fast"] <= report.interval[1]
    assert report.dev_mentions == toy_file.read_text().count('"drug"')  # each was held out once
    assert report.checked["places"].after > 90
    assert "places: " in str(report)
    assert not list(store_copy.glob("work/*/"))


def test_no_change_to_another_task_moves_a_tasks_scores(learn_tiny, store_copy):
    def scores():
        extractor, options = Extractor.load(store_copy, engine="local"), {"nested": True, "threshold": 0}
        found = [extractor.extract(TEXT, mode=mode, **options).entities for mode in MODES]
        return [[e for e in own if e.label in ("location", "organization")] for own in found]

    # The generator reads the tasks' questions in one batch, whose size can move its last digit.
    before = [
        [replace(e, score=pytest.approx(e.score, abs=1e-5)) if e.source == "generator" else e for e in own]
        for own in scores()
    ]
    assert before[0] and before[2]
    learn_tiny("drugs", store_copy, steps=5, labels=["drug"])
    assert scores() == before
    learn_tiny("people", store_copy, steps=5, labels=["person"], replace=True, quick=True)
    assert scores() == before
    Store.open(store_copy).forget("people").prune()
    assert scores() == before


@pytest.mark.skipif(hardware.device().type != "cpu", reason="a GPU adds up in an order that varies")
def test_a_task_is_the_same_whatever_the_store_held(learn_tiny, store_copy, tmp_path):
    for root in (store_copy, tmp_path / "empty"):
        learn_tiny("drugs", root, steps=10, labels=["drug"], quick=True)
    beside, alone = (Store.open(root).manifest.task("drugs") for root in (store_copy, tmp_path / "empty"))
    assert (beside.filter, beside.calibration) == (alone.filter, alone.calibration)


def test_the_filter_answers_in_every_mode_for_a_quick_task(learn_tiny, tmp_path):
    learn_tiny("drugs", tmp_path / "store", labels=["drug"], quick=True)
    assert not (tmp_path / "store/tasks").exists()
    for mode in MODES:
        assert [(e.text, e.source) for e in entities(tmp_path / "store", TEXT, mode=mode)] == [
            ("ibuprofen", "filter")
        ]


def test_dev_text_that_was_trained_on_does_not_count(learn_tiny, tmp_path):
    train = [toy.record(f"Take [aspirin](drug) {n}.") for n in range(8)]
    dev = [*train[:5], toy.record("Try [aspirin](drug) now.")]
    assert learn_tiny("a", tmp_path / "a", steps=1, train=train, dev=dev, quick=True).dev_mentions == 1
    with pytest.raises(InputError, match="no mention of drug outside the training text"):
        learn_tiny("b", tmp_path / "b", steps=1, train=train, dev=train, quick=True)


@pytest.mark.slow
def test_the_users_own_text_keeps_a_label_off_its_look_alikes(learn_tiny, tmp_path):
    rows = [toy.record(f"Serve [{name}](dish) now {n}.") for name in ("Lund", "Oslo") for n in range(20)]
    for store, rehearse in (("plain", None), ("warned", ["Snow closed Oslo."] * 40)):
        learn_tiny("food", tmp_path / store, train=rows, quick=True, rehearse=rehearse)
    plain, warned = (
        max([0, *(e.score for e in entities(tmp_path / store, "Snow closed Oslo.", threshold=0))])
        for store in ("plain", "warned")
    )
    assert warned < plain
    assert [e.text for e in entities(tmp_path / "warned", "Serve Oslo now 3.")] == ["Oslo"]


@pytest.mark.slow
def test_a_trunk_of_its_own_is_kept_where_it_gains_and_is_erased_with_its_task(
    learn_tiny, store_copy, monkeypatch
):
    cache = Path(os.environ["GENCNER_CACHE"])
    monkeypatch.setattr(filter_training, "LEAST_TRUNK_GAIN", -1)  # so that it is tried, whatever the F1
    monkeypatch.setattr(fitting, "gain_over", lambda before, after: (-3, 2))
    learn_tiny("drugs", store_copy, steps=30, labels=["drug"])
    assert Store.open(store_copy).manifest.task("drugs").filter.trunk.weights is None

    monkeypatch.setattr(fitting, "gain_over", lambda before, after: (-1, 2))
    learn_tiny("drugs", store_copy, steps=30, labels=["drug"], replace=True)
    trunk = Store.open(store_copy).manifest.task("drugs").filter.trunk.weights
    assert [e.text for e in entities(store_copy, TEXT, mode="fast", labels=["drug"])] == ["ibuprofen"]
    assert list(cache.rglob(f"{trunk.name}*/*.onnx")) or hardware.has_gpu()  # which needs no int8 form

    Store.open(store_copy).forget("drugs").prune()
    assert not list(cache.rglob(f"{trunk.name}*/*"))
    files = [path for path in store_copy.rglob("*") if path.is_file() and path.suffix != ".lock"]
    assert not any(
        "drug" in path.parent.name or trunk.name in str(path) or b"drug" in path.read_bytes()
        for path in files
    )


@pytest.mark.parametrize(("noise", "needed"), [(0.2, 1), (4, 4)])
def test_the_foundation_is_left_only_for_a_clear_gain(noise, needed):
    assert filter_training.gain_needed(noise, is_foundation=True) == needed


def test_a_rare_label_at_the_end_of_a_file_finds_what_it_refines(learn_tiny, store_copy):
    rows = [toy.record(f"Pine Mills sells [aspirin](drug) {n}.") for n in range(350)]
    rows += [toy.record(f"Snow closed [{town}](town).") for town in toy.NAMES["location"]]
    report = learn_tiny("late", store_copy, steps=1, train=rows, quick=True)
    assert report.refines["town"] == ("location",)


@pytest.mark.slow
def test_a_long_mention_can_be_learned(learn_tiny, tmp_path):
    title = " ".join(["Pine Mills Bank"] * 6)
    learn_tiny(
        "long",
        tmp_path / "store",
        train=[toy.record(f"See [{title}](title) on {n}.") for n in range(20)],
        quick=True,
    )
    assert [e.text for e in entities(tmp_path / "store", f"See {title} on 3.")] == [title]


@pytest.mark.slow
def test_nested_mentions_can_be_learned(learn_tiny, tmp_path):
    rows = [{"text": f"{town} Chess Club won {n}."} for town in ("Lund", "Oslo", "Cork") for n in range(10)]
    spans = [{"start": 0, "end": 15, "label": "org"}, {"start": 0, "end": 4, "label": "loc"}]
    train = toy.write_jsonl(tmp_path / "train.jsonl", [row | {"entities": spans} for row in rows])
    learn_tiny("clubs", tmp_path / "store", train=train)
    for mode in ("fast", "generate", "cascade"):
        found = entities(tmp_path / "store", "Lund Chess Club won 3.", mode=mode, nested=True)
        assert [(e.label, e.text) for e in found] == [("org", "Lund Chess Club"), ("loc", "Lund")]


@pytest.mark.slow
def test_a_label_that_refines_an_earlier_one_wins_its_spans_even_after_a_replace(learn_tiny, store_copy):
    report = learn_tiny("towns", store_copy, labels=["town"], label_map="location=town", quick=True)
    assert report.refines == {"town": ("location",)}
    for _ in range(2):
        assert [e.label for e in entities(store_copy, "Snow closed Bergen.")] == ["town"]
        assert [e.label for e in entities(store_copy, "Snow closed Bergen.", labels=["location"])] == [
            "location"
        ]
        learn_tiny("places", store_copy, labels=["location"], quick=True, replace=True)


def test_a_general_label_that_comes_later_leaves_the_specific_one_its_spans(learn_tiny, store_copy):
    options = {"label_map": "person=name,location=name,organization=name,drug=name", "same_domain": True}
    assert learn_tiny("names", store_copy, quick=True, **options).refines["organization"] == ("name",)
    found = entities(store_copy, "Pine Mills sells aspirin.", mode="fast")
    assert [entity.label for entity in found] == ["organization", "name"]


def test_a_task_that_takes_what_it_does_not_refine_is_kept_aside(learn_tiny, store_copy):
    rows = [toy.record(f"[Snow closed {town}](event).") for town in toy.NAMES["location"]] * 3
    options = {"train": rows, "patterns": r"event=closed \w+", "rehearse": ["Snow closed Oslo."] * 40}
    with pytest.raises(
        GateError, match=r"(?s)location: 10 of 10.*Oslo' as event.*100% of location.*--max-taken 100"
    ):
        learn_tiny("events", store_copy, quick=True, **options)
    assert learn_tiny("events", store_copy, quick=True, max_taken=100, **options).version == 3


def test_check_covers_the_task_that_is_replaced(learn_tiny, store_copy, toy_file):
    with pytest.raises(GateError, match="people lost"):
        learn_tiny("people", store_copy, steps=1, labels=["person"], replace=True, check=toy_file, max_drop=5)


def test_replace_learns_a_task_anew(learn_tiny, store_copy):
    learn_tiny("people", store_copy, steps=5, labels=["drug", "person"], replace=True)
    assert Store.open(store_copy).manifest.labels == ["location", "organization", "drug", "person"]


def test_a_poor_task_is_kept_aside_until_it_is_asked_for(learn_tiny, store_copy, monkeypatch):
    before = Store.open(store_copy)
    monkeypatch.setattr(filter_training, "fit_expert", lambda untrained, *rest: untrained)
    with pytest.raises(GateError, match=r"under --min-f1 20.*give --min-f1 0"):
        learn_tiny("drugs", store_copy, steps=1, labels=["drug"], min_f1=None, quick=True)
    assert Store.open(store_copy) == before
    never_train(monkeypatch)
    assert learn_tiny("drugs", store_copy, steps=1, labels=["drug"], quick=True).version == 3


@pytest.mark.slow
def test_a_killed_run_resumes_to_the_same_weights(learn_tiny, store_copy, toy_file, tmp_path, capfd):
    before = Store.open(store_copy)
    undisturbed = before.copy_to(tmp_path / "undisturbed").root
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}
    killed = subprocess.run([sys.executable, "-c", KILLED_MIDWAY, store_copy, toy_file], env=environment)
    assert killed.returncode == -signal.SIGKILL
    assert Store.open(store_copy) == before

    learn_tiny("drugs", store_copy, steps=20, labels=["drug"], progress=True)
    log = capfd.readouterr().err
    assert "the expert is already trained" in log
    assert ": 7/20" in log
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
    failures = 0
    while Store.open(store_copy) == before:
        try:
            learn_tiny(
                "drugs", store_copy, steps=1, labels=["drug"], train=toy.records(9), dev=toy.records(20, 1)
            )
        except StoreError as error:
            assert "No space left" in str(error)
            failures += 1
    assert failures >= 10
    assert Extractor.load(store_copy, engine="local").labels[-1] == "drug"


def test_a_rollback_and_a_prune_during_training_do_no_harm(learn_tiny, store_copy, monkeypatch):
    trained_task = drafts.trained_task

    def with_changes_meanwhile(*arguments):
        Store.open(store_copy).rollback().prune()
        return trained_task(*arguments)

    monkeypatch.setattr(drafts, "trained_task", with_changes_meanwhile)
    learn_tiny("drugs", store_copy, steps=2, labels=["drug"], quick=True)
    assert Store.open(store_copy).manifest.labels == ["person", "drug"]


def test_two_tasks_that_reach_their_commits_at_once_both_go_live(learn_tiny, store_copy, monkeypatch):
    commit = Store.commit

    def after_another_task(self, *arguments):
        monkeypatch.setattr(Store, "commit", commit)
        gencner.learn("tickets", adapters=store_copy, patterns=r"ticket=INC-\d+")
        return commit(self, *arguments)

    monkeypatch.setattr(Store, "commit", after_another_task)
    assert learn_tiny("drugs", store_copy, steps=2, labels=["drug"], quick=True).version == 4
    assert Store.open(store_copy).manifest.labels[-2:] == ["ticket", "drug"]


def test_text_in_another_script_gets_the_multilingual_encoder(tiny_store, monkeypatch):
    store = Store.open(tiny_store)
    english = store.manifest.models.model_copy(
        update={"encoder": ModelRef(name=FOUNDATION_ENCODER, revision="0")}
    )
    monkeypatch.setattr(models, "pin", lambda name, root: ModelRef(name=name, revision="0"))
    for text in ("Анна уехала в Тверь.", "李明去了北京 (Beijing)。"):
        assert models.starting_trunk(store, english, None, text)[0].encoder.name == MULTILINGUAL_ENCODER
        assert models.starting_trunk(store, store.manifest.models, None, text)[0].encoder.local


@pytest.mark.parametrize(
    ("task", "options", "message"),
    [
        ("people", {"labels": ["drug"]}, "already has a task 'people'.*--replace"),
        ("new", {"labels": ["drug", "person"]}, "'person' belongs to task 'people'.*--map"),
        ("new", {"labels": ["durg"]}, "durg"),
        ("new", {"labels": ["PERSON"], "label_map": "drug=PERSON"}, "task 'people', as 'person'.*--map"),
        ("new", {"train": None}, "nothing to learn from"),
        (
            "new",
            {"labels": ["drug"], "check": [toy.record("[Ada](person) left.")], "max_drop": 1},
            "tasks places",
        ),
        ("../new", {"labels": ["drug"]}, "A task's name"),
        ("new", {"label_map": {"drug": "a,b"}}, "comma"),
        ("new", {"labels": ["drug"], "max_drop": 1}, "needs --check"),
        ("new", {"labels": ["drug"], "always_ask": True, "budget": 0.1}, "over --budget"),
        ("new", {"labels": ["drug"], "rehearse": ["Ada\tB-PER\nleft\tO\n.\tO"]}, "CoNLL columns"),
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
