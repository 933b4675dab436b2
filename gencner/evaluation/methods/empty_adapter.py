"""Asking the base model as it is, on an engine that expects a LoRA with every request."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

from safetensors.torch import save_file

from gencner.generator.adapters import CONFIG, WEIGHTS
from gencner.generator.engines.interface import Adapter, Engine


def load_empty_adapter(local_engine: Engine) -> Adapter:
    """It updates no layer. Its files are gone afterwards, since the local engine reads them only once."""
    with TemporaryDirectory() as folder:
        adapter = Adapter("empty", Path(folder), rank=1)
        (adapter.path / CONFIG).write_text(json.dumps({"lora_alpha": 1}))
        save_file({}, adapter.path / WEIGHTS)
        local_engine.load([adapter])
    return adapter
