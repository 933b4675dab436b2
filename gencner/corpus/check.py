"""Whether a corpus can be learned from, found out before any model is loaded."""

import unicodedata
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from difflib import get_close_matches

from gencner.corpus.documents import Document, Mention
from gencner.corpus.examples import keep_labels
from gencner.corpus.labels import label_fault, normal_label
from gencner.corpus.offsets import OFF_BY_ONE, word_around
from gencner.corpus.problems import Problem, Severity, excerpt
from gencner.corpus.reading import Corpus
from gencner.errors import InputError
from gencner.text.copies import KnownTexts
from gencner.text.passages import split_passages
from gencner.text.windows import Window

MIN_MENTIONS = 20
MAX_LISTED_LABELS = 20
COMMONEST_MENTIONS = 20


def require_sound(
    corpus: Corpus, *, labels: Collection[str] | None = None, dev: Corpus | None = None
) -> list[str]:
    """Raise one error that lists all errors, or else return the warnings. Only `labels` count, if given."""
    checked = check(corpus, labels=labels, dev=dev)

    def lines(severity: Severity) -> list[str]:
        return [line for c in checked for line in c.describe(p for p in c.problems if p.severity == severity)]

    if errors := lines("error"):
        raise InputError("\n".join(["The labelled data has errors:", *errors]))
    return lines("warning")


def check(
    corpus: Corpus, *, labels: Collection[str] | None = None, dev: Corpus | None = None
) -> list[Corpus]:
    """The corpus, and then dev if there is one, each with all of its problems."""
    labels = None if labels is None else [normal_label(label) for label in labels]
    checked = [_with_problems(corpus, labels, [*_label_problems(corpus, labels)], is_for_training=True)]
    if dev is not None:
        learned = [label for label in corpus.labels if labels is None or label in labels]
        found = [*_dev_label_problems(dev, learned), *_shared_texts(corpus, dev)]
        checked.append(_with_problems(dev, labels, found, is_for_training=False))
    return checked


def commonest_mentions(corpus: Corpus) -> dict[str, dict[str, int]]:
    """For each label, its commonest mentions with their counts. A misread file shows in these at once."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for document in corpus.documents:
        for start, end, label in document.mentions:
            counts[label][_composed(document.text[start:end])] += 1
    return {label: dict(counts[label].most_common(COMMONEST_MENTIONS)) for label in sorted(counts)}


def unseen(dev: Corpus, train: Corpus) -> Corpus:
    """Without the texts whose mentions are learned from `train`."""
    learned = KnownTexts(document.text for document in train.documents)
    return replace(dev, documents=[d for d in dev.documents if not d.mentions or d.text not in learned])


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def _with_problems(
    corpus: Corpus, labels: Collection[str] | None, found: list[Problem], *, is_for_training: bool
) -> Corpus:
    documents = corpus.documents if labels is None else keep_labels(corpus.documents, labels)
    problems = [p for p in corpus.problems if labels is None or p.label is None or p.label in labels]
    miscounted = {(problem.origin, problem.line) for problem in problems if problem.kind == OFF_BY_ONE}
    has_empty_sentence = False
    for document in documents:
        if not document.mentions:
            has_empty_sentence = has_empty_sentence or bool(document.text.strip())
            continue
        windows = split_passages(document.text)
        has_empty_sentence = has_empty_sentence or _has_empty_sentence(document, windows)
        if (document.origin, document.line) not in miscounted:
            misfits = filter(None, (_misfit(document, windows, mention) for mention in document.mentions))
            problems += (replace(misfit, origin=document.origin) for misfit in misfits)
    if is_for_training and documents and not has_empty_sentence:
        message = (
            "every sentence has a mention, so the task will often see mentions where there are none. "
            "Add sentences without one, about as many as your real text has."
        )
        problems.append(Problem("warning", "no empty sentence", None, message))
    return replace(corpus, problems=[*problems, *found, *_contradictions(documents, corpus)])


def _label_problems(corpus: Corpus, labels: Collection[str] | None) -> Iterator[Problem]:
    counts = corpus.labels
    # A label whose every mention is wrong has been reported already.
    failed = {problem.label for problem in corpus.problems if problem.severity == "error"}
    if not counts and not failed:
        yield Problem("error", "no mention", None, "it has no mention, so there is nothing to learn from it.")
    for label in labels or ():
        if counts and label not in counts and label not in failed:
            message = f"it has no label {excerpt(label)}. {_what_there_is(label, counts)}"
            yield Problem("error", "unknown label", None, message)
    for label in counts if labels is None else labels:
        if fault := label_fault(label):
            yield Problem("error", "label name", None, f"{fault} Rename it in the file, or with --map and *.")
    yield from _case_problems(counts, labels)
    if rare := [
        name for name in counts if counts[name] < MIN_MENTIONS and (labels is None or name in labels)
    ]:
        message = (
            f"too few mentions to learn {_listed(rare, counts)} well. Label at least {MIN_MENTIONS} of each, "
            "merge labels with --map, or leave them out with --labels."
        )
        yield Problem("warning", "rare label", None, message)


def _case_problems(counts: dict[str, int], labels: Collection[str] | None) -> Iterator[Problem]:
    spellings = defaultdict(list)
    for label in sorted(counts, key=lambda label: -counts[label]):
        spellings[label.casefold()].append(label)
    for usual, *others in spellings.values():
        if others and (labels is None or {usual, *others} & set(labels)):
            rules = ",".join(f"{other}={usual}" for other in others)
            names = _listed([usual, *others], counts)
            message = f"the labels {names} differ only in case. To merge them, add --map {rules!r}."
            yield Problem("warning", "label case", None, message)


def _what_there_is(wanted: str, counts: dict[str, int]) -> str:
    if any(label.startswith(f"{wanted}-") for label in counts):
        return f"To merge its finer labels, add --map '{wanted}-*={wanted}'."
    by_folded = {label.casefold(): label for label in counts}
    if close := get_close_matches(wanted.casefold(), by_folded, n=1):
        return f"Did you mean {excerpt(by_folded[close[0]])}? --map renames labels."
    return f"It has {_listed(list(counts), counts)}; --map renames them."


def _listed(labels: Sequence[str], counts: dict[str, int] | None = None) -> str:
    shown = [excerpt(label) + (f" ({counts[label]:,})" if counts else "") for label in labels]
    more = f" and {len(shown) - MAX_LISTED_LABELS:,} more" if len(shown) > MAX_LISTED_LABELS else ""
    return ", ".join(shown[:MAX_LISTED_LABELS]) + more


def _dev_label_problems(dev: Corpus, learned: Sequence[str]) -> Iterator[Problem]:
    counts = dev.labels
    if dev.documents and (missing := [label for label in learned if label not in counts]):
        message = (
            f"it has no mention of {_listed(missing)}, so nothing can be fitted or measured for that. "
            "Add some, or leave out --dev."
        )
        yield Problem("error" if len(missing) == len(learned) else "warning", "missing label", None, message)


def _shared_texts(train: Corpus, dev: Corpus) -> Iterator[Problem]:
    learned = KnownTexts(document.text for document in train.documents)
    for document in dev.documents:
        # Short texts without a mention, such as datelines, recur in any corpus and flatter no score.
        if document.mentions and (position := learned.position_of(document.text)) is not None:
            first = train.documents[position]
            source, unit = train.origin_of(first)
            message = (
                f"{excerpt(document.text)} is also {unit} {first.line} of {source}, which would "
                "flatter the score. It is left out of dev."
            )
            yield Problem("warning", "in train and dev", document.line, message, origin=document.origin)


def _contradictions(documents: Sequence[Document], corpus: Corpus) -> Iterator[Problem]:
    def spelled(document: Document) -> list[tuple[str, str]]:
        return [(_composed(document.text[start:end]), label) for start, end, label in document.mentions]

    firsts: dict[str, Document] = {}
    for document in documents:
        first = firsts.setdefault(_composed(document.text), document)
        is_copy = first.text == document.text
        if not (first.mentions == document.mentions if is_copy else spelled(first) == spelled(document)):
            source, unit = corpus.origin_of(first)
            place = f"{unit} {first.line}" + ("" if first.origin == document.origin else f" of {source}")
            message = f"{excerpt(document.text)} has other mentions at {place}. Make them agree."
            yield Problem("warning", "contradiction", document.line, message, origin=document.origin)


def _has_empty_sentence(document: Document, windows: Sequence[Window]) -> bool:
    starts = sorted({window.words[first].start for window in windows for first, _ in window.sentences})
    taken = {bisect_right(starts, at) for m in document.mentions for at in (m.start, m.end - 1)}
    return len(taken - {0}) < len(starts)


def _misfit(document: Document, windows: Sequence[Window], mention: Mention) -> Problem | None:
    """The warning for a mention that is not a run of whole words in one window."""
    start, end, label = mention
    name = f"{excerpt(label)} at {start} to {end}, {excerpt(document.text[start:end])},"
    # Of the windows that start before the mention, the last reaches furthest.
    position = bisect_right(windows, start, key=lambda window: window.words[0].start)
    words = windows[max(0, position - 1)].words if windows else []
    if not words or document.text[words[-1].end : end].strip():
        kept = excerpt(document.text[start : words[-1].end] if words else "")
        message = f"{name} cannot be learned: a passage or a window ends after {kept}. Shorten or reword it."
        return Problem("warning", "cut mention", document.line, message, label)
    if "\t" in document.text[start:end].strip():
        message = f"{name} cannot be found: a tab keeps names apart. Replace it, or split the mention."
        return Problem("warning", "cut mention", document.line, message, label)
    first, last = word_around(words, start), word_around(words, end)
    if not first and not last:
        return None
    start, end = first.start if first else start, last.end if last else end
    message = (
        f"{name} {'starts' if first else 'ends'} inside a word. Training widens it to {start} to {end}, "
        f"{excerpt(document.text[start:end])}; mend the offsets if that is wrong."
    )
    return Problem("warning", "inside a word", document.line, message, label)
