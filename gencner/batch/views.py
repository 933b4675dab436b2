"""Texts with their entities highlighted, for a terminal and for a browser."""

from collections import defaultdict
from collections.abc import Iterable
from typing import TextIO

from rich.console import Console
from rich.text import Text

from gencner.batch.records import Record
from gencner.entities import Entity
from gencner.highlight import as_html, hues_by_label, marked, stretches
from gencner.system.terminal import inert

_COLOURS = ("cyan", "green", "yellow", "magenta", "blue", "red")

_PAGE_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Entities</title>
<style>
:root { color-scheme: light dark; font: 16px/1.9 system-ui, sans-serif; }
body { max-width: 52rem; margin: 2rem auto; padding: 0 1rem; }
h1 { font-size: 1.4rem; }
article { border-top: 1px solid #8884; padding: .75rem 0; overflow-wrap: anywhere; }
h2 { font: 600 .8rem/1.6 ui-monospace, monospace; margin: 0; opacity: .7; }
p { margin: .25rem 0; white-space: pre-wrap; }
mark { background: hsl(var(--hue) 80% 55% / .28); color: inherit; padding: .15em 0; }
mark::after { content: attr(data-label); font-size: .7em; font-weight: 700; unicode-bidi: isolate; }
mark[data-label]::after { margin: 0 .5em; }
.error, .warning { border-left: 3px solid #d90; font-size: .9rem; padding-left: .6rem; }
.error { border-color: #d33; }
footer { border-top: 1px solid #8884; padding-top: .75rem; }
</style>
<h1>Entities</h1>
"""


def write_terminal(records: Iterable[Record], stream: TextIO) -> None:
    """Brackets mark each entity too, so that the view can be read without colour."""
    console = Console(file=stream, soft_wrap=True)
    colours: dict[str, str] = defaultdict(lambda: _COLOURS[len(colours) % len(_COLOURS)])
    for position, record in enumerate(records):
        view = Text("\n" if position else "")
        if record.source not in ("text", "stdin") or record.line:
            view.append(inert(f"{record.id}\n"), "dim")
        for text, inside, opening, closing in stretches(record.text or "", record.entities or ()):
            for entity in opening:
                view.append("[", colours[entity.label])
            view.append(inert(text), f"bold {colours[inside[-1].label]}" if inside else None)
            for entity in closing:
                view.append(inert(f" · {entity.label} {entity.score:.2f}]"), colours[entity.label])
        view.rstrip()
        for kind, note in _notes(record):
            view.append(inert(f"\n{kind}: {note}"), "red" if kind == "error" else "yellow")
        if not (record.entities or record.error):
            view.append("\n(no entities)", "dim")
        console.print(view)


def write_html(records: Iterable[Record], stream: TextIO) -> None:
    """One file with no scripts. Labels are drawn by the style sheet, so copying gives the plain text."""
    hues = hues_by_label()
    totals: dict[str, int] = defaultdict(int)

    def mark(piece: str, entity: Entity, is_last: bool) -> str:
        label = f' data-label="{as_html(entity.label)}"' if is_last else ""
        title = as_html(f"{entity.label} {entity.score:.2f}")
        return f'<mark style="--hue:{hues[entity.label]}" title="{title}"{label}>{piece}</mark>'

    stream.write(_PAGE_HEAD)
    for record in records:
        pieces = [f'<article><h2>{as_html(str(record.id))}</h2><p dir="auto">']
        pieces += [marked(record.text or "", record.entities or (), mark), "</p>"]
        pieces += [f'<p class="{kind}">{kind}: {as_html(note)}</p>' for kind, note in _notes(record)]
        stream.write("".join(pieces) + "</article>\n")
        for entity in record.entities or ():
            totals[entity.label] += 1
    legend = [
        f'<mark style="--hue:{hues[name]}"> {as_html(name)} {n:,} </mark>' for name, n in totals.items()
    ]
    stream.write(f"<footer><p>{'  '.join(legend) or 'No entities.'}</p></footer>\n</html>\n")


def _notes(record: Record) -> list[tuple[str, str]]:
    if record.error:
        return [("error", f"{record.place}: {record.error}")]
    return [("warning", warning) for warning in record.warnings]
