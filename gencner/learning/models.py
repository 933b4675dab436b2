"""Settling which pretrained models a task is learned on."""

from pathlib import Path

from gencner.errors import InputError
from gencner.generator.model import require_bitsandbytes, skeleton
from gencner.generator.prompts import read_template
from gencner.learning.presets import DEFAULT_PRESET, preset_named
from gencner.store.manifest import ModelRef, Models
from gencner.store.pretrained import locate, pin
from gencner.store.store import Store


def settle_models(
    store: Store,
    preset: str | None = None,
    base_model: str | Path | None = None,
    encoder: str | Path | None = None,
    load_in_4bit: bool = False,
) -> Models:
    """The options shape a store that has no tasks. For any other they may only repeat what it has."""
    models = store.manifest.models
    if models and store.manifest.tasks:
        conflicts = [
            ("--preset", models.preset, preset not in (None, models.preset)),
            ("--base-model", models.base_model.name, _differs(base_model, models.base_model, store)),
            ("--encoder", models.encoder.name, _differs(encoder, models.encoder, store)),
            ("--load-in-4bit", "full precision", load_in_4bit and not models.load_in_4bit),
        ]
        for option, settled, conflicting in conflicts:
            if conflicting:
                raise InputError(
                    f"{option} shapes a new store, and {store.root} was built with {settled}. "
                    "Leave it out, or name a new folder with --adapters."
                )
    else:
        defaults = preset_named(preset or DEFAULT_PRESET)
        models = Models(
            preset=preset or DEFAULT_PRESET,
            base_model=pin(str(base_model or defaults.base_model), store.root),
            encoder=pin(str(encoder or defaults.encoder), store.root),
            load_in_4bit=load_in_4bit,
            template=read_template(defaults.template),
        )
    # The generator is trained second. What would stop it must not wait until then.
    skeleton(locate(models.base_model, store.root))
    if models.load_in_4bit:
        require_bitsandbytes()
    return models


def _differs(given: str | Path | None, settled: ModelRef, store: Store) -> bool:
    return (
        given is not None and str(given) != settled.name and pin(str(given), store.root).name != settled.name
    )
