"""A labelled text, whichever format it came from."""

from dataclasses import dataclass
from typing import NamedTuple

from gencner.corpus.problems import Origin


class Mention(NamedTuple):
    """A gold mention at `[start, end)`, in code points."""

    start: int
    end: int
    label: str


@dataclass(frozen=True, slots=True)
class Document:
    """A text with its mentions, sorted and without repeats.

    `line` is where it starts in its file. Documents of one `group`, such as the sentences under one
    -DOCSTART-, come from the same source and are held out together.
    """

    text: str
    mentions: tuple[Mention, ...]
    line: int = 0
    group: int | None = None
    origin: Origin | None = None
