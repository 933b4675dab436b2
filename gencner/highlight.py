"""Marking entities in a user's text, which must stay text wherever it is shown."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from html import escape
from itertools import pairwise
from typing import Generic, NamedTuple, Protocol, TypeVar

from gencner.system.terminal import inert

_HUES = (190, 130, 45, 300, 230, 5, 80, 265, 25, 160)


class Found(Protocol):
    """What is needed of an `Entity`, whose module imports this one."""

    @property
    def start(self) -> int: ...
    @property
    def end(self) -> int: ...
    @property
    def label(self) -> str: ...
    @property
    def score(self) -> float: ...


E = TypeVar("E", bound=Found)


class Stretch(NamedTuple, Generic[E]):
    """Characters that the same entities cover. `inside` runs from the outermost to the innermost."""

    text: str
    inside: list[E]
    opening: list[E]
    closing: list[E]


def as_html(text: str) -> str:
    return escape(inert(text))


def hues_by_label() -> dict[str, int]:
    """Each label gets the next hue when it is first looked up."""
    hues: dict[str, int] = defaultdict(lambda: _HUES[len(hues) % len(_HUES)])
    return hues


def stretches(text: str, entities: Sequence[E]) -> Iterator[Stretch[E]]:
    """The text cut at every entity's edges, which serves nested and crossing entities alike."""
    starting: dict[int, list[E]] = defaultdict(list)
    for entity in entities:
        starting[entity.start].append(entity)
    edges = sorted({0, len(text), *starting, *(entity.end for entity in entities)})
    inside: list[E] = []
    for start, end in pairwise(edges):
        inside = [entity for entity in inside if entity.end > start] + starting[start]
        yield Stretch(text[start:end], inside, starting[start], [e for e in reversed(inside) if e.end == end])


def marked(text: str, entities: Sequence[E], mark: Callable[[str, E, bool], str]) -> str:
    """The text as HTML. `mark` wraps each piece of an entity, and is told whether that is its last."""
    pieces = []
    for stretch in stretches(text, entities):
        piece = as_html(stretch.text)
        for entity in reversed(stretch.inside):
            piece = mark(piece, entity, entity in stretch.closing)
        pieces.append(piece)
    return "".join(pieces)


def for_notebook(text: str, entities: Sequence[Found], warnings: Sequence[str]) -> str:
    """Styled inline, since a style sheet would apply to the whole notebook."""
    hues = hues_by_label()

    def mark(piece: str, entity: Found, is_last: bool) -> str:
        label = as_html(entity.label)
        name = f'<b style="font-size:.7em;margin:0 .5em;user-select:none">{label}</b>' if is_last else ""
        style = f"background:hsla({hues[entity.label]},80%,55%,.28);color:inherit;padding:.15em 0"
        return f'<mark style="{style}" title="{label} {entity.score:.2f}">{piece}{name}</mark>'

    notes = "".join(f"<div><small>warning: {as_html(warning)}</small></div>" for warning in warnings)
    # The classes keep a notebook from typesetting "$5 or $6" as a formula.
    return (
        '<div class="tex2jax_ignore mathjax_ignore" dir="auto" style="white-space:pre-wrap;line-height:1.9">'
        f"{marked(text, entities, mark)}{notes}</div>"
    )
