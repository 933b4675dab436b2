"""The client of a vLLM server, against stand-ins. tests/vllm runs it against a real one."""

import json
import socket
import threading
from contextlib import nullcontext
from functools import partial
from pathlib import Path

import httpx
import pytest

from gencner.errors import EngineError
from gencner.generator.engines.interface import Adapter, Completion, Request
from gencner.generator.engines.remote import RemoteEngine
from gencner.store.pretrained import Pretrained
from gencner.system.holds import is_held

ADAPTER = Adapter("task", Path("task"), rank=8)


class StandIn:
    """It answers each prompt with its first token. `unloads` times, the adapter goes just before a call."""

    def __init__(self):
        self.unloads, self.loads, self.keys = 0, 0, set()
        self.base_model, self.adapters = {"id": "base"}, []

    def __call__(self, request):
        self.keys.add(request.headers.get("Authorization"))
        if request.url.path == "/v1/models":
            return httpx.Response(200, json={"data": [self.base_model, *self.adapters]})
        if request.url.path == "/v1/load_lora_adapter":
            self.loads += 1
            return httpx.Response(200)
        if request.url.path == "/v1/unload_lora_adapter":
            return httpx.Response(200)
        if len(json.loads(request.content)["prompt"]) > 1024:
            return httpx.Response(400)
        if self.unloads:
            self.unloads -= 1
            return httpx.Response(404)
        choices = [
            {"index": index, "token_ids": prompt[:1], "logprobs": {"token_logprobs": [-1.0]}}
            for index, prompt in enumerate(json.loads(request.content)["prompt"])
        ]
        return httpx.Response(200, json={"choices": choices[::-1]})


@pytest.fixture
def vllm(monkeypatch):
    stand_in = StandIn()
    monkeypatch.setattr(httpx, "Client", partial(httpx.Client, transport=httpx.MockTransport(stand_in)))
    return stand_in


def complete(*first_tokens, port=0):
    """Odd and even tokens go in separate calls."""
    with RemoteEngine(f"http://127.0.0.1:{port}", Pretrained("base")).session() as send:
        return send([Request(ADAPTER, (t,), (2,), stop=3, max_tokens=1 + t % 2) for t in first_tokens])


def test_answers_come_in_the_order_of_the_requests(vllm):
    assert complete(5, 6, 7, 8) == [Completion((token,), (-1.0,)) for token in (5, 6, 7, 8)]


def test_more_prompts_than_one_call_takes_are_all_answered_in_order(vllm):
    assert [completion.tokens for completion in complete(*range(2500))] == [(token,) for token in range(2500)]


HUB_MODEL, FOLDER_MODEL = Pretrained("owner/base", "abc"), Pretrained("/models/base")


@pytest.mark.parametrize(
    ("wanted", "source", "served_name", "fits"),
    [
        (HUB_MODEL, "owner/base", "any", True),
        (HUB_MODEL, "owner/base-instruct", "owner/base", False),
        (HUB_MODEL, "/hub/models--owner--base/snapshots/abc", "any", True),
        (HUB_MODEL, "/hub/models--owner--base/snapshots/def", "owner/base", False),
        (HUB_MODEL, "/models/other", "/models/other", False),
        (HUB_MODEL, "/models/copy", "owner/base", True),
        (FOLDER_MODEL, "/models/base/", "any", True),
        (FOLDER_MODEL, "/models/other", "/models/other", False),
        (FOLDER_MODEL, "owner/base", "owner/base", False),
    ],
)
def test_a_server_with_another_base_model_is_refused(vllm, wanted, source, served_name, fits):
    vllm.base_model = {"id": served_name, "root": source}
    with nullcontext() if fits else pytest.raises(EngineError, match=f"vllm serve {wanted.name}"):
        RemoteEngine("http://127.0.0.1:0", wanted).load([ADAPTER])
    assert vllm.loads == fits


def adapter_in(folder):
    folder.mkdir(exist_ok=True)
    (folder / "adapter_model.safetensors").touch()
    return Adapter("task", folder, rank=8)


def test_an_adapters_folder_is_held_until_the_last_client_lets_go(vllm, tmp_path):
    adapter = adapter_in(tmp_path)
    first, second = (RemoteEngine("http://127.0.0.1:0", Pretrained("base")) for _ in range(2))
    for engine in (first, first, second):
        engine.load([adapter])
    first.unload([adapter])
    assert is_held(tmp_path)
    second.close()
    assert not is_held(tmp_path)


def test_another_stores_copy_is_held_if_the_server_reads_that(vllm, tmp_path):
    ours, theirs = adapter_in(tmp_path / "ours"), adapter_in(tmp_path / "theirs")
    vllm.adapters = [{"id": "task", "parent": "base", "root": str(theirs.path)}]
    engine = RemoteEngine("http://127.0.0.1:0", Pretrained("base"))
    engine.load([ours])
    assert (is_held(theirs.path), vllm.loads) == (True, 0)


def test_an_adapter_whose_files_are_gone_is_loaded_again_once(vllm, tmp_path):
    vllm.adapters = [{"id": "task", "parent": "base", "root": str(tmp_path / "pruned")}]
    engine = RemoteEngine("http://127.0.0.1:0", Pretrained("base"))
    for _ in range(2):
        engine.load([adapter_in(tmp_path / "ours")])
    assert vllm.loads == 1


def test_an_adapter_that_other_replicas_unload_in_turn_is_loaded_again(vllm):
    vllm.unloads = 2
    assert complete(5) == [Completion((5,), (-1.0,))]
    assert vllm.loads == 2
    vllm.unloads = 100
    with pytest.raises(EngineError, match="status 404"):
        complete(5)


def test_a_key_read_from_a_file_loses_its_line_break(vllm, monkeypatch):
    monkeypatch.setenv("VLLM_API_KEY", "sesame\n")
    complete(5)
    assert vllm.keys == {"Bearer sesame"}


def test_a_frozen_server_is_given_up_on_and_does_not_delay_the_exit(monkeypatch):
    monkeypatch.setattr("gencner.generator.engines.remote.HEARTBEAT_SECONDS", 0.05)
    earlier = set(threading.enumerate())
    with socket.create_server(("127.0.0.1", 0)) as silent:
        with pytest.raises(EngineError, match="does not answer"):
            complete(5, port=silent.getsockname()[1])
        assert all(thread.daemon for thread in set(threading.enumerate()) - earlier)
