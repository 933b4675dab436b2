"""Adding a finished task to a store: measure how it meets the others, pass the gates, and commit."""

import random
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from itertools import combinations
from pathlib import Path

from gencner.corpus.documents import Document
from gencner.corpus.metrics import mentions_of, score
from gencner.entities import Entity, Result
from gencner.errors import GateError, InputError, StoreError
from gencner.extraction.models import LoadedModels
from gencner.extraction.options import Options
from gencner.extraction.pipeline import Pipeline
from gencner.learning import background, overlap
from gencner.learning.gates import Gates
from gencner.learning.general import admits_generator, has_settled_generator
from gencner.learning.report import Change, Report
from gencner.learning.task_data import TaskData
from gencner.store.manifest import Manifest, Models, Task
from gencner.store.store import Store

DOCUMENTS_PER_LABEL = 60  # enough to tell what a label refines


def add_task(
    root: Path,
    task: Task,
    staged: Mapping[str, Path],
    models: Models | None,
    gates: Gates,
    data: TaskData | None = None,
    *,
    replacing: bool = False,
) -> Report:
    """The task owes nothing to the store. So if the store moves meanwhile, it is only measured again."""
    while True:
        store = Store.open(root)
        try:
            require_room(store.manifest, task.name, task.labels, replacing)
            proposed, report = _proposal(store, task, staged, _models_for(store, task, models), gates, data)
            if misses := gates.misses(report):
                raise GateError("\n".join([str(report), "The task did not go live.", *misses]))
            store.commit(proposed.manifest, staged)
            return report
        except StoreError:
            if Store.open(root).manifest == store.manifest:
                raise


def require_room(manifest: Manifest, task: str, labels: Collection[str], replacing: bool) -> None:
    others = manifest.without(task)
    if others != manifest.tasks and not replacing:
        raise InputError(
            f"The store already has a task {task!r}. Add --replace to learn it anew, or choose another name."
        )
    for label, twin in combinations(labels, 2):
        if _folded(label) == _folded(twin):
            raise InputError(
                f"The labels {label!r} and {twin!r} differ only in case or form. Merge them, as with --map."
            )
    owners = {_folded(label): (label, other.name) for other in others for label in other.labels}
    owned = [
        f"{label!r} belongs to task {owner!r}" + f", as {twin!r}" * (twin != label)
        for label in labels
        for twin, owner in filter(None, [owners.get(_folded(label))])
    ]
    if owned:
        raise InputError(
            f"A label has one task, and {', '.join(owned)}. Leave it out with --labels, "
            "rename it with --map, or learn its own task anew with --replace."
        )


def _folded(label: str) -> str:
    return unicodedata.normalize("NFKC", label).casefold()


def _models_for(store: Store, task: Task, models: Models | None) -> Models | None:
    settled = store.manifest.models
    if not (settled and has_settled_generator(store.manifest)):
        return models or settled
    if models and task.adapter and not admits_generator(store.manifest, models):
        raise InputError(
            f"The LoRA of task {task.name!r} is for {models.base_model.name}, and the store's generator "
            f"is {settled.base_model.name}, or is set up otherwise. Name another store with --adapters."
        )
    # A store from before there was a general adapter gets one with its next task.
    if models and not settled.general and settled.has_generator_of(models):
        return settled.model_copy(update={"general": models.general})
    return settled


def _proposal(
    store: Store,
    task: Task,
    staged: Mapping[str, Path],
    models: Models | None,
    gates: Gates,
    data: TaskData | None,
) -> tuple[Store, Report]:
    """The store as it would be with the task, whose new folders are still where they are `staged`."""
    dropped = {label for old in store.manifest.tasks if old.name == task.name for label in old.labels} - {
        *task.labels
    }
    others = [other.apart_from(dropped) for other in store.manifest.without(task.name)]
    task = task.model_copy(
        update={"measured": task.measured.model_copy(update={"version": store.manifest.version + 1})}
    )

    def with_task(own: Task) -> Store:
        return Store(
            store.root, store.manifest.model_copy(update={"models": models, "tasks": (*others, own)}), staged
        )

    loaded = LoadedModels(with_task(task), engine="local")
    taken: dict[str, overlap.Taken] = {}
    if others:
        pipeline, every_span = Pipeline(loaded), Options("fast", nested=True)
        texts = [] if data and data.same_domain else background.to_measure_on(data.background if data else ())
        on_background = list(pipeline.run(texts, every_span))
        sample = _with_each_label(data) if data else []
        on_sample = list(pipeline.run([document.text for document in sample], every_span))
        pairs = _refinements(task, sample, on_sample, on_background)
        kept = _kept_refinements(store.manifest, task)
        task = _refining(task, kept | {pair for pair in pairs if pair[::-1] not in kept})
        taken = overlap.taken(on_background, task.labels, with_task(task).manifest.refines)
    proposed = with_task(task)
    checked = (
        _changes(loaded.for_version(store), loaded.for_version(proposed), gates.check) if gates.check else {}
    )
    return proposed, Report.of(task, taken, checked)


def _with_each_label(data: TaskData) -> list[Document]:
    sample, counts = [], Counter[str]()
    for document in random.Random(data.seed).sample(data.train, len(data.train)):
        labels = {mention.label for mention in document.mentions}
        if any(counts[label] < DOCUMENTS_PER_LABEL for label in labels or {""}):
            sample.append(document)
            counts.update(labels or {""})
    return sample


def _refinements(
    task: Task, sample: Sequence[Document], on_sample: Sequence[Result], on_background: Sequence[Result]
) -> set[tuple[str, str]]:
    """Pairs of a specific and a general label. Labelled text tells; without any, the task's own finds do."""

    def of(results: Sequence[Result], *, new: bool) -> list[list[Entity]]:
        return [[e for e in result.entities if (e.label in task.labels) == new] for result in results]

    found, earlier = of(on_background, new=True), of(on_background, new=False)
    covered = overlap.special_cases(earlier, found, overlap.FEWEST_GUESSES)
    if sample:
        gold, claimed = [document.mentions for document in sample], of(on_sample, new=False)
        refining = overlap.special_cases(gold, claimed)
        by_gold = overlap.special_cases(claimed, gold, overlap.FEWEST_GUESSES)
        covered = by_gold & covered if on_background else by_gold
    else:
        refining = overlap.special_cases(found, earlier, overlap.FEWEST_GUESSES)
    return refining | {(old, new) for old, new in covered if (new, old) not in refining}


def _kept_refinements(manifest: Manifest, task: Task) -> set[tuple[str, str]]:
    """Those that the task came with, and those of the task that it replaces."""
    known = {*task.labels, *(label for other in manifest.without(task.name) for label in other.labels)}
    stated = [task, *(other for other in manifest.tasks if other.name == task.name)]
    pairs = {(specific, g) for each in stated for specific, general in each.refines.items() for g in general}
    return {pair for pair in pairs if known.issuperset(pair)}


def _refining(task: Task, pairs: set[tuple[str, str]]) -> Task:
    refines = defaultdict(list)
    for specific, general in sorted(pairs):
        refines[specific].append(general)
    return task.model_copy(update={"refines": {label: tuple(general) for label, general in refines.items()}})


def _changes(before: LoadedModels, after: LoadedModels, check: Sequence[Document]) -> dict[str, Change]:
    """With every label on, as `gencner score` runs: a new label that takes an old one's spans is a loss."""
    gold = [document.mentions for document in check]
    present = {mention.label for mentions in gold for mention in mentions}
    options, texts = Options(), [document.text for document in check]
    outputs = [[mentions_of(r) for r in Pipeline(models).run(texts, options)] for models in (before, after)]
    return {
        task.name: Change(*(round(score(gold, output, labels).micro.f1, 2) for output in outputs))
        for task in before.store.manifest.tasks
        if (labels := present.intersection(task.labels))
    }
