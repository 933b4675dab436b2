"""vLLM in this process, with one LoRA slot per task and prefix caching."""

import os
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from importlib.metadata import distributions
from itertools import count
from typing import Any

import torch
from transformers import AutoConfig

from gencner.entities import Precision
from gencner.errors import EngineError
from gencner.generator.engines.interface import Adapter, Complete, Completion, Request
from gencner.generator.engines.sampling import sampling_options
from gencner.store.pretrained import Pretrained
from gencner.system import hardware
from gencner.system.packages import is_installed

MAX_SEQUENCE_TOKENS = 2048
SPARE_SLOTS = 2  # for the adapters of a new version, while the old one still serves
# vLLM reads an adapter's files again once it has dropped it from main memory, and by then they may be pruned.
ADAPTERS_IN_MEMORY = 4096
MOST_GPU_SHARE = 0.9
FILTER_GPU_BYTES = 4 << 30  # for the filters of two versions, and a batch
# The prefix cache holds whole blocks only, and a sentence is some 30 tokens. These are the least that
# vLLM's fast attention kernels take; on a CPU its default is 128.
GPU_BLOCK_TOKENS, CPU_BLOCK_TOKENS = 16, 32
_RANK_LIMITS = (16, 32, 64, 128, 256, 320, 512)  # those that vLLM accepts, from the presets' rank up


def rank_limit(adapters: Iterable[Adapter]) -> int:
    highest = max(adapter.rank for adapter in adapters)
    return next((limit for limit in _RANK_LIMITS if limit >= highest), _RANK_LIMITS[-1])


def obstacle(load_in_4bit: bool, precision: Precision) -> str | None:
    """Why vLLM cannot run the generator here, and what would mend that."""
    if not is_installed("vllm"):
        return "vLLM is not installed. Run `pip install vllm`"
    if load_in_4bit and not any(distributions(name="vllm-bnb-plugin")):
        return "vLLM needs a plugin for this store's 4-bit weights. Run `pip install vllm-bnb-plugin`"
    if precision == "float32" and hardware.has_gpu():
        return "On a GPU, vLLM runs adapters in 16 bits only. Leave out --precision float32"
    return None


def _device_options() -> dict[str, Any]:
    if not hardware.has_gpu():
        return {"block_size": CPU_BLOCK_TOKENS, "enforce_eager": True}
    # vLLM takes its share of the whole memory, however much is in use, and fails if that much is not free.
    free, total = torch.cuda.mem_get_info()
    share = (free - min(FILTER_GPU_BYTES, free / 4)) / total
    return {"block_size": GPU_BLOCK_TOKENS, "gpu_memory_utilization": min(share, MOST_GPU_SHARE)}


class VllmEngine:
    session_tokens = 262_144

    def __init__(
        self,
        base_model: Pretrained,
        adapters: Sequence[Adapter],
        *,
        load_in_4bit: bool = False,
        precision: Precision = "auto",
    ) -> None:
        if cause := obstacle(load_in_4bit, precision):
            raise EngineError(f"{cause}, or use --engine local.")
        # Standard output carries results, and a child process would need a guard in the caller's script.
        os.environ.setdefault("VLLM_LOGGING_STREAM", "ext://sys.stderr")
        os.environ.setdefault("VLLM_LOGGING_LEVEL", "WARNING")
        os.environ.setdefault("VLLM_ENABLE_V1_MULTIPROCESSING", "0")
        os.environ.setdefault("VLLM_NO_USAGE_STATS", "1")
        from vllm import LLM

        self._max_rank = rank_limit(adapters)
        self._loaded: dict[str, Any] = {}
        self._ids = count(1)
        context = base_model.load(AutoConfig).max_position_embeddings
        try:
            self._llm = LLM(
                base_model.name,
                revision=base_model.revision,
                tokenizer_revision=base_model.revision,
                dtype=str(hardware.generator_dtype(precision)).removeprefix("torch."),
                quantization="bitsandbytes" if load_in_4bit else None,
                max_model_len=min(MAX_SEQUENCE_TOKENS, context),
                enable_prefix_caching=True,
                enable_lora=True,
                max_loras=len(adapters) + SPARE_SLOTS,
                max_cpu_loras=ADAPTERS_IN_MEMORY,
                max_lora_rank=self._max_rank,
                **_device_options(),
            )
        except (RuntimeError, ValueError) as error:
            raise EngineError(f"vLLM did not start ({error}). Mend that, or use --engine local.") from error

    @property
    def loaded(self) -> set[str]:
        held = self._llm.llm_engine.list_loras()
        return {name for name, lora in self._loaded.items() if lora.lora_int_id in held}

    def load(self, adapters: Iterable[Adapter]) -> None:
        from vllm.lora.request import LoRARequest

        for adapter in adapters:
            if adapter.rank > self._max_rank:
                raise EngineError(
                    f"The adapter {adapter.name} has rank {adapter.rank}, and vLLM was started for ranks "
                    f"up to {self._max_rank}. Restart gencner, which sets that limit from the store."
                )
            if adapter.name not in self._loaded:
                lora = LoRARequest(adapter.name, next(self._ids), str(adapter.path))
                self._llm.llm_engine.add_lora(lora)
                self._loaded[adapter.name] = lora

    def unload(self, adapters: Iterable[Adapter]) -> None:
        for adapter in adapters:
            if lora := self._loaded.pop(adapter.name, None):
                self._llm.llm_engine.remove_lora(lora.lora_int_id)

    def close(self) -> None:
        self._llm.llm_engine.engine_core.shutdown()

    def session(self) -> AbstractContextManager[Complete]:
        return nullcontext(self._complete)

    def _complete(self, requests: Sequence[Request]) -> list[Completion]:
        from vllm import SamplingParams

        outputs = self._llm.generate(
            [{"prompt_token_ids": [*request.text, *request.branch]} for request in requests],
            [SamplingParams(**sampling_options(request), detokenize=False) for request in requests],
            lora_request=[self._loaded[request.adapter.name] for request in requests],
            use_tqdm=False,
        )
        completions = []
        for output in outputs:
            (answer,) = output.outputs
            steps = zip(answer.token_ids, answer.logprobs, strict=True)
            completions.append(Completion(tuple(answer.token_ids), tuple(top[t].logprob for t, top in steps)))
        return completions
