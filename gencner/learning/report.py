"""What `learn` found out about the task that it learned."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from gencner.corpus.problems import excerpt
from gencner.entities import Mode
from gencner.learning.overlap import Taken
from gencner.store.manifest import Task


class Change(NamedTuple):
    before: float
    after: float


@dataclass(frozen=True, slots=True)
class Report:
    """The figures are on held-out text, from 0 to 100. A task without labelled text has none.

    `taken` is by earlier label, and `checked` by earlier task. `terms` has each label's number of terms,
    with the first few.
    """

    task: str
    labels: tuple[str, ...]
    version: int
    f1: dict[Mode, float]
    interval: tuple[float, float] | None
    filter_recall: float | None
    asked_share: float
    dev_mentions: int
    refines: dict[str, tuple[str, ...]]
    taken: dict[str, Taken] = field(default_factory=dict)
    checked: dict[str, Change] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()
    terms: dict[str, tuple[int, tuple[str, ...]]] = field(default_factory=dict)

    @classmethod
    def of(cls, task: Task, taken: dict[str, Taken], checked: dict[str, Change]) -> "Report":
        figures = task.measured.model_dump(exclude={"train_sentences"})
        return cls(
            task.name,
            task.labels,
            asked_share=task.calibration.band.share,
            refines=task.refines,
            taken=taken,
            checked=checked,
            **figures,
        )

    def __str__(self) -> str:
        return "\n".join(self._lines())

    def _lines(self) -> Iterator[str]:
        name = f"Task {self.task} ({', '.join(self.labels)})"
        if self.f1:
            interval = " (95% interval {:.0f} to {:.0f})".format(*self.interval) if self.interval else ""
            yield f"{name}, on {self.dev_mentions} held-out mentions:"
            others = asked = ""
            if "generate" in self.f1:
                others = f", cascade {self.f1['cascade']:.1f}, generate {self.f1['generate']:.1f}"
                asked = f"; cascade asks the generator about {self.asked_share:.0%} of pairs"
            yield f"  F1: fast {self.f1['fast']:.1f}{interval}{others}"
            yield f"  filter recall {self.filter_recall:.1f}{asked}"
        else:
            yield f"{name} has no measured F1 on your text. `gencner score` gives one, from a labelled file."
        for label, (count, first) in self.terms.items():
            yield f"  {label}: {count:,} term{'s' * (count != 1)}, such as {', '.join(map(excerpt, first))}"
        for specific, general in self.refines.items():
            yield f"  {specific} wins over {', '.join(general)} on the same span"
        if self.taken:
            yield "What it takes from the earlier labels, on general text:"
        for label, (entities, refined, unrefined, examples) in self.taken.items():
            how = f", {refined} of them as a special case" if refined else ""
            yield f"  {label}: {refined + unrefined} of {entities}{how}" + f" ({', '.join(examples)})" * bool(
                examples
            )
        if self.checked:
            yield "The F1 on the check file, in cascade mode:"
        for task, change in self.checked.items():
            yield f"  {task}: {change.before:.1f} before, {change.after:.1f} after"
