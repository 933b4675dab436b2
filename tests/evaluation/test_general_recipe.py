"""The recipes of the general adapter and of the starter's, on a tiny base model and a toy corpus."""

import gzip
import json
import random
import re
from collections import Counter

import pytest
import torch
from transformers import AutoTokenizer

from eval.foundation import adapter_run, bands, general, starter_adapter
from gencner import Extractor
from gencner.corpus.documents import Document, Mention
from gencner.corpus.examples import Example, LabelledSpan
from gencner.errors import InputError
from gencner.generator.adapters import WEIGHTS
from gencner.store.pretrained import locate
from gencner.store.store import Store
from support import toy

pytestmark = pytest.mark.starter  # the foundation's encoder tells which labels are alike

SENTENCES = (
    "[Mira Olsen](actor) left [Calder Labs](company) for [Tromso](country or city).",
    "[Ada Byrne](athlete) sold [Lumen](software) to the [Port Authority](government agency).",
)


@pytest.fixture
def build(tmp_path, tiny_models, monkeypatch):
    """Runs the recipe, and gives the adapter's weights."""
    data = tmp_path / "data"
    for corpus in ("open", "fewnerd-16k"):
        (data / corpus).mkdir(parents=True)
    lines = "".join(json.dumps(toy.record(sentence)) + "\n" for sentence in SENTENCES * 8)
    (data / "open" / "fewnerd-66.jsonl.gz").write_bytes(gzip.compress(lines.encode()))
    for part in ("dev", "test"):
        (data / "fewnerd-16k" / f"{part}.txt").write_text("Ada\tperson-actor\nleft\tO\n")
    monkeypatch.setattr(general, "SENTENCES", {"fewnerd-66": 60})
    monkeypatch.setattr(general, "OFFICE_SENTENCES", 10)
    monkeypatch.setattr("gencner.training.CHECKPOINT_SECONDS", 0)

    def run(work, **options):
        general.main(data, work, base_model=str(tiny_models["base_model"]), **options)
        store = Store.open(work / "store")
        return (store.verified(store.manifest.general) / WEIGHTS).read_bytes()

    return run


def test_a_stopped_run_resumes_to_the_same_weights(build, tmp_path, monkeypatch, capsys):
    def stop(*arguments):
        raise KeyboardInterrupt

    whole = build(tmp_path / "whole")
    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr(adapter_run, "save_adapter", stop)
        build(tmp_path / "stopped")
    capsys.readouterr()
    assert build(tmp_path / "stopped") == whole
    assert re.findall(r" (\d+)/\d+: ", capsys.readouterr().out)[:2] == ["2", "3"]  # the steps that it took


def test_other_settings_do_not_resume_an_earlier_run(build, tmp_path):
    first = build(tmp_path / "used")
    assert first != build(tmp_path / "used", rate=1e-2) == build(tmp_path / "new", rate=1e-2)


def test_tasks_use_the_adapter_and_a_second_run_spares_them(build, learn_tiny, tmp_path):
    build(tmp_path)
    learn_tiny("people", tmp_path / "store", steps=2, labels=["person"], quick=True)
    manifest = Store.open(tmp_path / "store").manifest
    assert manifest.task("people").adapter == manifest.general
    with pytest.raises(InputError, match="has tasks"):
        build(tmp_path)
    assert Store.open(tmp_path / "store").manifest == manifest


def test_the_starters_tasks_share_a_lora_and_leave_the_general_one_as_it_was(
    build, tiny_store, tmp_path, monkeypatch
):
    weights = build(tmp_path / "general")
    monkeypatch.setattr(starter_adapter, "SENTENCES", {"fewnerd-66": 30})
    monkeypatch.setattr(starter_adapter, "OFFICE_SENTENCES", 5)
    starter_adapter.main(tmp_path / "data", tmp_path / "general" / "store", tiny_store, tmp_path / "own")
    store = Store.open(tmp_path / "own" / "store")
    [shared] = {task.adapter.path for task in store.manifest.tasks}
    assert (store.verified(store.manifest.general) / WEIGHTS).read_bytes() == weights
    assert (store.root / shared / WEIGHTS).read_bytes() != weights
    before, after = (Extractor.load(root, mode="fast") for root in (tiny_store, store.root))
    assert before.extract("Ines left Oslo.").entities == after.extract("Ines left Oslo.").entities != []
    assert locate(store.manifest.models.base_model, store.root).load(AutoTokenizer)


def test_an_absent_label_is_asked_about_the_more_often_the_more_it_is_like_a_present_one():
    vectors = {"actor": [1.0, 0.0], "singer": [0.9, 0.3], "river": [0.0, 1.0], "other thing": [1.0, 0.0]}
    questions = general.Questions(list(vectors), lambda label: torch.tensor(vectors[label]))
    example = Example(("Mira", "sang"), (LabelledSpan(0, 1, "actor"),))
    asked = Counter(label for seed in range(200) for label in questions.about(example, random.Random(seed)))
    assert asked["actor"] == 200
    assert asked["singer"] > 2 * asked["river"] > 0 == asked["other thing"]


@pytest.mark.parametrize("is_partial", [False, True])
def test_an_unlabelled_name_is_no_decoy_where_a_corpus_labels_only_some_types(is_partial):
    questions = general.Questions(["actor", "film"], lambda label: torch.ones(2), is_partial)
    example = Example(("Mira", "sang", "in", "Oslo"), (LabelledSpan(0, 1, "actor"),))
    checked = {check[:2] for seed in range(20) for check in questions.checks(example, random.Random(seed))}
    assert {(0, 1), (0, 2)} <= checked
    assert ((3, 4) in checked) != is_partial


@pytest.mark.parametrize(("loss_on_tweets", "is_asked"), [(0.2, True), (0.4, False)])
def test_the_starters_band_may_lose_only_a_little_on_any_kind_of_text(
    tiny_store, tmp_path, monkeypatch, loss_on_tweets, is_asked
):
    def f1(pipeline, dev):
        has_band = pipeline.manifest.task("person").calibration.band.low < 1
        return 80 + has_band * (5 if dev.documents is kinds["news"] else -loss_on_tweets)

    kinds = {kind: [Document("Ines left Oslo.", (Mention(0, 4, "person"),))] for kind in ("news", "tweets")}
    monkeypatch.setattr(bands, "_kinds", lambda data: kinds)
    monkeypatch.setattr(bands, "_f1", f1)
    store = Store.open(tiny_store)
    person = store.manifest.task("people").model_copy(update={"name": "person"})
    bands._with_tasks(store, [person]).copy_to(tmp_path / "draft")
    bands.main(tmp_path, tmp_path / "draft", tmp_path / "fitted")
    assert (Store.open(tmp_path / "fitted").manifest.task("person").calibration.band.low < 1) == is_asked
