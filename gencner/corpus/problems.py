"""What is wrong with a labelled file, and how that is told without flooding the screen."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

Severity = Literal["error", "warning"]
Unit = Literal["line", "record", "row"]
"""What a file's positions count. Records stand in for lines in a data set, or in JSON on one line."""

SHOWN_OF_A_KIND: dict[Severity, int] = {"error": 100, "warning": 3}
MAX_EXCERPT_CHARS = 60


class Origin(NamedTuple):
    """A file or a sheet. Documents and problems carry theirs where a corpus has several."""

    source: str
    unit: Unit

    def place(self, line: int | None) -> str:
        if line is None:
            return self.source
        return f"{self.source}:{line}" if self.unit == "line" else f"{self.source}, {self.unit} {line}"


@dataclass(frozen=True, slots=True)
class Problem:
    """`line` is None for a problem of the whole file. With a `label`, it matters only to that label."""

    severity: Severity
    kind: str
    line: int | None
    message: str
    label: str | None = None
    origin: Origin | None = None


def excerpt(value: object) -> str:
    """A user's value, short and with control characters escaped, for use in a message."""
    if isinstance(value, str):
        return repr(value if len(value) <= MAX_EXCERPT_CHARS else value[:MAX_EXCERPT_CHARS] + "...")
    shown = repr(value)
    return shown if len(shown) <= 2 * MAX_EXCERPT_CHARS else shown[: 2 * MAX_EXCERPT_CHARS] + "..."


def describe(problems: Iterable[Problem], origin: Origin, *, in_full: bool) -> list[str]:
    """A line for each problem in file order, errors first. Unless `in_full`, frequent kinds are cut short."""
    kinds: dict[tuple[Severity, str], list[Problem]] = defaultdict(list)
    for problem in sorted(problems, key=position):
        kinds[problem.severity, problem.kind].append(problem)
    lines: list[tuple[Problem, str]] = []
    for (severity, kind), alike in kinds.items():
        most = len(alike) if in_full else SHOWN_OF_A_KIND[severity]
        shown, rest = alike[:most], alike[most:]
        lines += [(p, f"{(p.origin or origin).place(p.line)}: {severity}: {p.message}") for p in shown]
        if rest:
            summary = f"{len(rest):,} more of the kind {kind!r}; `gencner check` lists them all."
            lines.append((shown[-1], f"{origin.source}: {severity}: {summary}"))
    return [text for _, text in sorted(lines, key=lambda line: position(line[0]))]


def position(problem: Problem) -> tuple[Severity, str, int]:
    """The order in which problems are listed."""
    return problem.severity, problem.origin.source if problem.origin else "", problem.line or 0
