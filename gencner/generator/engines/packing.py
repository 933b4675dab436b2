"""Frozen linear layers whose weights are held in 16 bits, and multiplied in float32.

Base models are published in 16 bits, so nothing is lost. A pass of few tokens is bound by reading the
weights, and so takes half the time.
"""

from typing import Any

import torch
from torch import Tensor, nn

from gencner.system.memory import return_freed_memory

_FLOAT16_STEP = 2**-24  # between its smallest values, where bfloat16 has finer ones


class _PackedLinear(nn.Linear):
    def __init__(self, linear: nn.Linear) -> None:
        nn.Module.__init__(self)
        self.in_features, self.out_features, self.bias = linear.in_features, linear.out_features, linear.bias
        self._packed = torch.ops.quantized.linear_prepack_fp16(linear.weight, linear.bias)

    def forward(self, rows: Tensor) -> Any:
        return torch.ops.quantized.linear_dynamic_fp16(rows, self._packed)


def pack_linear_layers(model: Any) -> None:
    """For inference on an x86 processor. Layers in 4 bits, or that need all 32, are left as they are."""
    if model.device.type == "cpu" and torch.backends.quantized.engine in ("x86", "fbgemm"):
        for name in [name for name, module in model.named_modules() if _fits_float16(module)]:
            model.set_submodule(name, _PackedLinear(model.get_submodule(name)))
        return_freed_memory()


def _fits_float16(module: nn.Module) -> bool:
    return type(module) is nn.Linear and torch.allclose(
        module.weight.half().float(), module.weight, rtol=0, atol=_FLOAT16_STEP
    )
