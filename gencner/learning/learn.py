"""The Python API for learning. It checks all that it can before a model is loaded."""

import dataclasses
import re
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from gencner.corpus.check import require_sound, unseen
from gencner.corpus.documents import Document
from gencner.corpus.examples import keep_labels
from gencner.corpus.labels import label_fault, normal_label
from gencner.corpus.problems import excerpt
from gencner.corpus.reading import Corpus, Source, read_labelled
from gencner.errors import InputError
from gencner.extraction.options import labels_of_names, listed_names
from gencner.learning import rule_sources
from gencner.learning.add_task import require_room
from gencner.learning.background import users_passages
from gencner.learning.folds import folds_of
from gencner.learning.gates import MAX_TAKEN, MIN_F1, Gates
from gencner.learning.replacing import earlier_task, noting_lost_model, with_earlier_rules
from gencner.learning.report import Report
from gencner.learning.steps import ModelOptions, Plan, carry_out
from gencner.learning.task_data import TaskData
from gencner.learning.term_tables import Naming
from gencner.store.manifest import TASK_NAME, Manifest
from gencner.store.store import Store

MAX_EPOCHS = 1000
MAX_SEED = 2**32 - 1


def learn(
    task: str,
    *,
    adapters: str | Path,
    train: Source | None = None,
    dev: Source | None = None,
    labels: Iterable[str] | None = None,
    terms: rule_sources.GivenTerms | None = None,
    patterns: rule_sources.GivenPatterns | None = None,
    quick: bool = False,
    label_map: str | Mapping[str, str] | None = None,
    rehearse: Iterable[str] | None = None,
    same_domain: bool = False,
    replace: bool = False,
    always_ask: bool = False,
    budget: float = 1.0,
    check: Source | None = None,
    min_f1: float | None = None,
    max_taken: float = MAX_TAKEN,
    max_drop: float | None = None,
    seed: int = 0,
    filter_epochs: float | None = None,
    generator_epochs: float | None = None,
    preset: str | None = None,
    base_model: str | Path | None = None,
    encoder: str | Path | None = None,
    load_in_4bit: bool = False,
    encoding: str = "utf-8",
    format: str | None = None,
    scheme: str | None = None,
    progress: bool = False,
) -> Report:
    """Learn `task` from labelled text, names, terms or patterns, and add it to the store in `adapters`.

    The arguments are those of `gencner learn`, except that `rehearse` takes the texts themselves.
    `progress` shows the stages on standard error.
    Raises a GencnerError, and leaves the live store as it was, if the task cannot go live.
    """
    _require_in_range(task, seed, budget, filter_epochs, generator_epochs)
    clashes = {
        "--always-ask asks about every pair, which is over --budget": always_ask and budget < 1,
        "--always-ask needs the trial on held-out text that --quick leaves out": always_ask and quick,
        "--same-domain needs no background, so --rehearse would go unused": same_domain
        and rehearse is not None,
        "--max-drop needs --check, a labelled file to measure the earlier tasks on": max_drop is not None
        and check is None,
        "--dev, --min-f1 and --always-ask need --train": train is None
        and (dev is not None or bool(min_f1) or always_ask),
    }
    for clash, is_given in clashes.items():
        if is_given:
            raise InputError(f"{clash}. Change the options.")
    read = partial(read_labelled, label_map=label_map, encoding=encoding, format=format, scheme=scheme)
    corpus = None if train is None else read(train)
    names = _labels_by_name(() if labels is None else listed_names(labels, "labels"), corpus)
    wanted = list(dict.fromkeys(names.values()))
    plan = _with_rules(Plan(TaskData(task, (), ())), names, terms, patterns, encoding)
    own_rules = plan.labels
    # With nothing new to learn from, the command is refused below.
    earlier = earlier_task(adapters, task) if replace and (corpus or names or own_rules) else None
    if earlier:
        plan = with_earlier_rules(plan, earlier, adapters, wanted)
    if corpus is None:
        # A bare name that a rule covers only chooses that rule's label. A kept rule displaces no model.
        modelled = earlier.filter.labels if earlier and earlier.filter else ()
        covered = {*own_rules, *(label for label in plan.labels if label not in modelled)}
        by_name = [name for name, label in names.items() if ":" in name or label not in covered]
        plan = dataclasses.replace(plan, names=tuple(by_name))
    else:
        plan = _with_text(
            plan, corpus, None if dev is None else read(dev), None if labels is None else wanted
        )
    plan = noting_lost_model(plan, earlier) if earlier else plan
    background = () if rehearse is None else users_passages(rehearse)
    options: dict[str, Any] = {"seed": seed, "always_ask": always_ask, "budget": budget, "quick": quick}
    data = dataclasses.replace(plan.data, background=background, same_domain=same_domain, **options)
    plan = dataclasses.replace(plan, data=data, replacing=replace)
    _require_labels(plan)
    store = Store.open_or_create(adapters)
    require_room(store.manifest, task, plan.labels, replace)
    for other in store.manifest.without(task):
        for folder in other.folders:
            store.verified(folder)
    checked = () if check is None else _check_documents(read(check), store.manifest, max_drop is not None)
    gates = Gates(MIN_F1 if min_f1 is None else min_f1, max_taken, checked, max_drop)
    models = ModelOptions(preset, base_model, encoder, load_in_4bit, filter_epochs, generator_epochs)
    return carry_out(plan, store, models, gates, progress=progress)


def _require_in_range(task: str, seed: int, budget: float, *epochs: float | None) -> None:
    if not re.fullmatch(TASK_NAME, task):
        raise InputError(f"A task's name has up to 64 letters (a-z, A-Z), digits, - or _, unlike {task!r}.")
    if not 0 <= seed <= MAX_SEED:
        raise InputError(f"The seed must be from 0 to {MAX_SEED}, and is {seed}.")
    if any(number is not None and not 0 < number <= MAX_EPOCHS for number in epochs):
        raise InputError(f"A number of epochs must be above 0 and at most {MAX_EPOCHS}.")
    if not 0 <= budget <= 1:
        raise InputError(f"The budget must be from 0 to 1, and is {budget}.")


def _labels_by_name(names: Iterable[str], train: Corpus | None) -> dict[str, str]:
    """`dish: a meal` is the label `dish`, unless the labelled text has a label with that colon in it."""
    if train is None:
        return labels_of_names(names)
    known = train.labels
    return {n: n if n in known else n.partition(":")[0].strip() for n in map(normal_label, names)}


def _with_rules(
    plan: Plan,
    names: Mapping[str, str],
    terms: rule_sources.GivenTerms | None,
    patterns: rule_sources.GivenPatterns | None,
    encoding: str,
) -> Plan:
    """`names` choose among the labels of the terms. Those with a description are for the model."""
    if patterns:
        plan = dataclasses.replace(plan, patterns=rule_sources.read_patterns(patterns))
    if terms is None:
        return plan
    wanted, warnings = list(dict.fromkeys(names.values())), list[str]()
    found = rule_sources.read_terms(terms, Naming(plan.data.task, wanted), encoding, warnings.append)
    chosen = {label: found[label] for label in wanted if label in found}
    bare = [label for name, label in names.items() if ":" not in name and label not in plan.patterns]
    if bare and not chosen:
        raise InputError(
            f"The terms have the labels {excerpt(list(found))}, and --labels names none of those. Add the "
            f"ones that you want to --labels. To give every term the label {bare[0]!r}, take the labels "
            "out of the terms' table."
        )
    return dataclasses.replace(plan, terms=chosen or found, warnings=tuple(warnings))


def _with_text(plan: Plan, train: Corpus, dev: Corpus | None, wanted: list[str] | None) -> Plan:
    labels = list(train.labels) if wanted is None else wanted
    labels = [label for label in labels if label in train.labels or label not in plan.labels]
    warnings = require_sound(train, labels=None if wanted is None else labels, dev=dev)
    if missing := [label for label in labels if label not in train.labels]:
        raise InputError(
            f"{train.source} has no mention of {', '.join(map(repr, missing))}. "
            f"Its labels: {', '.join(train.labels)}. To rename one, use --map."
        )
    if not labels:
        raise InputError(f"There is no label to learn from {train.source}. Check the file and --labels.")
    dev = dev and unseen(dev, train)
    if dev and not any(label in dev.labels for label in labels):
        raise InputError(
            f"{dev.source} has no mention of {', '.join(labels)} outside the training text, so nothing can "
            "be fitted on it. Name another file, or leave out --dev."
        )
    documents = (keep_labels(corpus.documents if corpus else (), labels) for corpus in (train, dev))
    data = TaskData(plan.data.task, tuple(labels), *documents)  # type: ignore[arg-type]
    folds_of(data)
    return dataclasses.replace(plan, data=data, warnings=(*plan.warnings, *warnings))


def _require_labels(plan: Plan) -> None:
    if not plan.labels:
        raise InputError(
            "There is nothing to learn from. Give labelled text with --train, names with --labels, "
            "a list with --terms, or a --pattern."
        )
    for label in plan.labels:
        if fault := label_fault(label):
            raise InputError(f"{fault} Rename it in the file or with --map.")


def _check_documents(corpus: Corpus, manifest: Manifest, must_measure_all: bool) -> list[Document]:
    corpus.raise_errors()
    unmeasured = [task.name for task in manifest.tasks if corpus.labels.keys().isdisjoint(task.labels)]
    if len(unmeasured) == len(manifest.tasks):
        raise InputError(
            f"{corpus.source} has none of the store's labels ({', '.join(manifest.labels) or 'none'}). "
            "Rename its labels with --map, or leave out --check."
        )
    if unmeasured and must_measure_all:
        raise InputError(
            f"{corpus.source} has no mention for the tasks {', '.join(unmeasured)}, so --max-drop cannot "
            "guard them. Add such mentions, rename its labels with --map, or leave out --max-drop."
        )
    return keep_labels(corpus.documents, manifest.labels)
