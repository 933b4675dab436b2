"""What a task must pass to go live."""

from collections.abc import Sequence
from dataclasses import dataclass

from gencner.corpus.documents import Document
from gencner.learning.report import Report

MIN_F1 = 20.0
MAX_TAKEN = 5.0
FEWEST_TAKEN = 5  # fewer could be the earlier label's own mistakes


@dataclass(frozen=True, slots=True)
class Gates:
    """`check` is labelled for the earlier tasks. `max_taken` is a percentage, and the others are in F1."""

    min_f1: float = MIN_F1
    max_taken: float = MAX_TAKEN
    check: Sequence[Document] = ()
    max_drop: float | None = None

    def misses(self, report: Report) -> list[str]:
        """For each gate that the task missed, the cause and the remedy."""
        misses = []
        if report.f1 and report.f1["cascade"] < self.min_f1:
            misses.append(
                f"Its F1 of {report.f1['cascade']:.2f} is under --min-f1 {self.min_f1:g}. "
                "To raise it, add examples. To go live all the same, give --min-f1 0."
            )
        takes = [
            f"{100 * own.unrefined / own.entities:.0f}% of {label}"
            for label, own in report.taken.items()
            if own.unrefined >= FEWEST_TAKEN and 100 * own.unrefined > self.max_taken * own.entities
        ]
        if takes:
            misses.append(
                f"It takes {' and '.join(takes)} without being a special case of that, over --max-taken "
                f"{self.max_taken:g}. {_ADD_NEGATIVES} To go live all the same, give --max-taken 100."
            )
        drops = [
            f"{task} lost {before - after:.2f} F1"
            for task, (before, after) in report.checked.items()
            if self.max_drop is not None and before - after > self.max_drop
        ]
        if drops:
            misses.append(f"Task {' and '.join(drops)}, over --max-drop {self.max_drop:g}. {_ADD_NEGATIVES}")
        return misses


_ADD_NEGATIVES = (
    "Add sentences with such mentions, unlabelled, to --train, or give --rehearse text of their kind."
)

OPEN_GATES = Gates(min_f1=0, max_taken=100)
