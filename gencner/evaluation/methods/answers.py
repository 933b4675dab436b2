"""How the fine-tuned LLMs write a sentence's mentions, and how their answers are read.

A space comes before each mention and label, so that a mention has the tokens that it has in the text.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import regex

from gencner.corpus.examples import Example, LabelledSpan
from gencner.evaluation.methods.interface import Proposals
from gencner.generator.answers import Answer, Generated
from gencner.text.windows import Span
from gencner.text.words import is_unspaced, split_words

_BRACKETED = regex.compile(r"\[([^\[|]*)\|([^\[\]|]*)\]")


class Named(NamedTuple):
    """A mention as an answer gives it. `first` is its first word, if the answer shows that."""

    text: str
    label: str
    first: int | None = None


@dataclass(frozen=True, slots=True)
class AnswerFormat:
    """`read` gives None for an answer that is not in the format. `per_label` asks for each label apart."""

    write: Callable[[Example, Sequence[str]], str]
    read: Callable[[str, Sequence[str]], list[Named] | None]
    per_label: bool = False


def spelled(words: Sequence[str]) -> str:
    return "".join(word if is_unspaced(word) else f" {word}" for word in words)


def place(answers: Sequence[list[Named] | None], words: Sequence[str], usage: Counter[str]) -> Proposals:
    """A mention goes where its answer shows it, or else on its earliest free occurrence, as in `generate`."""
    spans: dict[str, dict[Span, float]] = defaultdict(dict)
    for named in answers:
        by_label: dict[str, Answer] = defaultdict(Answer)
        invented = False
        for text, label, first in named or ():
            wanted = tuple(word.form for word in split_words(text))
            found = [
                (at, at + len(wanted)) for at in range(len(words)) if words[at : at + len(wanted)] == wanted
            ]
            if wanted and found:
                shown = [span for span in found if span[0] == first]
                by_label[label].mentions.append(Generated(tuple(shown or found), 1.0))
            else:
                invented = True
        for label, answer in by_label.items():
            spans[label] |= answer.spans({})
        usage.update(unparsed=named is None, invented=invented)
    return spans


def _write_augmented(example: Example, labels: Sequence[str]) -> str:
    """Brackets cannot show a nested mention, so only the outer ones are written."""
    parts, position = [], 0
    for first, end, label in sorted(example.spans, key=lambda span: (span.first, -span.end)):
        if first >= position:
            parts += [
                spelled(example.words[position:first]),
                f" [{spelled(example.words[first:end])} | {label}]",
            ]
            position = end
    return "".join([*parts, spelled(example.words[position:])])


def _read_augmented(answer: str, labels: Sequence[str]) -> list[Named] | None:
    named, position, words = [], 0, 0
    for match in _BRACKETED.finditer(answer):
        words += len(split_words(answer[position : match.start()]))
        named.append(Named(match[1], match[2].strip(), first=words))
        words += len(split_words(match[1]))
        position = match.end()
    return named if all(mention.label in labels for mention in named) else None


def _write_structured(example: Example, labels: Sequence[str]) -> str:
    pairs = [(span.label, _mention(example, span)) for span in example.spans]
    pairs += [(label, " NULL") for label in labels if all(label != span.label for span in example.spans)]
    return "(" + ", ".join(f"( {label}): ({mention})" for label, mention in pairs) + ")"


def _read_structured(answer: str, labels: Sequence[str]) -> list[Named] | None:
    match = regex.fullmatch(r"\(\((.*)\)\)", answer.strip())
    if not match:
        return None
    named = []
    for pair in regex.split(r"\), \((?=[^()]*\): \()", match[1]):
        label, is_pair, mention = pair.partition("): (")
        if not is_pair or label.strip() not in labels:
            return None
        if mention.strip() != "NULL":
            named.append(Named(mention, label.strip()))
    return named


def _write_list(example: Example, labels: Sequence[str]) -> str:
    mentions = [_mention(example, span) for span in example.spans if span.label in labels]
    return json.dumps(mentions, ensure_ascii=False)


def _read_list(answer: str, labels: Sequence[str]) -> list[Named] | None:
    return _named(_json(answer), labels[0])


def _mention(example: Example, span: LabelledSpan) -> str:
    return spelled(example.words[span.first : span.end])


def _named(mentions: object, label: str) -> list[Named] | None:
    if isinstance(mentions, list) and all(isinstance(mention, str) for mention in mentions):
        return [Named(mention, label) for mention in mentions]
    return None


def _json(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


FORMATS = {
    "autoreg-aug": AnswerFormat(_write_augmented, _read_augmented),
    "autoreg-struct": AnswerFormat(_write_structured, _read_structured),
    "one-step": AnswerFormat(_write_list, _read_list, per_label=True),
}
