"""Many plain LoRAs on one frozen model, for inference.

The result is PEFT's. But PEFT gathers and scatters the rows of a batch that mixes adapters, and makes three
more passes over each layer's output, which on a CPU is a fair share of a small model's time.
"""

import json
from collections.abc import Iterable
from functools import partial
from itertools import groupby
from typing import Any

from safetensors.torch import load_file
from torch import Tensor, nn

from gencner.generator.adapters import CONFIG, WEIGHTS
from gencner.generator.engines.interface import Adapter

_Factors = dict[str, tuple[Tensor, Tensor]]
"""By linear layer: the projection down, and the scaled projection up."""


class Loras:
    def __init__(self, model: Any) -> None:
        self.loaded: dict[str, _Factors] = {}
        self._runs: list[tuple[str, slice]] = []
        self._device, self._dtype = model.device, model.dtype
        for name, module in model.named_modules():
            if isinstance(module, nn.Linear) and module is not model.get_output_embeddings():
                module.register_forward_hook(partial(self._add_update, name))

    def load(self, adapter: Adapter) -> None:
        scale = json.loads((adapter.path / CONFIG).read_bytes())["lora_alpha"] / adapter.rank
        weights = {
            key.removeprefix("base_model.model."): weight.to(self._device, self._dtype)
            for key, weight in load_file(adapter.path / WEIGHTS).items()
        }
        layers = {key.rsplit(".", 2)[0] for key in weights}
        self.loaded[adapter.name] = {
            layer: (
                weights[f"{layer}.lora_A.weight"].T,
                scale * weights[f"{layer}.lora_B.weight"].T.contiguous(),
            )
            for layer in layers
        }

    def assign(self, names: Iterable[str]) -> None:
        """The adapter for each token of the next forward pass. Tokens of one adapter had best be together."""
        self._runs, first = [], 0
        for name, tokens in groupby(names):
            end = first + len(list(tokens))
            self._runs.append((name, slice(first, end)))
            first = end

    def _add_update(self, layer: str, _: nn.Module, inputs: tuple[Tensor], output: Tensor) -> None:
        for name, tokens in self._runs:
            if factors := self.loaded[name].get(layer):
                down, up = factors
                output.view(-1, up.shape[1])[tokens].addmm_(inputs[0].flatten(0, -2)[tokens] @ down, up)
