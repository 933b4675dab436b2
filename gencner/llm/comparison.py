"""What `compare` finds, and the cells and sentences that the terminal and the page both show."""

import math
from dataclasses import asdict, dataclass
from typing import Any, Literal

from gencner.corpus.metrics import Counts
from gencner.llm.labelling import Usage

HEADINGS = ("label", "mentions", "store F1", "LLM F1", "difference", "95% interval", "better")
# Chance favours one side in all of five texts more than once in 20 times, and no redraw of them shows that.
MIN_DIFFERING_TEXTS = 6


@dataclass(frozen=True, slots=True)
class LabelRow:
    """`interval` is the 95% interval of the store's F1 less the LLM's, from resampling the texts.

    `differing_texts` are those in which the two score differently.
    """

    store: Counts
    llm: Counts
    interval: tuple[float, float]
    differing_texts: int

    @property
    def better(self) -> Literal["store", "LLM", "unclear"]:
        low, high = self.interval
        if self.differing_texts < MIN_DIFFERING_TEXTS or low <= 0 <= high:
            return "unclear"
        return "store" if low > 0 else "LLM"

    def cells(self) -> list[str]:
        if not self.store.gold:  # a sample can miss a rare label, whose F1 is then 0 for any system
            return ["0", "-", "-", "-", "-", self.better]
        low, high = self.interval
        return [
            f"{self.store.gold:,}",
            f"{self.store.f1:.1f}",
            f"{self.llm.f1:.1f}",
            f"{self.store.f1 - self.llm.f1:+.1f}",
            f"{low:+.1f} to {high:+.1f}",
            self.better,
        ]

    def to_dict(self) -> dict[str, Any]:
        return {
            "support": self.store.gold,
            "store": self.store.to_dict(),
            "llm": self.llm.to_dict(),
            "interval": [round(end, 2) for end in self.interval],
            "better": self.better,
        }


@dataclass(frozen=True, slots=True)
class Disputed:
    """A mention that only one side found. It is `correct` if the labelled file has it."""

    start: int
    end: int
    label: str
    found_by: Literal["store", "llm"]
    correct: bool

    @property
    def verdict(self) -> str:
        finder = "store" if self.found_by == "store" else "LLM"
        return f"only the {finder}, {'right' if self.correct else 'wrong'}"


@dataclass(frozen=True, slots=True)
class Difference:
    """A text on which the two differ. `fault` says why the LLM's answer was of no use, if it was.

    `source` is its file or sheet, where the labelled data has several.
    """

    source: str | None
    line: int
    text: str
    mentions: list[Disputed]
    fault: str | None


@dataclass(frozen=True, slots=True)
class Comparison:
    """The times are medians for one text. `failures` has a cause for each text that the LLM failed on.

    The store lacks the labels in `not_compared`. The file lacks those in `unscored`, which counts their
    hits. The `warnings` are the file's.
    """

    model: str
    mode: str
    shots: int
    texts: int
    labels: dict[str, LabelRow]
    micro: LabelRow
    not_compared: list[str]
    unscored: dict[str, int]
    warnings: list[str]
    store_ms: float
    llm_ms: float
    usage: Usage
    cost: float | None
    failures: list[str]
    unaligned: int
    differences: list[Difference]

    @property
    def title(self) -> str:
        return f"The store ({self.mode}) and {self.model} ({self.shots}-shot) on {self.texts:,} texts"

    def table(self) -> list[list[str]]:
        return [[name, *row.cells()] for name, row in [*self.labels.items(), ("micro", self.micro)]]

    def notes(self) -> list[str]:
        notes = [
            *self.warnings,
            f"Median time for one text: {self.store_ms:,.1f} ms (store) and {self.llm_ms:,.1f} ms (LLM).",
            str(self.usage),
        ]
        if self.cost is not None:
            cost, thousand = _amount(self.cost), _amount(1000 * self.cost / self.texts)
            notes.append(f"The LLM's cost: {cost} for these texts, or {thousand} for 1,000.")
        if self.failures:
            notes.append(
                f"The LLM failed on {len(self.failures):,} of the texts, and their mentions count as missed. "
                f"In the first, {self.failures[0]}."
            )
        if self.unaligned:
            notes.append(
                f"{self.unaligned:,} of the LLM's mentions could not be aligned, and are not scored."
            )
        if self.not_compared:
            notes.append(f"Not compared, since the store lacks them: {', '.join(self.not_compared)}.")
        if self.unscored:
            hits = ", ".join(f"{label} {count:,}" for label, count in self.unscored.items())
            notes.append(f"The store's hits of the labels that the file lacks, which are not scored: {hits}.")
        return [*notes, f"They differ on {len(self.differences):,} of the texts."]

    def to_dict(self) -> dict[str, Any]:
        rows = {label: row.to_dict() for label, row in self.labels.items()}
        return asdict(self) | {"labels": rows, "micro": self.micro.to_dict()}

    def to_html(self) -> str:
        from gencner.llm.page import render

        return render(self)


def _amount(cost: float) -> str:
    """With two significant digits at least, so that a small cost does not look like none."""
    decimals = max(4, 1 - math.floor(math.log10(cost))) if 0 < cost < 1 else 4
    return f"{cost:,.{decimals}f}"
