"""The README.md of an exported task, in the form that the Hugging Face Hub shows."""

import re
from collections.abc import Iterator

from gencner.learning.general import shipped_models
from gencner.store.foreign import models_of
from gencner.store.manifest import Task
from gencner.store.store import MODEL_CARD, Store
from gencner.system.bundled import STARTER

FOUNDATION_LICENCE = "cc-by-sa-4.0"

_LICENCE_NAME = "CC BY-SA 4.0"
_CREDIT = re.compile(r"^## [^\n]*licence[^\n]*\n(.*?)(?=^## |\Z)", re.IGNORECASE | re.MULTILINE | re.DOTALL)
_MARKUP = re.compile(r"[\\`*_\[\]<>|&~$:@]")

_USE = """\
## Use

Put this repository's name in place of `OWNER/REPO`. For a folder, put its path in place of `hf:OWNER/REPO`.

```
gencner extract --adapters hf:OWNER/REPO --text "Some text to read."
gencner add hf:OWNER/REPO --adapters my-store
```"""


def model_card(store: Store) -> str:
    """For a store that holds one task."""
    from huggingface_hub import ModelCardData

    [task] = store.manifest.tasks
    credit = _credit(store, task)
    models = [model.name for model in models_of(store.manifest) if not model.local]
    header = ModelCardData(
        library_name="gencner",
        pipeline_tag="token-classification",
        tags=["named-entity-recognition"],
        license=FOUNDATION_LICENCE if credit else None,
        base_model=models or None,
    )
    holds = [*_parts(task), *cautions_for(store)]
    sections = [
        f"---\n{header.to_yaml()}\n---",
        f"# {_plain(task.name)}",
        f"A task for the entity extractor gencner. Its labels: {', '.join(map(_plain, task.labels))}.",
        _USE,
        f"## How good it is\n\n{_quality(task)}",
        "## What it holds\n\n" + "\n".join(f"- {line}" for line in holds),
        f"## Credit and licence\n\n{credit or 'Its author has stated no licence.'}",
    ]
    return "\n\n".join(sections) + "\n"


def cautions_for(store: Store) -> Iterator[str]:
    [task] = store.manifest.tasks
    if task.rules and task.rules.terms:
        by_label = store.terms_in(task.rules.terms)
        count = sum(map(len, by_label.values()))
        yield f"It holds its author's terms, {count:,} in all, as plain text that anyone can read."
    if task.rules and task.rules.patterns:
        yield "It holds its author's regular expressions, as plain text."
    if task.measured.train_sentences:
        yield "It holds none of the text that it learned from, but weights can give away names in that text."
    if task.filter and not task.filter.expert:
        yield "It comes from a store of format 1 or 2, so its filter holds what all tasks there learned."
    if any(model.local for model in models_of(store.manifest)):
        yield "It reads a model in a local folder, which is not included. So it cannot be used from the Hub."


def _parts(task: Task) -> Iterator[str]:
    if task.filter:
        yield "A span filter, which scores the phrases of a text."
    if task.adapter:
        yield "A LoRA for the generator, which `cascade` and `generate` use."
    if task.rules and task.rules.recognisers:
        yield f"The names of gencner's own recognisers for {', '.join(map(_plain, task.rules.recognisers))}."


def _quality(task: Task) -> str:
    measured = task.measured
    if not measured.f1:
        return "It has no F1 on its author's text. To measure it on yours, run `gencner score`."
    scores = ", ".join(
        f"{f1:.1f} in `{mode}`" for mode, f1 in measured.f1.items() if task.adapter or mode == "fast"
    )
    interval = (
        " The 95% interval in `fast` is {:.0f} to {:.0f}.".format(*i) if (i := measured.interval) else ""
    )
    return (
        f"It learned from {measured.train_sentences:,} sentences. On {measured.dev_mentions:,} held-out "
        f"mentions, its F1 is {scores}.{interval} Expect less on text of another kind."
    )


def _credit(store: Store, task: Task) -> str | None:
    """The starter's own words, for a task that builds on the foundation or on the general adapter."""
    from gencner.learning.presets import FOUNDATION_ENCODER  # it imports torch

    if not task.filter:
        return None
    trunk, models = task.filter.trunk, store.manifest.models
    has_foundation = trunk.weights and trunk.encoder.name == FOUNDATION_ENCODER
    has_general = task.adapter and task.filter.expert and models and models.has_generator_of(shipped_models())
    if not (has_foundation or has_general):
        return None
    # A filter of format 1 or 2 comes from a starter only if `gencner init` left that starter's card with it.
    card = (STARTER if task.filter.expert else store.root) / MODEL_CARD
    section = _CREDIT.search(card.read_text("utf-8", "replace")) if card.is_file() else None
    if not section or _LICENCE_NAME not in section[1]:
        return None
    return (
        "This task builds on the weights that gencner ships, so their licence and credit pass on to it. "
        "Their model card says:\n\n"
        + "\n".join(f"> {line}".rstrip() for line in section[1].strip().split("\n"))
    )


def _plain(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", text)
