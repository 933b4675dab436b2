"""Finding a store's pretrained models again: in the hub's cache, or in a folder."""

import os
import shutil
import socket
from pathlib import Path
from unittest import mock

import pytest
from huggingface_hub import constants
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

from gencner.errors import StoreError
from gencner.store.pretrained import Pretrained, locate, pin

BASE_MODEL = Path(__file__).parent / "fixtures/format-2/base"
PINNED = Pretrained("owner/model", "a" * 40)


@pytest.fixture
def snapshot(tmp_path, monkeypatch):
    """PINNED in a hub cache. Afterwards, checks that no host was looked up."""
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    telemetry = "HF_HUB_DISABLE_TELEMETRY"  # pytest may have imported the client before gencner set this
    monkeypatch.setattr(constants, telemetry, os.environ[telemetry] == "1")
    with mock.patch.object(socket, "getaddrinfo", side_effect=AssertionError) as look_up:
        yield shutil.copytree(BASE_MODEL, tmp_path / "models--owner--model/snapshots" / PINNED.revision)
    look_up.assert_not_called()


def test_a_cached_commit_loads_with_no_request(snapshot):
    assert PINNED.load(AutoConfig).model_type == "llama"
    assert PINNED.load(AutoModelForCausalLM).num_parameters() > 0
    assert PINNED.load(AutoTokenizer).get_vocab() == AutoTokenizer.from_pretrained(BASE_MODEL).get_vocab()


@pytest.mark.parametrize(
    ("auto_class", "missing"),
    [(AutoTokenizer, "tokenizer*"), (AutoTokenizer, "tokenizer.json"), (AutoModelForCausalLM, "model.*")],
)
def test_what_the_cache_lacks_is_downloaded(snapshot, auto_class, missing):
    (snapshot / "tokenizer_config.json").write_text('{"tokenizer_class": "GPT2Tokenizer"}')
    for file in snapshot.glob(missing):
        file.unlink()

    read = auto_class.from_pretrained

    def from_pretrained(name, **options):
        return read(name, **options) if options.get("local_files_only") else "downloaded"

    with mock.patch.object(auto_class, "from_pretrained", from_pretrained):
        assert PINNED.load(auto_class) == "downloaded"


@pytest.mark.parametrize("name", ["model.safetensors", "tokenizer.json"])
def test_one_changed_byte_makes_a_folder_another_model(tmp_path, name):
    content = bytearray(3_000_000)
    (tmp_path / name).write_bytes(content)
    pinned = pin(str(tmp_path), tmp_path / "store")
    (tmp_path / "README.md").write_text("Notes are no part of a model.")
    assert locate(pinned, tmp_path / "store") == Pretrained(str(tmp_path))
    content[len(content) // 2] = 1
    (tmp_path / name).write_bytes(content)
    with pytest.raises(StoreError, match="another model"):
        locate(pinned, tmp_path / "store")
