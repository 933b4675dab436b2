"""The choice of device and engine, and what vLLM is started with. The GPU and vLLM are stand-ins."""

import os
import sys
from pathlib import Path
from unittest import mock

import pytest
import torch

from gencner.errors import EngineError
from gencner.generator.engines import start_engine
from gencner.generator.engines.interface import Adapter
from gencner.store.pretrained import Pretrained
from gencner.system import hardware

BASE_MODEL = Pretrained(str(Path(__file__).parents[1] / "store/fixtures/format-2/base"))
GIB = 1 << 30


@pytest.fixture
def llm(monkeypatch):
    """In the place of vLLM's class, on a machine with a GPU and no plugin."""
    module = mock.Mock(__spec__=mock.Mock())
    monkeypatch.setitem(sys.modules, "vllm", module)
    monkeypatch.setattr(hardware, "has_gpu", lambda: True)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda: (80 * GIB, 80 * GIB))
    monkeypatch.setattr("gencner.generator.engines.vllm.distributions", lambda name: [])
    monkeypatch.setattr("gencner.generator.engines.local.LocalEngine", lambda *_, **__: "local")
    with mock.patch.dict(os.environ):
        yield module.LLM


def start(name, load_in_4bit=False, precision="auto"):
    return start_engine(name, BASE_MODEL, [Adapter("task", Path(), 8)], load_in_4bit, precision)


@pytest.mark.parametrize(
    ("options", "remedy"),
    [({"load_in_4bit": True}, "pip install vllm-bnb-plugin"), ({"precision": "float32"}, "16 bits only")],
)
def test_what_vllm_cannot_run_goes_to_the_local_engine_or_is_explained(llm, options, remedy):
    assert start("auto", **options) == "local"
    with pytest.raises(EngineError, match=remedy):
        start("vllm", **options)
    llm.assert_not_called()


def test_a_folder_named_vllm_is_not_taken_for_the_package(llm, monkeypatch, tmp_path):
    (tmp_path / "vllm").mkdir()
    monkeypatch.delitem(sys.modules, "vllm")
    monkeypatch.setattr(sys, "path", [str(tmp_path)])
    assert start("auto") == "local"


def test_with_the_plugin_vllm_runs_4_bits(llm, monkeypatch):
    monkeypatch.setattr("gencner.generator.engines.vllm.distributions", lambda name: [name])
    start("auto", load_in_4bit=True)
    assert llm.call_args.kwargs["quantization"] == "bitsandbytes"


@pytest.mark.parametrize(("free", "total", "taken"), [(80, 80, 72), (20, 80, 16), (24, 24, 20), (4, 6, 3)])
def test_vllm_leaves_room_on_the_gpu(llm, monkeypatch, free, total, taken):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda: (free * GIB, total * GIB))
    start("auto")
    assert llm.call_args.kwargs["gpu_memory_utilization"] * total == pytest.approx(taken)


@pytest.mark.parametrize(("has_gpu", "block_size"), [(True, 16), (False, 32)])
def test_vllm_caches_short_prompts_and_keeps_every_adapter(llm, monkeypatch, has_gpu, block_size):
    monkeypatch.setattr(hardware, "has_gpu", lambda: has_gpu)
    start("vllm")
    assert llm.call_args.kwargs["block_size"] == block_size
    assert llm.call_args.kwargs["max_cpu_loras"] > 1000


@pytest.mark.parametrize(("cuda", "mps", "chosen"), [(1, 0, "cuda"), (0, 1, "mps"), (0, 0, "cpu")])
def test_the_best_device_is_chosen_and_cudnn_attention_is_left_out(monkeypatch, cuda, mps, chosen):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: cuda)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
    torch.backends.cuda.enable_cudnn_sdp(True)
    assert hardware.device().type == chosen
    assert torch.backends.cuda.cudnn_sdp_enabled() == (chosen != "cuda")
