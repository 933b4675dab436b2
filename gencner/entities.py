"""What extraction returns."""

from dataclasses import dataclass, field
from typing import Any, Literal, get_args

from gencner.highlight import for_notebook

Mode = Literal["cascade", "generate", "fast"]
MODES: tuple[Mode, ...] = get_args(Mode)
Precision = Literal["auto", "float32"]
PRECISIONS: tuple[Precision, ...] = get_args(Precision)
Source = Literal["filter", "generator", "terms", "pattern"]
DEFAULT_THRESHOLD = 0.5


@dataclass(frozen=True, slots=True)
class Entity:
    """A mention at `[start, end)`, in code points of the caller's string.

    `source` is "terms" or "pattern" where a rule found it, "generator" where the generator had a say in the
    score, and "filter" elsewhere.
    """

    start: int
    end: int
    text: str
    label: str
    score: float
    source: Source = "filter"

    def to_dict(self, *, explain: bool = False) -> dict[str, Any]:
        """With `explain`, it has the source too."""
        return {
            "start": self.start,
            "end": self.end,
            "text": self.text,
            "label": self.label,
            "score": round(self.score, 4),
            **({"source": self.source} if explain else {}),
        }


@dataclass(frozen=True, slots=True)
class Result:
    """One text's entities in reading order, and what was cut short or rejected on the way.

    It is not `complete` if an answer of the generator was unreadable or cut off, so entities may be missing.
    """

    text: str
    entities: list[Entity] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    complete: bool = True

    def to_dict(self, *, explain: bool = False) -> dict[str, Any]:
        record: dict[str, Any] = {"entities": [entity.to_dict(explain=explain) for entity in self.entities]}
        if self.warnings:
            record["warnings"] = self.warnings
        return record

    def _repr_html_(self) -> str:
        """What a notebook shows."""
        return for_notebook(self.text, self.entities, self.warnings)
