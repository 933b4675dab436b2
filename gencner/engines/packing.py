"""Frozen linear layers with their weights laid out once, in the order in which oneDNN reads them."""

from typing import Any

import torch
from torch import Tensor, nn

from gencner.memory import return_freed_memory

_TYPICAL_ROWS = 64


class _PackedLinear(nn.Linear):
    """torch's own packs its weights anew in each call, which for a few rows takes most of the time."""

    def __init__(self, linear: nn.Linear) -> None:
        nn.Module.__init__(self)
        self.bias = linear.bias
        self._packed = torch.ops.mkldnn._reorder_linear_weight(linear.weight.data, _TYPICAL_ROWS)

    def forward(self, rows: Tensor) -> Any:
        return torch.ops.mkldnn._linear_pointwise(rows, self._packed, self.bias, "none", [], "")


def pack_linear_layers(model: Any) -> None:
    """For inference on an x86 processor. Elsewhere, and to 4-bit layers, it does nothing."""
    is_x86 = torch.backends.cpu.get_cpu_capability().startswith("AVX")
    if model.device.type == "cpu" and is_x86 and torch.backends.mkldnn.is_available():
        for name in [name for name, module in model.named_modules() if type(module) is nn.Linear]:
            model.set_submodule(name, _PackedLinear(model.get_submodule(name)))
        return_freed_memory()
