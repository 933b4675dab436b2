"""Reading labelled data in any of its formats."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from gencner.corpus.conll import read_conll
from gencner.corpus.documents import Document
from gencner.corpus.huggingface import is_data_set, read_data_set
from gencner.corpus.jsonfiles import Record, is_json, read_json
from gencner.corpus.offsets import OFF_BY_ONE, read_claims
from gencner.corpus.padellm import read_padellm
from gencner.corpus.problems import Problem, Unit, describe, excerpt
from gencner.corpus.records import PARSERS, Malformed, NotGold, Spans, Tagged, format_of
from gencner.corpus.renaming import DROPPED, LabelMap
from gencner.corpus.tags import SCHEMES, TaggedSentence, read_tagged
from gencner.errors import InputError
from gencner.system.files import numbered_lines, open_text, require_readable_ending

FORMATS = ("conll", *PARSERS)
HEAD_CHARS = 4096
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

    def describe(self, problems: Iterable[Problem], *, in_full: bool = False) -> list[str]:
        return describe(problems, self.source, self.unit, in_full=in_full)

    def raise_errors(self) -> None:
        """Raise one error that lists whatever could not be read."""
        if errors := self.describe(problem for problem in self.problems if problem.severity == "error"):
            raise InputError("\n".join([f"{self.source} has errors:", *errors]))


def read_labelled(
    source: str | Path,
    *,
    label_map: str | Mapping[str, str] | None = None,
    encoding: str = "utf-8",
    format: str | None = None,
    scheme: str | None = None,
) -> Corpus:
    """Read a file or a Hugging Face data set. Its format and tag scheme are recognised unless given.

    A bad line or record is left out and noted in `problems`. Only an unreadable source raises `InputError`.
    """
    source, renaming = str(source), LabelMap(label_map)
    format, scheme = _choice("--format", format, FORMATS), _choice("--scheme", scheme, SCHEMES)
    try:
        items, unit = _read(source, encoding, format, scheme)
    except OSError as error:
        raise InputError(f"Cannot read {source}: {error.strerror}.") from error
    documents = [item for item in items if isinstance(item, Document)]
    problems = [item for item in items if isinstance(item, Problem)]
    mentions = sum(len(document.mentions) for document in documents)
    if sum(problem.kind == OFF_BY_ONE for problem in problems) < MISCOUNTED_SHARE * mentions:
        problems = [problem for problem in problems if problem.kind != OFF_BY_ONE]
    if not documents and not any(problem.severity == "error" for problem in problems):
        skipped = f" ({problems[0].message.rstrip('.')})" if problems else ""
        problems.append(Problem("error", "empty", None, f"it holds no labelled text{skipped}."))
    return _renamed(Corpus(source, documents, problems, unit), renaming)


def _choice(option: str, value: str | None, choices: Collection[str]) -> str | None:
    name = value and {"bio": "iob2", "iobes": "bioes", "biluo": "bilou"}.get(value.lower(), value.lower())
    if name is not None and name not in choices:
        raise InputError(f"{option} cannot be {value!r}. Choose one of {', '.join(choices)}.")
    return name


def _read(
    source: str, encoding: str, format: str | None, scheme: str | None
) -> tuple[list[Document | Problem], Unit]:
    path = Path(source)
    if is_data_set(source):
        if format == "conll":
            raise InputError(f"{source} is a Hugging Face data set, not CoNLL columns. Leave out --format.")
        return list(_read_records(read_data_set(source), format, scheme)), "record"
    if not path.is_file():
        cause = "is a folder or a pipe" if path.exists() else "does not exist"
        raise InputError(
            f"{source} {cause}. Name a labelled file, or a Hugging Face data set: hf:NAME:SPLIT."
        )
    require_readable_ending(path)
    with open_text(path, encoding) as stream:
        head = stream.read(HEAD_CHARS).removeprefix("\ufeff")
    with open_text(path, encoding) as stream:
        is_columns = format == "conll" if format else not (".jsonl" in path.suffixes or is_json(head))
        if is_columns:
            return list(read_conll(numbered_lines(stream, source), scheme)), "line"
        records, unit = read_json(stream, head, source)
    return list(_read_records(records, format, scheme)), unit


def _read_records(
    records: Iterable[Record | Problem], format: str | None, scheme: str | None
) -> Iterator[Document | Problem]:
    # These two kinds wait for the end, since the whole file shows how its tags or offsets are meant.
    tagged: list[TaggedSentence] = []
    padellm: list[tuple[int, Spans]] = []
    for record in records:
        if isinstance(record, Problem):
            yield record
            continue
        try:
            name = format or format_of(record.value)
            parsed = PARSERS[name](record.value)
        except Malformed as error:
            yield Problem("error", "record", record.line, str(error))
        except NotGold as reason:
            yield Problem("warning", "not gold", record.line, f"a record is left out, as {reason}.")
        else:
            if isinstance(parsed, Tagged):
                tagged.append(TaggedSentence(*parsed, lines=[record.line] * len(parsed.tokens)))
            elif name == "padellm":
                padellm.append((record.line, parsed))
            else:
                if parsed.doubt:
                    yield Problem("warning", "doubtful", record.line, parsed.doubt)
                yield from read_claims(parsed.text, parsed.claims, record.line)
    yield from read_tagged([sentence for sentence in tagged if sentence.tokens], scheme)
    yield from read_padellm(padellm)


def _renamed(corpus: Corpus, renaming: LabelMap) -> Corpus:
    labels = {*corpus.labels, *(problem.label for problem in corpus.problems if problem.label)}
    names = {label: renaming.rename(label) for label in labels}
    documents = []
    for document in corpus.documents:
        mentions = {mention._replace(label=names[mention.label]) for mention in document.mentions}
        documents.append(replace(document, mentions=tuple(sorted(m for m in mentions if m.label != DROPPED))))
    problems = [replace(p, label=names[p.label]) if p.label else p for p in corpus.problems]
    for old in renaming.unused(labels):
        message = f"--map names {excerpt(old)}, which is not among its labels: {excerpt(sorted(labels))}."
        problems.append(Problem("warning", "unused rule", None, message))
    return replace(corpus, documents=documents, problems=[p for p in problems if p.label != DROPPED])
