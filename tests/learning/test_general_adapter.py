import shutil

import pytest
import torch
from safetensors.torch import load_file

import gencner
from gencner.errors import InputError
from gencner.generator.adapters import WEIGHTS
from gencner.store.manifest import Manifest
from gencner.store.store import Store
from support import tiny

TEXT = "Mira Olsen took ibuprofen in Tromso."


@pytest.fixture
def root(store_copy):
    """A store without tasks, whose general adapter knows persons."""
    store = Store.open(store_copy)
    models = store.manifest.models.model_copy(update={"general": store.manifest.task("people").adapter})
    store.commit(Manifest(models=models)).prune()
    return store_copy


def generated(root):
    found = gencner.Extractor.load(root, engine="local").extract(TEXT, mode="generate").entities
    return [(entity.text, entity.source) for entity in found]


def test_a_quick_task_generates_with_it_and_takes_it_along(learn_tiny, root, tmp_path):
    learn_tiny("staff", root, steps=20, labels=["person"], quick=True)
    assert generated(root) == [("Mira Olsen", "generator")]
    assert len(list(root.glob("tasks/*"))) == 1
    exported = gencner.export("staff", tmp_path / "out", adapters=root).folder
    shutil.rmtree(root)
    assert generated(exported) == [("Mira Olsen", "generator")]


def test_a_new_lora_starts_from_it_and_leaves_it_as_it_was(learn_tiny, root):
    learn_tiny("drugs", root, steps=2, labels=["drug"])
    store = Store.open(root)
    general, own = (
        torch.cat([w.flatten() for w in load_file(store.verified(folder) / WEIGHTS).values()]).float()
        for folder in (store.manifest.general, store.manifest.task("drugs").adapter)
    )
    assert 0 < (own - general).norm() < 0.1 * general.norm()


def test_no_option_discards_one_that_the_user_trained(learn_tiny, root, tmp_path):
    other = tiny.save_base_model(tmp_path / "other", seed=1)
    with pytest.raises(InputError, match="--base-model shapes a new store"):
        learn_tiny("drugs", root, steps=2, labels=["drug"], base_model=other)
    gencner.learn("clients", adapters=root, terms={"client": ["Calder Labs"]})
    store = Store.open(root).forget("clients")
    store.prune()
    assert store.verified(store.manifest.general).is_dir()


@pytest.mark.starter
def test_an_added_task_brings_the_shipped_one_or_does_without_it(store_copy, tmp_path):
    gencner.learn("health", adapters=tmp_path / "origin", labels=["disease"])
    for joined, general in ((tmp_path / "new", Store.open().manifest.general), (store_copy, None)):
        gencner.add(tmp_path / "origin", adapters=joined, max_taken=100)
        manifest = Store.open(joined).manifest
        assert manifest.general == manifest.task("health").adapter == general


@pytest.mark.starter
def test_a_label_by_name_gets_the_shipped_one_and_is_asked_by_its_description(tmp_path):
    name, text = "dx: a disease", "She was diagnosed with asthma in May."
    gencner.learn("health", adapters=tmp_path, labels=[name])
    assert Store.open(tmp_path).manifest.general == Store.open().manifest.general
    stored = gencner.Extractor.load(tmp_path, engine="local").extract(text, mode="generate")
    assert [(e.text, e.label, e.source) for e in stored.entities] == [("asthma", "dx", "generator")]
    assert gencner.Extractor.load(engine="local").extract(text, mode="generate", find=[name]) == stored
