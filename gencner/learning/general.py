"""Giving a store the general adapter that the package ships."""

from pathlib import Path

from gencner.store.manifest import Manifest, Models
from gencner.store.store import Store


def shipped_models() -> Models:
    models = Store.open().manifest.models
    assert models, "the starter has adapters"
    return models


def with_general_adapter(models: Models) -> Models:
    """The package's, unless they have one of their own or it would not fit them."""
    shipped = shipped_models()
    fits = not models.general and models.has_generator_of(shipped)
    return models.model_copy(update={"general": shipped.general}) if fits else models


def staged_general_adapter(models: Models) -> dict[str, Path]:
    """Where its folder is, if it comes from the package."""
    general = models.general
    is_shipped = general == shipped_models().general
    return {general.path: Store.open().verified(general)} if general and is_shipped else {}


def admits_generator(manifest: Manifest, models: Models) -> bool:
    """Whether a LoRA made for these models can join the store."""
    settled = manifest.models
    return not (settled and has_settled_generator(manifest)) or settled.has_generator_of(models)


def has_settled_generator(manifest: Manifest) -> bool:
    """Whether another base model would cost the store a LoRA that the package cannot give back."""
    return manifest.has_adapters or manifest.general not in (None, shipped_models().general)
