"""Reading labelled data in any of its formats, from files or from memory."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from os import PathLike, fspath
from typing import Any

from gencner.corpus.documents import Document, Mention
from gencner.corpus.offsets import OFF_BY_ONE
from gencner.corpus.problems import Origin, Problem, Unit, describe, excerpt
from gencner.corpus.renaming import DROPPED, LabelMap
from gencner.corpus.sources import FORMATS, Part, Reading, read_memory, read_path
from gencner.corpus.tags import SCHEMES, Tagging
from gencner.corpus.unreviewed import REVIEWED
from gencner.errors import InputError

Source = str | PathLike[str] | Iterable[Any]
"""A file or a data set's name, several of those, records, or a `datasets.Dataset`."""

IN_MEMORY = "the records"
MAX_NAMED_FILES = 3
# Any real corpus has a few mentions like the "Berlin" of "Berlins". This many are a miscount.
MISCOUNTED_SHARE = 0.05


@dataclass(frozen=True, slots=True)
class Corpus:
    """What could be read from `source`, and the problems met in reading it."""

    source: str
    documents: list[Document]
    problems: list[Problem] = field(default_factory=list)
    unit: Unit = "line"

    @property
    def labels(self) -> dict[str, int]:
        """The number of mentions of each label, in the order of their names."""
        counts = Counter(mention.label for document in self.documents for mention in document.mentions)
        return dict(sorted(counts.items()))

    def origin_of(self, item: Document | Problem) -> Origin:
        return item.origin or Origin(self.source, self.unit)

    def describe(self, problems: Iterable[Problem], *, in_full: bool = False) -> list[str]:
        return describe(problems, Origin(self.source, self.unit), in_full=in_full)

    def raise_errors(self) -> None:
        """Raise one error that lists whatever could not be read."""
        if errors := self.describe(problem for problem in self.problems if problem.severity == "error"):
            raise InputError("\n".join([f"There are errors in {self.source}:", *errors]))


def read_labelled(
    source: Source,
    *,
    label_map: str | Mapping[str, str] | None = None,
    encoding: str = "utf-8",
    format: str | None = None,
    scheme: str | None = None,
    every_text: bool = False,
) -> Corpus:
    """Read labelled data. Each file's format and tag scheme are recognised unless given.

    A bad line or record is left out and noted in `problems`. Only an unreadable source raises `InputError`.
    With `every_text`, a text that nobody has vouched for is kept, as one with no mention.
    """
    renaming = LabelMap(label_map)
    tagging = Tagging(_choice("--scheme", scheme, SCHEMES), renaming)
    format = _choice("--format", format, FORMATS) or ""
    is_reviewed = every_text or format.endswith(REVIEWED)
    reading = Reading(encoding, format.removesuffix(REVIEWED) or None, tagging, is_reviewed, every_text)
    if isinstance(source, Mapping) or not isinstance(source, str | PathLike | Iterable):
        raise InputError(
            f"Expected a file's name, a list of names or of records, or one split of a data set, "
            f"but got a {type(source).__name__}."
        )
    if isinstance(source, str | PathLike):
        items: list[Any] = [source]
    elif hasattr(source, "columns") and hasattr(source, "to_dict"):  # a data frame lists its headings
        items = source.to_dict("records")
    else:
        items = list(source)
    if items and all(isinstance(item, str | PathLike) for item in items):
        corpora = [_corpus(read_path(name, reading)) for name in dict.fromkeys(map(fspath, items))]
    else:
        corpora = [_corpus(read_memory(IN_MEMORY, items, getattr(source, "features", None), reading))]
    return _renamed(corpora[0] if len(corpora) == 1 else _joined(corpora), renaming)


def _choice(option: str, value: str | None, choices: Collection[str]) -> str | None:
    name = value and {"bio": "iob2", "iobes": "bioes", "biluo": "bilou"}.get(value.lower(), value.lower())
    if name is not None and name not in choices:
        raise InputError(f"{option} cannot be {value!r}. Choose one of {', '.join(choices)}.")
    return name


def _corpus(part: Part) -> Corpus:
    documents = [item for item in part.items if isinstance(item, Document)]
    problems = [item for item in part.items if isinstance(item, Problem)]
    mentions = sum(len(document.mentions) for document in documents)
    if sum(problem.kind == OFF_BY_ONE for problem in problems) < MISCOUNTED_SHARE * mentions:
        problems = [problem for problem in problems if problem.kind != OFF_BY_ONE]
    if not documents and not any(problem.severity == "error" for problem in problems):
        skipped = f" ({problems[0].message.rstrip('.')})" if problems else ""
        problems.append(Problem("error", "empty", None, f"it holds no labelled text{skipped}."))
    return Corpus(part.source, documents, problems, part.unit)


def _joined(corpora: list[Corpus]) -> Corpus:
    documents, problems = [], []
    groups: dict[tuple[str, int], int] = {}
    for corpus in corpora:
        for document in corpus.documents:
            group = document.group
            if group is not None:
                group = groups.setdefault((corpus.source, group), len(groups))
            documents.append(replace(document, group=group, origin=corpus.origin_of(document)))
        problems += [replace(problem, origin=corpus.origin_of(problem)) for problem in corpus.problems]
    names = ", ".join(corpus.source for corpus in corpora[:MAX_NAMED_FILES])
    more = f" and {len(corpora) - MAX_NAMED_FILES:,} more" if len(corpora) > MAX_NAMED_FILES else ""
    return Corpus(names + more, documents, problems)


def _renamed(corpus: Corpus, renaming: LabelMap) -> Corpus:
    labels = {*corpus.labels, *(problem.label for problem in corpus.problems if problem.label)}
    names = {label: renaming.rename(label) for label in labels}
    for at, document in enumerate(corpus.documents):  # in place, so that a large corpus is not held twice
        mentions = {Mention(start, end, names[label]) for start, end, label in document.mentions}
        kept = tuple(sorted(mention for mention in mentions if mention.label != DROPPED))
        corpus.documents[at] = replace(document, mentions=kept)
    problems = [replace(p, label=names[p.label]) if p.label else p for p in corpus.problems]
    for old in renaming.unused(labels):
        message = f"--map names {excerpt(old)}, which is not among its labels: {excerpt(sorted(labels))}."
        problems.append(Problem("warning", "unused rule", None, message))
    return replace(corpus, problems=[p for p in problems if p.label != DROPPED])
