"""Train the LoRA that the starter's three tasks share, from the general adapter.

python -m eval.foundation.starter_adapter DATA GENERAL STARTER WORK, on the stores of `general` and `starter`.
The same command resumes it. It ends with WORK/store, which is the starter before its bands are fitted.
"""

import random
from collections.abc import Iterator
from pathlib import Path

from eval.foundation.adapter_run import STARTER_NAMES, AdapterRun, one_pass
from eval.foundation.corpora import CORPORA
from eval.foundation.office import Office
from eval.foundation.reshaping import drawn_from
from eval.scripts import run_script
from gencner.corpus.documents import Document
from gencner.errors import InputError
from gencner.generator.decoys import spans_to_check
from gencner.generator.training import GeneratorSettings, pack
from gencner.learning.presets import preset_named
from gencner.store.pretrained import rebased
from gencner.store.store import Store, describe

# How many sentences of each corpus are drawn. Each labels all three types.
SENTENCES = {"fewnerd-66": 5000, "wikigold": 400, "uner-pud": 500, "uner-web": 700, "tweets": 1200}
OFFICE_SENTENCES = 250
SEED = 2  # not the general adapter's, whose sentences it would draw again


def main(
    data: Path,
    general: Path,
    starter: Path,
    work: Path,
    share: float = 1.0,
    rate: float = 5e-4,
    seed: int = SEED,
    batch_size: int = 8,
    start: Path | None = None,
) -> None:
    """`share` scales the text, and `start` is the folder of an adapter to train further."""
    source, filters = Store.open(general), Store.open(starter)
    models = source.manifest.models
    if not (models and models.general):
        raise InputError(f"{general} has no general adapter. Name the store that `general` ends with.")
    general_adapter, preset = source.verified(models.general), preset_named(models.preset)
    run, generator = AdapterRun(data, models, source.root), random.Random(seed)
    packed = [
        pack(example, STARTER_NAMES, run.prompts, spans_to_check(example, STARTER_NAMES, generator))
        for documents, sentences in _corpora(data, seed)
        for example in drawn_from(documents, share * sentences, generator)
    ]
    settings = GeneratorSettings(one_pass(batch_size), rate, preset.generator.rank)
    run.train(packed, settings, seed, start or general_adapter, work / "adapter")
    adapter = describe(work / "adapter", "tasks/starter-")
    tasks = tuple(
        task.model_copy(
            update={"adapter": adapter, "calibration": task.calibration.of_new_task(preset.most_mentions)}
        )
        for task in filters.manifest.tasks
    )
    staged = {models.general.path: general_adapter, adapter.path: work / "adapter"}
    moved = rebased(source.manifest, source.root, filters.root).models
    manifest = filters.manifest.model_copy(update={"models": moved, "tasks": tasks})
    Store(filters.root, manifest, staged).copy_to(work / "store")


def _corpora(data: Path, seed: int) -> Iterator[tuple[list[Document], int]]:
    for name, sentences in SENTENCES.items():
        yield CORPORA[name].read(data), sentences
    yield Office(CORPORA["fewnerd-66"].read(data), seed).documents(rounds=1), OFFICE_SENTENCES


if __name__ == "__main__":
    run_script(main)
