"""Labelling raw texts with a chat model, in a file that `learn` reads."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gencner.corpus.labels import normal_label
from gencner.corpus.reading import read_labelled
from gencner.errors import InputError
from gencner.extraction.options import labels_of_names
from gencner.llm.cache import ReplyCache
from gencner.llm.chat import PARALLEL_REQUESTS, SHOTS
from gencner.llm.endpoint import Endpoint
from gencner.llm.labelling import Labelled, OnProgress, Usage, fault_of, label_texts, unless_hopeless
from gencner.llm.prompt import choose_shots, examples_in, opening_turns
from gencner.system.disk import sha256, write_atomically


@dataclass(frozen=True, slots=True)
class AnnotationReport:
    """`mentions` are counted by label, and `unaligned` by reason. `failures` hold an id and a cause."""

    texts: int
    mentions: dict[str, int]
    unaligned: dict[str, int]
    failures: list[tuple[object, str]]
    usage: Usage


def annotate(
    texts: Iterable[str | Mapping[str, Any]],
    *,
    labels: Sequence[str],
    url: str,
    model: str,
    output: str | Path,
    instructions: str = "",
    examples: str | Path | None = None,
    label_map: str | None = None,
    encoding: str = "utf-8",
    shots: int = SHOTS,
    nested: bool = False,
    max_tokens: int | None = None,
    parallel: int = PARALLEL_REQUESTS,
    fresh: bool = False,
    overwrite: bool = False,
    on_progress: OnProgress | None = None,
) -> AnnotationReport:
    """Have `model`, at the OpenAI-compatible `url`, label `texts`, and write them to `output` as JSON lines.

    A text is a string, or a mapping with "text" and perhaps "id". A label is NAME or NAME: DESCRIPTION.
    The model is shown the descriptions, `instructions`, and `shots` passages from the labelled file
    `examples`. Answers are cached, so the same call resumes a job and asks again only where an answer was
    of no use. With `fresh`, it asks for everything again.
    """
    records, given, path = _records(texts), _labels_by_name(labels), Path(output).expanduser()
    names = list(given.values())
    descriptions = [name for name in given if name.partition(":")[2].strip()]
    instructions = "\n".join([*descriptions, instructions])
    cache = ReplyCache(reuse=lambda reply: not fresh and not fault_of(reply))
    _require_free(path, cache, overwrite=overwrite)
    corpus = read_labelled(examples, label_map=label_map, encoding=encoding) if examples else None
    shown = choose_shots(examples_in(corpus, names), names, shots) if corpus else []
    chat = Endpoint(url, model, max_tokens=max_tokens, parallel=parallel, cache=cache)
    opening, plain = opening_turns(names, shown, instructions), [record["text"] for record in records]
    answers = label_texts(chat, opening, names, plain, nested=nested, on_progress=on_progress)
    results = unless_hopeless(answers, len(plain), model)
    lines = (
        json.dumps(record | _fields(record["text"], result, model), ensure_ascii=False, default=str) + "\n"
        for record, result in zip(records, results, strict=True)
    )
    content = "".join(lines).encode(errors="backslashreplace")  # which is JSON's own escape for a surrogate
    _require_free(path, cache, overwrite=overwrite)  # again, as hours may have passed
    cache.note_output(hashlib.sha256(content).hexdigest())
    write_atomically(path, content)
    found = Counter(mention.label for result in results if not result.faults for mention in result.mentions)
    return AnnotationReport(
        texts=len(records),
        mentions={name: found[name] for name in names},
        unaligned=dict(Counter(lost.reason for result in results for lost in result.unaligned)),
        failures=[(r["id"], own.faults[0]) for r, own in zip(records, results, strict=True) if own.faults],
        usage=Usage.of(results),
    )


def _records(texts: Iterable[str | Mapping[str, Any]]) -> list[dict[str, Any]]:
    if isinstance(texts, str | Path | Mapping) or hasattr(texts, "columns"):
        raise InputError('annotate takes several texts, such as a list of strings or a table\'s ["text"].')
    records = []
    for number, item in enumerate(texts, start=1):
        record = item if isinstance(item, Mapping) else {"text": item}
        if not isinstance(record.get("text"), str):
            raise InputError(f'Text {number} must be a string or have one in "text", but is {item!r:.80}.')
        records.append({"id": record.get("id", number), "text": record["text"]})
    if not records:
        raise InputError("There is no text to label. Check the input.")
    return records


def _labels_by_name(labels: Sequence[str]) -> dict[str, str]:
    listed = labels.split(",") if isinstance(labels, str) else labels
    if not (names := list(dict.fromkeys(normal_label(label.strip()) for label in listed if label.strip()))):
        raise InputError("Name at least one label, as in --labels 'drug,side effect'.")
    return labels_of_names(names)


def _require_free(path: Path, cache: ReplyCache, *, overwrite: bool) -> None:
    if path.suffix.lower() != ".jsonl" or path.is_dir():
        raise InputError(f"The labels are written as JSON lines, and {path} is no .jsonl file. Name one.")
    if path.exists() and path.stat().st_size and not overwrite and not cache.has_output(sha256(path)):
        raise InputError(
            f"{path} exists, and is not as annotate left it: it may hold corrections. "
            "Name another file, or add --overwrite."
        )


def _fields(text: str, result: Labelled, model: str) -> dict[str, Any]:
    """A failure has no "entities", so that `learn` does not take it for a text without any."""
    entities = [{"start": a, "end": b, "text": text[a:b], "label": label} for a, b, label in result.mentions]
    fields: dict[str, Any] = {"entities": entities}
    if result.faults:
        fields = {"error": result.faults[0]} | ({"partial_entities": entities} if entities else {})
    if result.unaligned:
        fields["unaligned"] = [lost._asdict() for lost in result.unaligned]
    return fields | {"model_labelled": model}
