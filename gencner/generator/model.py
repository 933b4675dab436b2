"""Loading the frozen base model."""

from typing import Any

import torch
from transformers import MODEL_FOR_CAUSAL_LM_MAPPING, AutoConfig, AutoModelForCausalLM, BitsAndBytesConfig

from gencner.errors import InputError
from gencner.store.pretrained import Pretrained
from gencner.system import hardware
from gencner.system.packages import is_installed

# These change the logits inside attention or after the output layer, which the local engine does not do.
_UNSUPPORTED = ("attn_logit_softcapping", "final_logit_softcapping", "logits_scaling", "logit_scale")
_MIN_SLIDING_WINDOW = 512  # far more tokens than a window of ordinary words has


def skeleton(base_model: Pretrained) -> Any:
    """The model's modules without weights. Refuses a model that tree packing would compute wrongly."""
    config = base_model.load(AutoConfig)
    if _is_plain_decoder(config):
        with torch.device("meta"):
            model = AutoModelForCausalLM.from_config(config)
        if model.is_backend_compatible() and hasattr(model.base_model, "layers"):
            return model
    raise InputError(
        f"{base_model.name} ({config.model_type}) is not a causal model of the LLaMA kind. "
        "For --base-model, name one such as Llama, Mistral, Qwen or SmolLM."
    )


def _is_plain_decoder(config: Any) -> bool:
    return (
        type(config) in MODEL_FOR_CAUSAL_LM_MAPPING
        and bool(getattr(config, "rope_parameters", None))
        and set(getattr(config, "layer_types", None) or ()) <= {"full_attention", "sliding_attention"}
        and (getattr(config, "sliding_window", None) or _MIN_SLIDING_WINDOW) >= _MIN_SLIDING_WINDOW
        and all(getattr(config, name, None) in (None, 1) for name in _UNSUPPORTED)
    )


def require_bitsandbytes() -> None:
    if not is_installed("bitsandbytes"):
        raise InputError("4-bit weights need bitsandbytes. Install it with `pip install bitsandbytes`.")


def load_base_model(
    base_model: Pretrained, dtype: torch.dtype, *, load_in_4bit: bool = False, attention: str | None = None
) -> Any:
    # On a CPU, and on texts as short as ours, the fused kernel trains four times slower than plain products.
    attention = attention or ("eager" if hardware.device().type == "cpu" else "sdpa")
    options: dict[str, Any] = {}
    if load_in_4bit:
        require_bitsandbytes()
        options["quantization_config"] = BitsAndBytesConfig(
            load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_compute_dtype=dtype
        )
    return base_model.load(
        AutoModelForCausalLM,
        dtype=dtype,
        device_map={"": hardware.device()},
        attn_implementation=attention,
        **options,
    )
