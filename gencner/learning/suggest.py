"""What to label next: the Python API of `gencner suggest`."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import tee
from pathlib import Path
from typing import Any

from gencner.corpus.documents import Document
from gencner.corpus.reading import Source, read_labelled
from gencner.entities import DEFAULT_THRESHOLD
from gencner.errors import InputError
from gencner.extraction.models import LoadedModels
from gencner.extraction.options import Options
from gencner.extraction.overlaps import flatten, in_reading_order
from gencner.extraction.pipeline import Pipeline
from gencner.learning.choosing import Candidate, Chooser, essence
from gencner.learning.export import alone
from gencner.learning.suggestions import Suggestion, SuggestionFormat, format_for, require_free, write
from gencner.store.store import Store
from gencner.text.passages import split_passages

MAX_COUNT = 10_000
WHOLE_TEXT_CHARS = 600
WEAKEST_GUESS = 0.01
NO_ENTITY_CONFIDENCE = 0.5

Texts = Iterable[str | Mapping[str, Any]]


def suggest(
    texts: Texts,
    *,
    task: str,
    count: int,
    adapters: str | Path | None = None,
    skip: Source | None = None,
    output: str | Path | None = None,
    output_format: SuggestionFormat | None = None,
    overwrite: bool = False,
) -> list[Suggestion]:
    """The `count` texts that would teach `task` most, pre-labelled. With `output`, they are written there.

    A text is a string, or a mapping with "text" and perhaps "id". A long one is offered in passages.
    `skip` is labelled data whose texts are not suggested again.
    """
    if isinstance(texts, str | Path | Mapping) or hasattr(texts, "columns"):
        raise InputError('suggest takes several texts, such as a list of strings or a table\'s ["text"].')
    if not 1 <= count <= MAX_COUNT:
        raise InputError(f"The count must be from 1 to {MAX_COUNT:,}, and is {count}.")
    path = None if output is None else Path(output).expanduser()
    if path:
        output_format = format_for(path, output_format)
        require_free(path, overwrite=overwrite)
    store = Store.open(adapters)
    pipeline = Pipeline(LoadedModels(Store(store.root, alone(store.manifest, task)), engine="local"))
    labelled = _labelled(skip)
    done = {essence(part) for document in labelled for part in (document.text, *_parts(document.text))}
    chooser = Chooser(count, (d.text[m.start : m.end] for d in labelled for m in d.mentions))
    offered, ahead = tee(_offered(texts, done))
    results = pipeline.run((text for _, text in ahead), Options("fast", None, WEAKEST_GUESS, nested=True))
    for result, (id, text) in zip(results, offered, strict=True):
        chooser.offer(Candidate(id, text, flatten(result.entities)))
    if not (suggestions := list(map(_suggestion, chooser.chosen()))):
        raise InputError("There is no text to suggest: the input is empty, or all of it is labelled already.")
    if path and output_format:
        require_free(path, overwrite=overwrite)  # again, as the scan may have been long
        write(suggestions, path, output_format)
    return suggestions


def _labelled(skip: Source | None) -> list[Document]:
    if skip is None or (isinstance(skip, list | tuple) and not skip):
        return []
    corpus = read_labelled(skip, every_text=True)
    corpus.raise_errors()
    return corpus.documents


def _offered(texts: Texts, done: Collection[str]) -> Iterator[tuple[object, str]]:
    for number, item in enumerate(texts, start=1):
        record = item if isinstance(item, Mapping) else {"text": item}
        if not isinstance(text := record.get("text"), str):
            raise InputError(f'Text {number} must be a string or have one in "text", but is {item!r:.80}.')
        id, parts = record.get("id", number), _parts(text)
        for place, part in enumerate(parts, start=1):
            if (words := essence(part)) and words not in done:
                yield id if len(parts) == 1 else f"{id}#{place}", part


def _parts(text: str) -> list[str]:
    """Nobody should have to label a whole report for the sake of one sentence."""
    if len(text) <= WHOLE_TEXT_CHARS:
        return [text]
    return [text[passage.words[0].start : passage.words[-1].end] for passage in split_passages(text)]


def _suggestion(candidate: Candidate) -> Suggestion:
    entities = in_reading_order(guess for guess in candidate.guesses if guess.score >= DEFAULT_THRESHOLD)
    margins = [abs(2 * guess.score - 1) for guess in candidate.guesses]
    confidence = min(margins if entities else [*margins, NO_ENTITY_CONFIDENCE])
    return Suggestion(candidate.id, candidate.text, entities, round(confidence, 4))
