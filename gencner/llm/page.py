"""A comparison as one HTML page, with no script and nothing to fetch."""

from collections.abc import Iterable, Iterator
from html import escape

from gencner.llm.comparison import HEADINGS, MIN_DIFFERING_TEXTS, Comparison, Difference

CONTEXT_CHARS = 120

_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
:root { color-scheme: light dark; font: 16px/1.6 system-ui, sans-serif; }
body { max-width: 60rem; margin: 2rem auto; padding: 0 1rem; }
h1 { font-size: 1.4rem; }
h2 { font-size: 1.15rem; margin-top: 2rem; }
h3 { font-size: .85rem; margin: 1.25rem 0 .25rem; opacity: .75; }
h1, p, .context { overflow-wrap: anywhere; }
div { overflow-x: auto; }
table { border-collapse: collapse; width: 100%; }
th, td { border-top: 1px solid #8884; padding: .3rem .6rem; text-align: start; vertical-align: top; }
.scores :is(th, td):not(:first-child) { text-align: end; white-space: nowrap; }
.scores tr:last-child { font-weight: 600; }
.verdict { width: 12rem; }
.label { width: 8rem; }
mark { color: inherit; }
.right mark { background: #2a55; }
.wrong mark { background: #d335; }
</style>"""


def render(comparison: Comparison) -> str:
    title = escape(comparison.title)
    parts = [
        _HEAD,
        f"<title>{title}</title><h1>{title}</h1>",
        '<div><table class="scores">',
        _row("th", HEADINGS),
        *(_row("td", cells) for cells in comparison.table()),
        "</table></div>",
        "<p>F1 counts exact offsets. The difference is the store's F1 less the LLM's. "
        "One side is better only if the whole interval is in its favour, "
        f"and they score differently in at least {MIN_DIFFERING_TEXTS} texts.</p>",
        *(f"<p>{escape(note)}</p>" for note in comparison.notes()),
        *(["<h2>Where they differ</h2>"] if comparison.differences else []),
        *(part for difference in comparison.differences for part in _difference(difference)),
        "</html>\n",
    ]
    return "\n".join(parts).encode(errors="replace").decode()  # a text may hold half of an emoji


def _row(tag: str, cells: Iterable[str]) -> str:
    return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"


def _difference(difference: Difference) -> Iterator[str]:
    text = difference.text
    source = f" of {escape(difference.source)}" if difference.source else ""
    yield f"<h3>Line {difference.line}{source}</h3>"
    if difference.fault:
        yield f"<p>The LLM failed here: {escape(difference.fault)}.</p>"
    yield "<table>"
    for mention in difference.mentions:
        first, last = max(0, mention.start - CONTEXT_CHARS), mention.end + CONTEXT_CHARS
        before = "…" * (first > 0) + text[first : mention.start]
        after = text[mention.end : last] + "…" * (last < len(text))
        yield (
            f'<tr class="{"right" if mention.correct else "wrong"}">'
            f'<td class="verdict">{mention.verdict}</td>'
            f'<td class="label">{escape(mention.label)}</td><td class="context" dir="auto">{escape(before)}'
            f"<mark>{escape(text[mention.start : mention.end])}</mark>{escape(after)}</td></tr>"
        )
    yield "</table>"
