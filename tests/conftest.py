import os
import shutil
import sys
from unittest import mock

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    with mock.patch.dict(os.environ, GENCNER_CACHE=str(tmp_path_factory.mktemp("cache"))):
        yield


@pytest.fixture
def run_command(capsys, monkeypatch):
    """Runs `gencner` in this process, checks its exit status, and gives what it printed."""
    from gencner.cli import main

    def run(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["gencner", *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main()
        printed = capsys.readouterr()
        assert stop.value.code == status, printed.err
        return printed

    return run


@pytest.fixture(scope="session")
def tiny_models(tmp_path_factory):
    """The arguments of `learn` that shape a store on tiny models."""
    from support import tiny

    folder = tmp_path_factory.mktemp("models")
    return {
        "base_model": tiny.save_base_model(folder / "base"),
        "encoder": tiny.save_encoder(folder / "encoder"),
    }


@pytest.fixture(scope="session")
def toy_file(tmp_path_factory):
    """200 sentences labelled with person, location, organization and drug."""
    from support import toy

    return toy.write_jsonl(tmp_path_factory.mktemp("toy") / "toy.jsonl", toy.records(200))


@pytest.fixture(scope="session")
def learn_tiny(tiny_models, toy_file):
    """`gencner.learn` on the tiny models and the toy file. Few `steps` learn less, and sooner.

    Such a task is let through whatever its F1. The background is a few toy sentences, which is quicker.
    """
    import gencner
    from gencner.learning.presets import PRESETS
    from support import tiny, toy

    def learn(task, adapters, steps=None, **options):
        gates = {"min_f1": 0, "max_taken": 100} if steps else {}
        with (
            mock.patch.dict(PRESETS, cpu=tiny.preset(steps, steps) if steps else tiny.preset()),
            mock.patch("gencner.learning.background._shipped", return_value=toy.BACKGROUND),
        ):
            return gencner.learn(
                task, adapters=adapters, **{"train": toy_file, **tiny_models, **gates, **options}
            )

    return learn


@pytest.fixture(scope="session")
def tiny_store(tmp_path_factory, learn_tiny):
    """Read-only: task `people` (person), then task `places` (location, organization), which always asks."""
    root = tmp_path_factory.mktemp("tiny") / "store"
    learn_tiny("people", root, labels=["person"])
    learn_tiny("places", root, labels=["location", "organization"], always_ask=True)
    return root


@pytest.fixture
def store_copy(tiny_store, tmp_path):
    """The tiny store with its history, to change freely. At the same depth, it finds the same models."""
    return shutil.copytree(tiny_store, tmp_path / "store")
