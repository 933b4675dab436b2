"""The shapes of labelled JSON records, and what each says about its text."""

from collections.abc import Callable, Sequence
from typing import Any

from gencner.corpus.fields import Malformed, NotGold, Spans, claim_of, field, strings
from gencner.corpus.labelstudio import label_studio
from gencner.corpus.offsets import Claim, from_browser
from gencner.corpus.problems import excerpt
from gencner.corpus.tokenlists import Tagged, token_list
from gencner.corpus.tokens import join_tokens


def format_of(record: Any) -> str:
    match record:
        case [str(), dict()]:
            return "spacy"
        case [str(), *_]:
            return "padellm"
        case dict() if _is_ours(record):
            return "gencner"
        case {"ent_dct": _}:
            return "spankl"
        case {"tokenized_text": _}:
            return "gliner"
        case {"tokens": _, "ner_tags": _} | {"tokens": [str(), *_], "tags": _}:
            return "huggingface"  # some have spans or entities as well, in forms of their own
        case {"label": [{"labels": _}, *_]} | {"annotation_id": _}:
            return "label-studio"
        case {"answer": "accept" | "reject" | "ignore"}:
            return "prodigy"
        case (
            {"label": [[_, _, _], *_]}
            | {"label": list(), "Comments": _}
            | {"entities": [{"start_offset": _}, *_]}
            | {"entities": [], "relations": [], "id": _}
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


def _is_ours(record: dict[str, Any]) -> bool:
    """Whatever its other fields, which may be the kept columns of any table."""
    match record:
        # Tools export the fields that they were given, so beside their own marks "entities" is uncorrected.
        case (
            {"label": list()}
            | {"annotation_id": int()}
            | {"answer": _, "spans": list()}
            | {"answer": _, "_task_hash": _}
            | {"entities": [], "relations": list()}
            | {"annotations": [{"start_offset": _}, *_]}
        ):
            return False
        case {"text": str(), "entities": [] | [{"score": _}, *_]} | {"error": str(), "source": str()}:
            return True
        case {"text": str(), "entities": [{"start": _} | [_, _, _], *_]}:
            return record.keys().isdisjoint(("tokens", "tokenized_text", "ent_dct"))  # these may count tokens
    return False


def _gencner(record: Any) -> Spans:
    if isinstance(record, dict) and record.get("error") and not record.get("entities"):
        raise NotGold("it reports an error of extraction")
    return Spans(field(record, str, "text"), [claim_of(span) for span in field(record, list, "entities")])


def _prodigy(record: Any) -> Spans:
    text = field(record, str, "text")
    if not _is_accepted(record):
        raise NotGold(f"its answer is {excerpt(record['answer'])}")
    spans = field(record, list, "spans", default=[])
    # Merged yes-or-no decisions carry an answer on each span.
    accepted = [s for s in spans if not isinstance(s, dict) or _is_accepted(s)]
    is_binary = record.get("_view_id") == "ner"
    return Spans(
        text,
        from_browser(text, [claim_of(span) for span in accepted], prefer_browser=False),
        "a yes-or-no answer on one span: the text's other mentions are not labelled." if is_binary else None,
    )


def _is_accepted(judged: dict[str, Any]) -> bool:
    answer = field(judged, str, "answer", default="accept")
    if answer not in ("accept", "reject", "ignore"):
        raise Malformed(f"expected the answer 'accept', 'reject' or 'ignore', but found {excerpt(answer)}.")
    return bool(answer == "accept")


def _doccano(record: Any) -> Spans:
    text = field(record, str, "text", "data")
    match record:
        case {"entities": [{"start_offset": _}, *_]}:
            spans = record["entities"]
        case _:
            spans = field(record, list, "label", "labels", "entities", "annotations")
    # Only old exports say who reviewed a text. A record with no "id" was written by hand, and not exported.
    marks = [record[name] for name in ("annotation_approver", "is_confirmed") if name in record]
    if marks and not any(marks) and not spans:
        raise NotGold("it has no mention, and nobody has approved it")
    claims = from_browser(text, [claim_of(span) for span in spans], prefer_browser=True)
    return Spans(text, claims, may_be_unreviewed="id" in record and not marks)


def _spacy(record: Any) -> Spans:
    match record:
        case [str(text), {"spans": {"sc": list(spans)}} as gold]:
            spans = [*field(gold, list, "entities", default=[]), *spans]
        case [str(text), dict(gold)]:
            spans = field(gold, list, "entities")
        case _:
            raise Malformed(f'expected [text, {{"entities": [...]}}], but found {excerpt(record)}.')
    return Spans(text, from_browser(text, [claim_of(span) for span in spans], prefer_browser=False))


def _gliner(record: Any) -> Spans:
    tokens = strings(field(record, list, "tokenized_text"))
    return _on_tokens(tokens, [claim_of(span) for span in field(record, list, "ner")], end_is_inclusive=True)


def _spankl(record: Any) -> Spans:
    words = field(record, list, "char_lst", default=[]) or field(record, str, "text").split(" ")
    by_label = field(record, dict, "ent_dct")
    tokens = strings(words)
    claims = [
        _spankl_claim(span, label, tokens) for label in by_label for span in field(by_label, list, label)
    ]
    return _on_tokens(tokens, claims, end_is_inclusive=False)


def _spankl_claim(span: Any, label: str, tokens: Sequence[str]) -> Claim:
    """SpanKL's code also writes [start, "mention"] and [start, end, "mention"]."""
    match span:
        case [int(start), str(mention)]:
            ends = range(start + 1, len(tokens) + 1)
            end = next((end for end in ends if len(" ".join(tokens[start:end])) >= len(mention)), ends.stop)
            return claim_of([start, end, label])
        case [start, end] | [start, end, str()]:
            return claim_of([start, end, label])
    return claim_of(span)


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


def _padellm(record: Any) -> Spans:
    """The offsets stay as they are: what they count is known only once the whole file is read."""
    match record:
        case [str(text), *spans] if all(isinstance(span, list) and len(span) == 4 for span in spans):
            named = [dict(zip(("start", "end", "text", "label"), span, strict=True)) for span in spans]
            return Spans(text, [claim_of(span) for span in named])
    raise Malformed(f"expected [text, [start, end, mention, label], ...], but found {excerpt(record)}.")


PARSERS: dict[str, Callable[[Any], Spans | Tagged]] = {
    "gencner": _gencner,
    "prodigy": _prodigy,
    "doccano": _doccano,
    "label-studio": label_studio,
    "spacy": _spacy,
    "gliner": _gliner,
    "padellm": _padellm,
    "spankl": _spankl,
    "huggingface": token_list,
}
