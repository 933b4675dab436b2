"""The protocols: which labels and sentences make up each step."""

import random
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import TypeVar

from gencner.corpus.documents import Document
from gencner.corpus.examples import hold_out
from gencner.corpus.reading import Corpus
from gencner.errors import InputError
from gencner.evaluation.corpora import DataFolder
from gencner.evaluation.curriculum import Curriculum, Step
from gencner.evaluation.spec import (
    ONLY_ORDER,
    FgPgProtocol,
    Protocol,
    Sample,
    SequenceProtocol,
    SpanKlProtocol,
)

DATA_SEED = 0  # a run's seed never redraws its data; SpanKL's published split was drawn with this one

Item = TypeVar("Item")


def curricula(protocol: Protocol, sample: Sample, data: DataFolder) -> list[Curriculum]:
    """One for each of the protocol's task orders."""
    match protocol:
        case SpanKlProtocol():
            steps, test = _spankl(protocol, data, sample)
        case FgPgProtocol():
            steps, test = _fg_pg(protocol, data, sample)
        case SequenceProtocol():
            steps, test = _sequence(protocol, data, sample)
    steps = [
        replace(step, train=sampled(step.train, sample.train), dev=sampled(step.dev, sample.dev))
        for step in steps
    ]
    _require_learnable(steps, test)
    if isinstance(protocol, SpanKlProtocol):
        return [Curriculum(name, [steps[i] for i in order], test) for name, order in protocol.orders.items()]
    return [Curriculum(ONLY_ORDER, steps, test)]


def allocate(sentences: int, tasks: int) -> list[int]:
    """SpanKL's Split: a task for each sentence, in equal parts with the remainder in the last."""
    shuffled = list(range(sentences))
    random.Random(DATA_SEED).shuffle(shuffled)
    part = max(1, sentences // tasks)
    task_ids = [0] * sentences
    for place, position in enumerate(shuffled):
        task_ids[position] = min(place // part, tasks - 1)
    return task_ids


def fg_pg_tasks(labels: Collection[str], setting: str) -> list[tuple[str, ...]]:
    """FG-a-PG-b: a labels first and b at each later step, in alphabetical order."""
    first, later = map(int, re.findall(r"\d+", setting))
    ordered = tuple(sorted(labels))
    if first > len(ordered) or (len(ordered) - first) % later:
        raise InputError(
            f"{setting} does not divide the {len(ordered)} labels {', '.join(ordered)}. "
            "Choose another setting, or rename labels with `map`."
        )
    return [ordered[:first], *(ordered[at : at + later] for at in range(first, len(ordered), later))]


def slice_greedily(documents: Sequence[Document], tasks: Sequence[Sequence[str]]) -> list[list[int]]:
    """CFNER's slicing: a sentence goes to the task of its rarest label that still has room."""
    task_of = {label: task for task, labels in enumerate(tasks) for label in labels}
    capacities = [len(documents) * len(labels) // len(task_of) for labels in tasks]
    mentions = Counter(mention.label for document in documents for mention in document.mentions)
    generator = random.Random(DATA_SEED)
    slices: list[list[int]] = [[] for _ in tasks]
    for position, document in enumerate(documents):
        with_room = [task for task, capacity in enumerate(capacities) if len(slices[task]) < capacity]
        if not with_room:
            break
        rarest_first = sorted(
            {m.label for m in document.mentions}, key=lambda label: (mentions[label], label)
        )
        wanted = [task_of[label] for label in rarest_first if task_of[label] in with_room]
        slices[wanted[0] if wanted else generator.choice(with_room)].append(position)
    return slices


def sampled(items: Sequence[Item], limit: int | None) -> Sequence[Item]:
    if limit is None or len(items) <= limit:
        return items
    return [items[position] for position in sorted(random.Random(DATA_SEED).sample(range(len(items)), limit))]


def _spankl(
    protocol: SpanKlProtocol, data: DataFolder, sample: Sample
) -> tuple[list[Step], Sequence[Document]]:
    tasks = [
        _matching(patterns, data.read(protocol.train, protocol.map)) for patterns in protocol.tasks.values()
    ]

    def divided(name: str) -> list[list[Document]]:
        documents = data.read(name, protocol.map).documents
        if protocol.training == "filter":
            return [[d for d in documents if _holds(d, labels)] for labels in tasks]
        ids = data.stored_task_ids(name, documents, len(tasks)) or allocate(len(documents), len(tasks))
        return [[d for d, owner in zip(documents, ids, strict=True) if owner == t] for t in range(len(tasks))]

    test = sampled(data.read(protocol.test, protocol.map).documents, sample.test)
    parts = zip(protocol.tasks, tasks, divided(protocol.train), divided(protocol.dev), strict=True)
    return [Step(*part, tested=range(len(test))) for part in parts], test


def _fg_pg(protocol: FgPgProtocol, data: DataFolder, sample: Sample) -> tuple[list[Step], Sequence[Document]]:
    corpus = data.read(protocol.train, protocol.map)
    train, dev = corpus.documents, data.read(protocol.dev, protocol.map).documents
    test = sampled(data.read(protocol.test, protocol.map).documents, sample.test)
    tasks = fg_pg_tasks(corpus.labels, protocol.setting)
    if protocol.slices:
        slices = data.slices(protocol.slices, protocol.setting, len(tasks), len(train))
    else:
        slices = slice_greedily(train, tasks)
    steps = [
        Step(_task_name(labels, number), labels, [train[at] for at in positions], dev, range(len(test)))
        for number, (labels, positions) in enumerate(zip(tasks, slices, strict=True), start=1)
    ]
    return steps, test


def _sequence(
    protocol: SequenceProtocol, data: DataFolder, sample: Sample
) -> tuple[list[Step], Sequence[Document]]:
    """Each task is scored on its own test file, since the others' files do not label it."""
    steps = []
    test: list[Document] = []
    places: dict[tuple[str, str | None], range] = {}
    for name, task in protocol.tasks.items():
        corpus = data.read(task.train, task.map)
        if task.dev:
            train, dev = corpus.documents, data.read(task.dev, task.map).documents
        else:
            train, dev = hold_out(sampled(corpus.documents, sample.train), DATA_SEED)
        if (task.test, task.map) not in places:
            first = len(test)
            test += sampled(data.read(task.test, task.map).documents, sample.test)
            places[task.test, task.map] = range(first, len(test))
        steps.append(Step(name, _matching(task.labels, corpus), train, dev, places[task.test, task.map]))
    return steps, test


def _matching(patterns: Sequence[str], corpus: Corpus) -> tuple[str, ...]:
    present = corpus.labels
    matches = [[label for label in present if label == p or fnmatchcase(label, p)] for p in patterns]
    for pattern, labels in zip(patterns, matches, strict=True):
        if not labels:
            raise InputError(
                f"{corpus.source} has no label {pattern!r}. Its labels: {', '.join(present) or 'none'}. "
                "Mend the spec's tasks, or rename labels with `map`."
            )
    return tuple(dict.fromkeys(label for labels in matches for label in labels))


def _holds(document: Document, labels: Collection[str]) -> bool:
    return any(mention.label in labels for mention in document.mentions)


def _task_name(labels: Sequence[str], number: int) -> str:
    is_a_name = len(labels) == 1 and re.fullmatch(r"[A-Za-z]\w{0,63}", labels[0], re.ASCII)
    return labels[0] if is_a_name else f"step-{number}"


def _require_learnable(steps: Sequence[Step], test: Sequence[Document]) -> None:
    owners = Counter(label for step in steps for label in step.labels)
    if shared := [label for label, tasks in owners.items() if tasks > 1]:
        raise InputError(
            f"A label has one task, and several claim {', '.join(shared)}. "
            "Leave it out of the others' `labels`, or rename it with `map`."
        )
    for step in steps:
        tested = [test[at] for at in step.tested]
        for part, documents in (("train", step.train), ("dev", step.dev), ("test", tested)):
            if not any(_holds(document, step.labels) for document in documents):
                raise InputError(
                    f"The {len(documents)} {part} sentences of task {step.task} hold none of its labels. "
                    "Rename its labels with `map`, or use more data or a larger [sample]."
                )
