"""The Python API for learning. It checks all that it can before a model is loaded."""

import dataclasses
import re
from collections.abc import Iterable, Mapping
from functools import partial
from itertools import islice
from pathlib import Path

from gencner.corpus.check import require_sound
from gencner.corpus.documents import Document
from gencner.corpus.examples import hold_out, keep_labels
from gencner.corpus.reading import Corpus, read_labelled
from gencner.errors import InputError
from gencner.learning.lesson import Gates, Lesson
from gencner.learning.report import Report
from gencner.store.manifest import TASK_NAME, Manifest
from gencner.store.store import Store
from gencner.text.windows import split_windows

MAX_LABEL_CHARS = 64
MAX_EPOCHS = 1000
MAX_REHEARSAL_SENTENCES = 20_000
MAX_SEED = 2**32 - 1
POOR_F1 = 20


def learn(
    task: str,
    *,
    train: str | Path,
    adapters: str | Path,
    dev: str | Path | None = None,
    labels: Iterable[str] | None = None,
    label_map: str | Mapping[str, str] | None = None,
    rehearse: Iterable[str] | None = None,
    same_domain: bool = False,
    replace: bool = False,
    always_ask: bool = False,
    budget: float = 1.0,
    check: str | Path | None = None,
    min_f1: float | None = None,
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
    """Learn `task` from a labelled file and add it to the store in the folder `adapters`.

    The arguments are those of `gencner learn`, except that `rehearse` takes the texts themselves.
    `progress` shows the stages on standard error.
    Raises a GencnerError, and leaves the live store as it was, if the task cannot go live.
    """
    if not re.fullmatch(TASK_NAME, task):
        raise InputError(f"A task's name has up to 64 letters (a-z, A-Z), digits, - or _, unlike {task!r}.")
    if not 0 <= seed <= MAX_SEED:
        raise InputError(f"The seed must be from 0 to {MAX_SEED}, and is {seed}.")
    if any(
        epochs is not None and not 0 < epochs <= MAX_EPOCHS for epochs in (filter_epochs, generator_epochs)
    ):
        raise InputError(f"A number of epochs must be above 0 and at most {MAX_EPOCHS}.")
    if not 0 <= budget <= 1:
        raise InputError(f"The budget must be from 0 to 1, and is {budget}.")
    if always_ask and budget < 1:
        raise InputError("--always-ask asks about every pair, which is over --budget. Leave one out.")
    if same_domain and rehearse is not None:
        raise InputError("--same-domain rehearses nothing, so --rehearse would go unused. Leave one out.")
    if max_drop is not None and check is None:
        raise InputError("--max-drop needs --check, a labelled file to measure the earlier tasks on.")
    read = partial(read_labelled, label_map=label_map, encoding=encoding, format=format, scheme=scheme)
    train_corpus, dev_corpus = read(train), None if dev is None else read(dev)
    wanted = None if labels is None else list(dict.fromkeys([labels] if isinstance(labels, str) else labels))
    warnings = require_sound(train_corpus, labels=wanted, dev=dev_corpus)
    kept = _labels_to_learn(train_corpus, wanted)
    rehearsal = () if rehearse is None else _rehearsal(rehearse)
    lesson = Lesson(
        task, kept, *_split(train_corpus, dev_corpus, kept, seed), seed, always_ask, budget, rehearsal
    )
    store = Store.open_or_create(adapters)
    _require_room(store.manifest, lesson, replace)
    for other in store.manifest.without(task):
        store.verified(other.adapter)
    gates = Gates(
        () if check is None else _check_documents(read(check), store.manifest, task), min_f1, max_drop
    )

    from gencner.learning.models import settle_models
    from gencner.learning.presets import preset_named
    from gencner.learning.progress import Progress
    from gencner.learning.teach import teach

    shown = Progress(shown=progress)
    for warning in warnings:
        shown.note(warning)
    models = settle_models(store, preset, base_model, encoder, load_in_4bit)
    settings = preset_named(models.preset).with_epochs(filter=filter_epochs, generator=generator_epochs)
    if same_domain:
        settings = settings.for_same_domain()
    report = teach(store, models, settings, lesson, gates, shown)
    if report.f1["cascade"] < POOR_F1:
        warnings.append(
            f"The task is live, but its dev F1 is only {report.f1['cascade']:.1f}, on {report.dev_mentions} "
            "mention(s). Label more text, check that the store's encoder knows its language, and learn it "
            "anew with --replace. --min-f1 keeps such a task from going live."
        )
        shown.note(warnings[-1])
    return dataclasses.replace(report, warnings=tuple(warnings))


def _labels_to_learn(corpus: Corpus, wanted: list[str] | None) -> tuple[str, ...]:
    labels = sorted(corpus.labels) if wanted is None else wanted
    if missing := [label for label in labels if label not in corpus.labels]:
        raise InputError(
            f"{corpus.source} has no mention of {', '.join(map(repr, missing))}. "
            f"Its labels: {', '.join(corpus.labels)}. To rename one, use --map."
        )
    if not labels:
        raise InputError(f"There is no label to learn from {corpus.source}. Check the file and --labels.")
    for label in labels:
        if "," in label or label != label.strip() or not label.isprintable() or len(label) > MAX_LABEL_CHARS:
            raise InputError(
                f"A label has up to {MAX_LABEL_CHARS} printable characters, no comma and no space around it, "
                f"unlike {label[:100]!r}. Rename it in the file or with --map."
            )
    return tuple(labels)


def _split(
    train: Corpus, dev: Corpus | None, labels: tuple[str, ...], seed: int
) -> tuple[list[Document], list[Document]]:
    documents = keep_labels(train.documents, labels)
    if dev is None:
        return hold_out(documents, seed)
    if not any(label in dev.labels for label in labels):
        raise InputError(
            f"{dev.source} has no mention of {', '.join(labels)}, so nothing can be fitted on it. "
            "Name another file, or leave out --dev."
        )
    return documents, keep_labels(dev.documents, labels)


def _require_room(manifest: Manifest, lesson: Lesson, replace: bool) -> None:
    others = manifest.without(lesson.task)
    if others != manifest.tasks and not replace:
        raise InputError(
            f"The store already has a task {lesson.task!r}. "
            "Add --replace to learn it anew, or choose another name."
        )
    owned = [
        f"{label!r} belongs to task {t.name!r}"
        for t in others
        for label in t.labels
        if label in lesson.labels
    ]
    if owned:
        raise InputError(
            f"A label has one task, and {', '.join(owned)}. Leave it out with --labels, "
            "rename it with --map, or learn its own task anew with --replace."
        )


def _rehearsal(texts: Iterable[str]) -> list[tuple[str, ...]]:
    if isinstance(texts, str | Path):
        raise InputError("`rehearse` takes a list of texts. Read the file, and pass its text in a list.")
    sentences = (window.forms for text in texts for window in split_windows(text))
    if not (kept := list(islice(sentences, MAX_REHEARSAL_SENTENCES))):
        raise InputError("There is no text to rehearse on. Name another file, or leave out --rehearse.")
    if sum(words.count("O") for words in kept) > sum(map(len, kept)) / 10:
        raise InputError("The text to rehearse on seems to be CoNLL columns. Give it without the tags.")
    return kept


def _check_documents(corpus: Corpus, manifest: Manifest, task: str) -> list[Document]:
    corpus.raise_errors()
    earlier = [label for other in manifest.without(task) for label in other.labels]
    if not any(label in corpus.labels for label in earlier):
        raise InputError(
            f"{corpus.source} has none of the earlier tasks' labels ({', '.join(earlier) or 'none'}). "
            "Rename its labels with --map, or leave out --check."
        )
    return keep_labels(corpus.documents, earlier)
