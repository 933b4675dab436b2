"""A task's LoRA on disk: a plain PEFT folder."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

from safetensors import safe_open
from safetensors.torch import save
from torch import nn

from gencner.errors import StoreError
from gencner.generator.engines.interface import Adapter
from gencner.system.disk import write_atomically

if TYPE_CHECKING:
    from peft import PeftModel

CONFIG = "adapter_config.json"
WEIGHTS = "adapter_model.safetensors"
# The settings that define a plain LoRA. Without the others, older PEFT and vLLM releases read it too.
_SETTINGS = ("peft_type", "task_type", "r", "lora_alpha", "lora_dropout", "bias")


def save_adapter(model: "PeftModel", folder: Path, base_model_name: str) -> None:
    from peft import get_peft_model_state_dict

    config = model.peft_config["default"]
    weights = get_peft_model_state_dict(model, save_embedding_layers=False)
    settings = {name: getattr(config, name) for name in _SETTINGS} | {
        "target_modules": sorted({name.split(".")[-3] for name in weights}),
        "base_model_name_or_path": base_model_name,
    }
    write_atomically(folder / CONFIG, json.dumps(settings, indent=2).encode())
    # The weights come last: their presence says that the folder is whole.
    halved = {name: weight.half().contiguous() for name, weight in weights.items()}
    write_atomically(folder / WEIGHTS, save(halved, metadata={"format": "pt"}))


def checked_adapter(folder: Path, engine_name: str, base_model: Any) -> Adapter:
    """PEFT and vLLM skip weights whose names match nothing, and the bare model then answers. Refuse that."""
    config = json.loads((folder / CONFIG).read_bytes())
    rank = config["r"]
    expected = {}
    for name, module in base_model.named_modules():
        if isinstance(module, nn.Linear) and name.rpartition(".")[2] in config["target_modules"]:
            expected[f"base_model.model.{name}.lora_A.weight"] = [rank, module.in_features]
            expected[f"base_model.model.{name}.lora_B.weight"] = [module.out_features, rank]
    with safe_open(folder / WEIGHTS, framework="pt") as file:
        actual = {name: file.get_slice(name).get_shape() for name in file.keys()}  # noqa: SIM118
    if actual != expected or not actual:
        raise StoreError(
            f"The adapter in {folder} would not apply to {base_model.name_or_path}: expected "
            f"{_first_not_in(expected, actual)}, found {_first_not_in(actual, expected)}. "
            "Learn the task again with --replace, or run `gencner rollback`."
        )
    return Adapter(name=engine_name, path=folder.resolve(), rank=rank)


def _first_not_in(weights: dict[str, list[int]], others: dict[str, list[int]]) -> str:
    odd = (f"{name} {shape}" for name, shape in sorted(weights.items()) if others.get(name) != shape)
    return next(odd, "no such weight")
