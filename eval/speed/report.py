"""What a section of the benchmark found, as Markdown."""

from collections.abc import Sequence
from dataclasses import dataclass

from gencner.evaluation.markdown import table


@dataclass(frozen=True, slots=True)
class Target:
    """A target that does not `count` is missed whatever its figure."""

    name: str
    measured: float
    limit: float
    at_most: bool = False
    counts: bool = True

    def cells(self) -> list[str]:
        holds = self.measured <= self.limit if self.at_most else self.measured >= self.limit
        verdict = ("met" if holds else "missed") if self.counts else "missed: under 0.5 F1 above `fast`"
        bound = f"at {'most' if self.at_most else 'least'} {self.limit:g}"
        return [self.name, f"{self.measured:.2f}", bound, verdict]


@dataclass(frozen=True, slots=True)
class Section:
    title: str
    note: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    targets: Sequence[Target] = ()

    def markdown(self) -> str:
        parts = [f"## {self.title}", self.note, table(self.headings, self.rows)]
        if self.targets:
            parts.append(table(["target", "measured", "must be", ""], [t.cells() for t in self.targets]))
        return "\n\n".join(parts)
