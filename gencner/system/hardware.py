"""Where the models run, and in which number format. torch takes seconds to import, so it is asked last."""

import os
import shutil
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import torch


def has_gpu() -> bool:
    """Whether there is a CUDA device. Apple's GPU does not count: vLLM cannot use it."""
    has_driver = shutil.which("nvidia-smi") or any(
        Path(node).exists() for node in ("/dev/nvidiactl", "/dev/kfd", "/dev/dxg")
    )
    return bool(has_driver) and device().type == "cuda"


def threads() -> int:
    """As for torch, OMP_NUM_THREADS sets it. Ray does that for each actor."""
    if (given := os.environ.get("OMP_NUM_THREADS", "")).isdecimal() and int(given):
        return int(given)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def device() -> "torch.device":
    import torch

    if torch.cuda.is_available():
        # cuDNN's attention builds a plan for each new shape, and nearly every batch of text has one.
        torch.backends.cuda.enable_cudnn_sdp(False)
        return torch.device("cuda")
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")


def generator_dtype(precision: str = "auto") -> "torch.dtype":
    """Most CPUs multiply bfloat16 a hundred times slower than float32, whatever the checkpoint holds."""
    import torch

    if precision == "auto" and torch.cuda.is_available():
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    return torch.float32


def training_dtype() -> "torch.dtype":
    """A CPU with instructions for bfloat16 trains in it too."""
    import torch

    if device().type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16"):
        return torch.bfloat16
    return generator_dtype()


def description() -> str:
    """What a timing was taken on."""
    import torch

    processor = f"{torch.cpu.get_capabilities()['cpu_name']}, {threads()} thread(s)"
    if has_gpu():
        return f"{torch.cuda.get_device_name()}, {processor}"
    return f"Apple GPU, {processor}" if device().type == "mps" else processor
