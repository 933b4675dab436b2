import errno
import json
import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import pytest

from gencner import Extractor
from gencner.errors import InputError, StoreError
from gencner.spanfilter.filter import SpanFilter
from gencner.store.store import Store
from gencner.system.disk import sha256
from gencner.system.holds import Holds
from gencner.system.work import WorkFolder

FIXTURES = Path(__file__).parent / "fixtures"


def names(store):
    return [task.name for task in store.manifest.tasks]


def edit_manifest(root, change):
    fields = json.loads((root / "manifest.json").read_text())
    change(fields)
    (root / "manifest.json").write_text(json.dumps(fields))


@pytest.mark.parametrize("fixture", ["format-1", "format-2", "format-3"])
def test_a_store_of_each_released_format_gives_the_spans_and_scores_that_it_gave(fixture):
    root = FIXTURES / fixture / "store"
    expected = json.loads((FIXTURES / fixture / "expected.json").read_text())
    rounded, exact = (Extractor.load(root, engine="local", precision=each) for each in ("auto", "float32"))
    for mode, entities in expected["entities"].items():
        found = rounded.extract(expected["text"], mode=mode).entities
        assert [[e.start, e.end, e.label] for e in found] == entities
        found = exact.extract(expected["text"], mode=mode, threshold=0.001, nested=True).entities
        assert [[e.start, e.end, e.label, pytest.approx(e.score, abs=1e-4)] for e in found] == expected[
            "scores"
        ][mode]


@pytest.mark.parametrize("has_learned", [False, True])
def test_only_a_lora_that_has_learned_to_check_is_asked_to(has_learned, tmp_path):
    def add_checking_band(fields):
        own = fields["tasks"][0]["calibration"]
        own["band"] = own["bands"][0] | {"low": 0.1, "share": 0.5, "context": [6, 3], "neutral": 0.2}
        own["bands"].insert(1, own["band"])
        fields["models"]["template"] |= {"check": "{span} ="} if has_learned else {}

    root = shutil.copytree(FIXTURES / "format-3", tmp_path / "copy") / "store"
    edit_manifest(root, add_checking_band)
    own = Store.open(root).manifest.tasks[0].calibration
    assert own.band.share == (0.5 if has_learned else 0)
    assert any(band.neutral for band in own.bands) == has_learned


@pytest.mark.parametrize("fixture", ["format-1", "format-2"])
def test_an_old_store_takes_a_new_task_and_keeps_its_scores_and_history(fixture, tmp_path, learn_tiny):
    root = shutil.copytree(FIXTURES / fixture, tmp_path / "copy") / "store"
    text, old = "Ravi took aspirin in Oslo. Ines joined Calder Labs.", Store.open(root).manifest

    def found(labels):
        return Extractor.load(root, mode="fast").extract(text, labels=labels, nested=True).entities

    before = found(old.labels)
    learn_tiny("drugs", root, labels=["drug"], quick=True, base_model=None, encoder=None)
    assert json.loads((root / "manifest.json").read_text())["format"] == 3
    assert found(old.labels) == before != []
    assert [entity.text for entity in found(["drug"])] == ["aspirin"]
    assert Store.open(root).rollback().manifest.tasks == old.tasks
    assert names(Store.open(root).rollback()) == ["people"]


def test_an_old_trunk_is_not_hashed_again_for_each_of_its_tasks():
    def hashings(store):
        with mock.patch("gencner.store.store.sha256", wraps=sha256) as hashed:
            SpanFilter(store, "float32", {})
        return hashed.call_count

    both = Store.open(FIXTURES / "format-2/store")
    one = Store(both.root, both.manifest.model_copy(update={"tasks": both.manifest.tasks[:1]}))
    assert hashings(both) == hashings(one) > 0


def test_git_is_told_to_leave_a_stores_line_ends_alone(tiny_store, tmp_path):
    for root in (tiny_store, Store.open(tiny_store).copy_to(tmp_path / "copy").root):
        assert (root / ".gitattributes").read_text() == "* -text\n"


def test_prune_leaves_an_adapter_that_a_server_still_reads(store_copy):
    store = Store.open(store_copy)
    weights = next(store.verified(store.manifest.task("people").adapter).glob("*.safetensors"))
    store = store.forget("people")
    holds = Holds()
    holds.add(weights.parent)
    assert store.prune().in_use == [weights.parent]
    assert weights.exists()
    holds.clear()
    store.prune()
    assert not weights.exists()


def test_rollback_undoes_one_change_after_another(store_copy):
    store = Store.open(store_copy).forget("people")
    seen = [(store.manifest.version, names(store))]
    for _ in range(3):
        store = store.rollback()
        seen.append((store.manifest.version, names(store)))
    assert seen == [(3, ["places"]), (4, ["people", "places"]), (5, ["people"]), (6, [])]
    assert Store.open(store_copy) == store
    with pytest.raises(StoreError, match="no earlier version"):
        store.rollback()


def test_forgetting_leaves_the_other_tasks_scores_alone(store_copy):
    text = "Ada flew to Oslo."
    before = Extractor.load(store_copy, mode="fast").extract(text, labels=["location"]).entities
    Store.open(store_copy).forget("people")
    after = Extractor.load(store_copy, mode="fast").extract(text).entities
    assert [(e.text, e.score) for e in after] == [("Oslo", pytest.approx(before[0].score))]
    with pytest.raises(InputError, match="Its tasks: places"):
        Store.open(store_copy).forget("people")


def test_prune_keeps_the_live_version_and_a_running_learn(store_copy):
    store = Store.open(store_copy).forget("people")
    for name in ("stopped", "running"):
        (store_copy / "work" / name).mkdir(parents=True)
    with WorkFolder(store_copy / "work/running").claim():
        freed_bytes, in_use = store.prune()
    assert freed_bytes > 0 and in_use == [store_copy / "work/running"]
    left = {path.relative_to(store_copy).as_posix() for path in store_copy.glob("*/*/")}
    assert left == {"work/running", *(folder.path for folder in store.manifest.folders)}
    with pytest.raises(StoreError, match="no earlier version"):
        store.rollback()


def test_a_copy_stands_alone_and_overwrites_nothing(store_copy, tmp_path):
    copy = Store.open(store_copy).copy_to(tmp_path / "deeper/down")
    shutil.rmtree(store_copy)
    assert Extractor.load(copy.root, mode="fast").extract("Ada left.").entities[0].text == "Ada"
    with pytest.raises(StoreError, match="already holds other files"):
        copy.copy_to(tmp_path)


def test_of_two_writers_exactly_one_wins(store_copy):
    together = threading.Barrier(2)

    def forget(task):
        store = Store.open(store_copy)
        together.wait()
        try:
            return store.forget(task)
        except StoreError as error:
            assert "moved from version 2 to 3" in str(error)

    with ThreadPoolExecutor(2) as pool:
        assert [store for store in pool.map(forget, ["people", "places"]) if store] == [
            Store.open(store_copy)
        ]


def test_a_prune_in_the_middle_of_a_rollback_stops_it(store_copy, monkeypatch):
    store, switch_to = Store.open(store_copy).forget("people"), Store._switch_to

    def after_a_prune(self, *arguments, **options):
        self.prune()
        return switch_to(self, *arguments, **options)

    monkeypatch.setattr(Store, "_switch_to", after_a_prune)
    with pytest.raises(StoreError, match="is missing"):
        store.rollback()
    assert Store.open(store_copy) == store


def test_an_interrupted_copy_can_be_repeated(store_copy, tmp_path):
    store = Store.open(store_copy)
    copy = store.copy_to(tmp_path / "copy")
    for file in [copy.root / "manifest.json", next(copy.root.glob("tasks/*/*.safetensors"))]:
        file.unlink()
    assert store.copy_to(copy.root) == copy
    assert all(map(copy.verified, copy.manifest.folders))


def test_two_labels_never_refine_each_other(tiny_store):
    manifest = Store.open(tiny_store).manifest
    claims = [{"person": ("location",)}, {"location": ("person",)}]
    tasks = tuple(t.model_copy(update={"refines": c}) for t, c in zip(manifest.tasks, claims, strict=True))
    assert manifest.model_copy(update={"tasks": tasks}).refines == {"person": {"location"}, "location": set()}


@pytest.mark.parametrize("writes", [0, 1, 2])
def test_a_full_disk_during_a_commit_leaves_the_store_as_it_was(store_copy, monkeypatch, writes):
    store, allowance = Store.open(store_copy), iter(range(writes))

    def fsync(descriptor):
        if next(allowance, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(StoreError, match=r"No space left.*Free some space"):
        store.forget("people")
    assert Store.open(store_copy) == store


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda root: (root / "manifest.json").unlink(), "not a store.*gencner init"),
        (lambda root: (root / "manifest.json").write_text('{"format": 1, "tas'), "not JSON.*history"),
        (lambda root: (root / "manifest.json").write_text("[]"), "no format number"),
        (lambda root: edit_manifest(root, lambda m: m.update(format=99, novel=1)), "format 99.*Upgrade"),
        (lambda root: edit_manifest(root, lambda m: m.update(format=0)), r"damaged \(format"),
        (lambda root: edit_manifest(root, lambda m: m["tasks"][0].update(filter=None)), "no filter"),
        (
            lambda root: edit_manifest(root, lambda m: m["tasks"][0]["adapter"].update(path="../x")),
            "adapter: path",
        ),
        (lambda root: edit_manifest(root, lambda m: m["tasks"][1]["filter"]["labels"].pop()), "does not fit"),
        (
            lambda root: edit_manifest(
                root, lambda m: m["tasks"][0]["filter"]["trunk"]["encoder"].update(revision="0")
            ),
            "another model",
        ),
        (lambda root: next(root.glob("tasks/*/*.json")).unlink(), "is missing.*rollback"),
        (lambda root: [file.write_bytes(b"cut") for file in root.glob("experts/*/*")], "differs.*backup"),
    ],
)
def test_a_damaged_store_is_explained(store_copy, damage, message):
    damage(store_copy)
    with pytest.raises(StoreError, match=message):
        Extractor.load(store_copy, engine="local")


def test_a_store_holds_no_pickle_no_absolute_path_and_no_text(tiny_store):
    files = [path for path in tiny_store.rglob("*") if path.is_file()]
    assert {file.suffix or file.name for file in files} <= {
        ".json",
        ".safetensors",
        ".lock",
        ".gitattributes",
    }
    for file in files:
        assert str(tiny_store.parents[1]).encode() not in file.read_bytes()
        assert b"Olsen" not in file.read_bytes()
