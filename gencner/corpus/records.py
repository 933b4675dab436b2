"""The shapes of labelled JSON records, and what each says about its text."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from gencner.corpus.offsets import Claim, from_browser
from gencner.corpus.problems import excerpt
from gencner.corpus.tokens import join_tokens

TOKEN_FIELDS = ("tokens", "words")
TAG_FIELDS = ("ner_tags", "tags", "ner", "labels")

_LABEL_STUDIO_FIELDS = ("annotation_id", "annotator", "created_at", "updated_at", "lead_time")
_KIND_NAMES: dict[type, str] = {str: "a string", list: "a list", dict: "an object"}


class Malformed(Exception):
    """The record is not what its format requires."""


class NotGold(Exception):
    """The record is sound, but nobody has vouched for its labels."""


class Spans(NamedTuple):
    """`doubt` is a warning about the record."""

    text: str
    claims: Sequence[Claim]
    doubt: str | None = None


class Tagged(NamedTuple):
    tokens: Sequence[str]
    tags: Sequence[str]


def format_of(record: Any) -> str:
    match record:
        case [str(), *_]:
            return "padellm"
        case {"ent_dct": _}:
            return "spankl"
        case {"tokenized_text": _}:
            return "gliner"
        case {"tokens": _, "ner_tags": _} | {"tokens": [str(), *_], "tags": _}:
            return "huggingface"  # some have spans or entities as well, in forms of their own
        # Tools export the fields that they were given, so beside their own marks "entities" is uncorrected.
        case {"label": [{"labels": _}, *_]} | {"annotation_id": _}:
            return "label-studio"
        case {"answer": "accept" | "reject" | "ignore"}:
            return "prodigy"
        case (
            {"label": [[_, _, _], *_]}
            | {"label": list(), "Comments": _}
            | {"entities": [{"start_offset": _}, *_]}
            | {"annotations": [{"start_offset": _}, *_]}
        ):
            return "doccano"
        case {"entities": _} | {"error": _}:
            return "gencner"
        case {"data": dict()}:
            return "label-studio"
        case {"spans": _} | {"answer": _, "text": _}:
            return "prodigy"
        case {"tokens": _} | {"words": _}:
            return "huggingface"
        case {"label": list()} | {"labels": list()} | {"annotations": []}:
            return "doccano"
        case {"text": _}:
            raise Malformed('the record has no "entities". Write "entities": [] if its text has no mention.')
    raise Malformed(f'expected a record with "text" and "entities", but found {excerpt(record)}.')


def _gencner(record: Any) -> Spans:
    if isinstance(record, dict) and record.get("error") and not record.get("entities"):
        raise NotGold("it reports an error of extraction")
    return Spans(_field(record, str, "text"), [_claim(span) for span in _field(record, list, "entities")])


def _prodigy(record: Any) -> Spans:
    text = _field(record, str, "text")
    if not _is_accepted(record):
        raise NotGold(f"its answer is {excerpt(record['answer'])}")
    spans = _field(record, list, "spans", default=[])
    # Merged yes-or-no decisions carry an answer on each span.
    accepted = [s for s in spans if not isinstance(s, dict) or _is_accepted(s)]
    is_binary = record.get("_view_id") == "ner"
    return Spans(
        text,
        from_browser(text, [_claim(span) for span in accepted], prefer_utf16=False),
        "a yes-or-no answer on one span: the text's other mentions are not labelled." if is_binary else None,
    )


def _is_accepted(judged: dict[str, Any]) -> bool:
    answer = _field(judged, str, "answer", default="accept")
    if answer not in ("accept", "reject", "ignore"):
        raise Malformed(f"expected the answer 'accept', 'reject' or 'ignore', but found {excerpt(answer)}.")
    return bool(answer == "accept")


def _doccano(record: Any) -> Spans:
    text = _field(record, str, "text", "data")
    match record:
        case {"entities": [{"start_offset": _}, *_]}:
            spans = record["entities"]
        case _:
            spans = _field(record, list, "label", "labels", "entities", "annotations")
    return Spans(text, from_browser(text, [_claim(span) for span in spans], prefer_utf16=True))


def _label_studio(record: Any) -> Spans:
    if isinstance(record, dict) and "data" not in record:
        return _label_studio_minimal(record)
    annotations = _objects(_field(record, list, "annotations", "completions", default=[]))
    finished = [a for a in annotations if not a.get("was_cancelled") and not a.get("skipped")]
    if not finished:
        raise NotGold(
            "it was skipped" if annotations else "it has no annotation, and predictions are not gold"
        )
    finished.sort(key=lambda a: (bool(a.get("ground_truth")), str(a.get("updated_at", ""))))
    readings = [_label_studio_annotation(record, annotation) for annotation in finished]
    disputed = len({frozenset(claim[:3] for claim in reading.claims) for reading in readings}) > 1
    if disputed and not finished[-1].get("ground_truth"):
        return readings[-1]._replace(doubt="its annotations disagree, and the latest is read.")
    return readings[-1]


def _label_studio_annotation(task: dict[str, Any], annotation: dict[str, Any]) -> Spans:
    results = _objects(_field(annotation, list, "result"))
    if any(result.get("type") in ("hypertextlabels", "paragraphlabels") for result in results):
        raise Malformed("its spans are on HTML or paragraphs. Label plain text, with the <Text> tag.")
    regions = [result for result in results if "start" in _field(result, dict, "value", default={})]
    targets = sorted({str(region.get("to_name", "text")) for region in regions})
    if len(targets) > 1:
        raise Malformed(f"its spans are on several texts, {excerpt(targets)}. Give each task one text.")
    return _label_studio_spans(_field(task, dict, "data"), [region["value"] for region in regions], *targets)


def _label_studio_minimal(record: dict[str, Any]) -> Spans:
    """JSON-MIN keeps the spans under the name of their control, and leaves that out when there are none."""
    lists = [value for value in record.values() if isinstance(value, list)]
    values = [item for items in lists for item in items if isinstance(item, dict) and "labels" in item]
    if not values and not record.get("annotation_id"):
        raise NotGold("it has no annotation")
    data = {name: value for name, value in record.items() if name not in _LABEL_STUDIO_FIELDS}
    return _label_studio_spans(data, values)


def _label_studio_spans(
    data: dict[str, Any], values: Sequence[dict[str, Any]], target: str = "text"
) -> Spans:
    """An export does not say which field of `data` was shown, so it is the one that holds the mentions."""
    claims = [
        _claim({**v, "label": label}) for v in values for label in _field(v, list, "labels", default=[])
    ]
    labelled = {claim[:2] for claim in claims}
    for value in values:  # a span may have a comment or a choice besides its label
        if (_offset(value.get("start")), _offset(value.get("end"))) not in labelled:
            raise Malformed(f"the span {excerpt(value)} has no label. Give it one from a <Labels> tag.")
    texts = {name: text for name, text in data.items() if isinstance(text, str)}

    def likelihood(name: str) -> tuple[bool, bool, bool, int]:
        holds_mentions = any(claim.quoted in texts[name] for claim in claims if claim.quoted)
        return holds_mentions, name == target, name == "text", len(texts[name])

    name = max(texts, key=likelihood, default=target)
    text = _field(data, str, name)
    is_guess = len(texts) > 1 and not any(likelihood(name)[:3])
    doubt = f"no span shows which field is its text, and the longest, {excerpt(name)}, is read."
    return Spans(text, from_browser(text, claims, prefer_utf16=False), doubt if is_guess else None)


def _gliner(record: Any) -> Spans:
    tokens = _strings(_field(record, list, "tokenized_text"))
    return _on_tokens(tokens, [_claim(span) for span in _field(record, list, "ner")], end_is_inclusive=True)


def _spankl(record: Any) -> Spans:
    words = _field(record, list, "char_lst", default=[]) or _field(record, str, "text").split(" ")
    by_label = _field(record, dict, "ent_dct")
    tokens = _strings(words)
    claims = [
        _spankl_claim(span, label, tokens) for label in by_label for span in _field(by_label, list, label)
    ]
    return _on_tokens(tokens, claims, end_is_inclusive=False)


def _spankl_claim(span: Any, label: str, tokens: Sequence[str]) -> Claim:
    """SpanKL's code also writes [start, "mention"] and [start, end, "mention"]."""
    match span:
        case [int(start), str(mention)]:
            ends = range(start + 1, len(tokens) + 1)
            end = next((end for end in ends if len(" ".join(tokens[start:end])) >= len(mention)), ends.stop)
            return _claim([start, end, label])
        case [start, end] | [start, end, str()]:
            return _claim([start, end, label])
    return _claim(span)


def _on_tokens(tokens: Sequence[str], claims: Sequence[Claim], *, end_is_inclusive: bool) -> Spans:
    text, starts, ends = join_tokens(tokens)
    placed = []
    for claim in claims:
        last = claim.end if end_is_inclusive else claim.end - 1
        if not 0 <= claim.start <= last < len(tokens):
            raise Malformed(
                f"{excerpt(claim.label)} at {claim.start} to {claim.end} is not among the {len(tokens)} "
                f"tokens. Count from 0, with an {'inclusive' if end_is_inclusive else 'exclusive'} end."
            )
        start, end = starts[claim.start], ends[last]
        placed.append(Claim(start, end, claim.label, text[start:end]))
    return Spans(text, placed)


def _huggingface(record: Any) -> Tagged:
    tokens, tags = _strings(_field(record, list, *TOKEN_FIELDS)), _field(record, list, *TAG_FIELDS)
    if len(tokens) != len(tags):
        raise Malformed(f"it has {len(tokens)} tokens but {len(tags)} tags. Give each token one tag.")
    return Tagged(tokens, _strings([str(tag) if isinstance(tag, int) else tag for tag in tags]))


def _padellm(record: Any) -> Spans:
    """The offsets stay as they are: what they count is known only once the whole file is read."""
    match record:
        case [str(text), *spans] if all(isinstance(span, list) and len(span) == 4 for span in spans):
            named = [dict(zip(("start", "end", "text", "label"), span, strict=True)) for span in spans]
            return Spans(text, [_claim(span) for span in named])
    raise Malformed(f"expected [text, [start, end, mention, label], ...], but found {excerpt(record)}.")


PARSERS: dict[str, Callable[[Any], Spans | Tagged]] = {
    "gencner": _gencner,
    "prodigy": _prodigy,
    "doccano": _doccano,
    "label-studio": _label_studio,
    "gliner": _gliner,
    "padellm": _padellm,
    "spankl": _spankl,
    "huggingface": _huggingface,
}


def _field(record: Any, kind: type, *names: str, default: Any = None) -> Any:
    """The first of the named fields that the record has."""
    if not isinstance(record, dict):
        raise Malformed(f"expected a JSON object, but found {excerpt(record)}.")
    name = next((name for name in names if record.get(name) is not None), names[0])
    value = default if record.get(name) is None else record[name]
    if not isinstance(value, kind):
        found = f"only the fields {excerpt(list(record))}" if name not in record else excerpt(value)
        raise Malformed(f"expected {_KIND_NAMES[kind]} in {excerpt(name)}, but found {found}.")
    return value


def _strings(values: list[Any]) -> list[str]:
    if not all(isinstance(value, str) for value in values):
        raise Malformed(f"expected a list of strings, but found {excerpt(values)}.")
    return values


def _objects(values: list[Any]) -> list[dict[str, Any]]:
    if not all(isinstance(value, dict) for value in values):
        raise Malformed(f"expected a list of objects, but found {excerpt(values)}.")
    return values


def _claim(span: Any) -> Claim:
    match span:
        case (
            {"start": start, "end": end, "label": str(label)}
            | {"start_offset": start, "end_offset": end, "label": str(label)}
            | [start, end, str(label)]
        ) if label.strip():
            quoted = span.get("text") if isinstance(span, dict) else None
            return Claim(_offset(start), _offset(end), label.strip(), None if quoted is None else str(quoted))
    raise Malformed(f"expected a mention with a start, an end and a label's name, but found {excerpt(span)}.")


def _offset(value: Any) -> int:
    """Data frames and forms write 8 as 8.0 or "8"."""
    digits = str(value).removesuffix(".0")
    if len(digits) > 18 or not digits.removeprefix("-").isdecimal():
        raise Malformed(f"expected a whole number as an offset, but found {excerpt(value)}.")
    return int(digits)
