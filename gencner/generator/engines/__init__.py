"""The engines that run the generator: local, vLLM in the process, and a vLLM server."""

from collections.abc import Sequence

from gencner.entities import Precision
from gencner.errors import InputError
from gencner.generator.engines.interface import Adapter, Engine
from gencner.store.pretrained import Pretrained
from gencner.system import hardware


def check_engine_name(name: str) -> None:
    if name not in ("auto", "local", "vllm") and not name.startswith(("http://", "https://")):
        raise InputError(f"Unknown engine {name!r}. Use auto, local, vllm, or a vLLM server's http:// URL.")


def start_engine(
    name: str, base_model: Pretrained, adapters: Sequence[Adapter], load_in_4bit: bool, precision: Precision
) -> Engine:
    """`adapters` are those known at the start; vLLM derives its limits from them."""
    check_engine_name(name)
    if name == "auto":
        from gencner.generator.engines.vllm import obstacle

        name = "vllm" if hardware.has_gpu() and not obstacle(load_in_4bit, precision) else "local"
    if name == "local":
        from gencner.generator.engines.local import LocalEngine

        return LocalEngine(base_model, load_in_4bit=load_in_4bit, precision=precision)
    if name == "vllm":
        from gencner.generator.engines.vllm import VllmEngine

        return VllmEngine(base_model, adapters, load_in_4bit=load_in_4bit, precision=precision)
    from gencner.generator.engines.remote import RemoteEngine

    return RemoteEngine(name, base_model)
