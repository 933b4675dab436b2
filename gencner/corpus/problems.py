"""What is wrong with a labelled file, and how that is told without flooding the screen."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

Severity = Literal["error", "warning"]
Unit = Literal["line", "record"]
"""What a file's positions count. Records stand in for lines in a table, or in JSON written on one line."""

SHOWN_OF_A_KIND: dict[Severity, int] = {"error": 100, "warning": 3}
MAX_EXCERPT_CHARS = 60


@dataclass(frozen=True, slots=True)
class Problem:
    """`line` is None for a problem of the whole file. With a `label`, it matters only to that label."""

    severity: Severity
    kind: str
    line: int | None
    message: str
    label: str | None = None


def excerpt(value: object) -> str:
    """A user's value, short and with control characters escaped, for use in a message."""
    if isinstance(value, str):
        return repr(value if len(value) <= MAX_EXCERPT_CHARS else value[:MAX_EXCERPT_CHARS] + "...")
    shown = repr(value)
    return shown if len(shown) <= 2 * MAX_EXCERPT_CHARS else shown[: 2 * MAX_EXCERPT_CHARS] + "..."


def describe(problems: Iterable[Problem], source: str, unit: Unit, *, in_full: bool) -> list[str]:
    """A line for each problem in file order, errors first. Unless `in_full`, frequent kinds are cut short."""
    kinds: dict[tuple[Severity, str], list[Problem]] = defaultdict(list)
    for problem in sorted(problems, key=lambda problem: problem.line or 0):
        kinds[problem.severity, problem.kind].append(problem)
    lines: list[tuple[Severity, int, str]] = []
    for (severity, kind), alike in kinds.items():
        most = len(alike) if in_full else SHOWN_OF_A_KIND[severity]
        shown, rest = alike[:most], alike[most:]
        for problem in shown:
            place = _place(source, unit, problem.line)
            lines.append((severity, problem.line or 0, f"{place}: {severity}: {problem.message}"))
        if rest:
            summary = f"{len(rest):,} more of the kind {kind!r}; `gencner check` lists them all."
            lines.append((severity, shown[-1].line or 0, f"{source}: {severity}: {summary}"))
    return [text for *_, text in sorted(lines, key=lambda line: line[:2])]


def _place(source: str, unit: Unit, line: int | None) -> str:
    if line is None:
        return source
    return f"{source}:{line}" if unit == "line" else f"{source}, record {line}"
