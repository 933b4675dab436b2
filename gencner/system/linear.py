"""The quickest way for this processor to run a frozen model's linear layers in float32."""

from functools import partial

import torch
from torch import Tensor, nn

from gencner.system.memory import return_freed_memory

_USUAL_TOKENS = 64  # oneDNN chooses the weights' layout for this many, and then takes any number


def speed_up_linear_layers(model: nn.Module) -> None:
    """For inference alone. An output layer stops sharing the embeddings. Nothing changes on a GPU."""
    speed_up = _hand_to_onednn if prefers_onednn() else _store_by_columns
    for layer in model.modules():
        if type(layer) is nn.Linear and layer.weight.is_cpu:  # a 4-bit layer is of a subclass
            speed_up(layer)
    return_freed_memory()


def prefers_onednn() -> bool:
    """MKL, which torch multiplies with, runs at under half its speed on AMD's processors."""
    return "AMD" in torch.cpu.get_capabilities()["cpu_name"] and torch.backends.mkldnn.is_available()


def _hand_to_onednn(layer: nn.Linear) -> None:
    """These are the operators that torch.compile would call, and they need no compiler."""
    packed = torch.ops.mkldnn._reorder_linear_weight(layer.weight.data, _USUAL_TOKENS)
    layer.weight = nn.Parameter(packed, requires_grad=False)
    layer.forward = partial(_multiplied, packed, layer.bias)  # type: ignore[method-assign]


def _multiplied(packed: Tensor, bias: Tensor | None, inputs: Tensor) -> Tensor:
    rows = inputs.flatten(0, -2)
    if missing := padding_for(tokens := len(rows)):
        rows = nn.functional.pad(rows, (0, 0, 0, missing))
    product: Tensor = torch.ops.mkldnn._linear_pointwise(rows, packed, bias, "none", [], "")
    return product[:tokens].view(*inputs.shape[:-1], product.shape[-1])


def padding_for(tokens: int) -> int:
    """oneDNN keeps a megabyte of kernels for each number of tokens, so only eight to an octave are used."""
    return -tokens % (1 << max(0, tokens.bit_length() - 4))


def _store_by_columns(layer: nn.Linear) -> None:
    """MKL multiplies a few dozen tokens by them sooner."""
    layer.weight = nn.Parameter(layer.weight.data.T.contiguous().T, requires_grad=False)
