"""Printing users' text so that a terminal shows it, and obeys none of it."""

import re
from typing import Any

from rich.console import Console
from rich.text import Text

# Control codes but the tab and the line feed, the marks that reorder what follows, and halves of an emoji.
_ACTIVE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_LINE_END = re.compile(r"\r\n?")


def inert(text: str) -> str:
    """The text with whatever a terminal would obey spelled out, as in `\\x1b`."""
    return _ACTIVE.sub(lambda match: ascii(match[0])[1:-1], _LINE_END.sub("\n", text))


class PlainConsole(Console):
    """Prints every string as it is, in tables too: with no markup, no emoji codes and no control codes."""

    def __init__(self, **options: Any) -> None:
        super().__init__(markup=False, emoji=False, highlight=False, **options)

    def render_str(self, text: str, **options: Any) -> Text:
        return super().render_str(inert(text), **options)
