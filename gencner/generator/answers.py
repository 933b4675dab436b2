"""A question about one (sentence, label) pair, the generator's answer, and where its mentions stand."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from gencner.generator.engines.interface import Adapter
from gencner.text.windows import Span, overlap

LIKELY_SCORE = 0.3  # of the filter, for a span that is taken to be a mention


@dataclass(frozen=True, slots=True)
class Question:
    """`hints` are the filter's scores. They draft the answer, and tell a string's occurrences apart.

    The fields after them are the task's own, from its `Calibration`.
    """

    adapter: Adapter
    words: tuple[str, ...]
    label: str
    hints: Mapping[Span, float] = field(default_factory=dict)
    most_mentions: int | None = None
    lead_in: bool = True
    runner_up: bool = True


@dataclass(frozen=True, slots=True)
class Check:
    """How likely is each of `spans` to be a mention of the label?

    The answer's end costs a token to score, and matters only where the label `starts_another`.
    """

    adapter: Adapter
    words: tuple[str, ...]
    label: str
    spans: tuple[Span, ...]
    starts_another: bool = False


class Generated(NamedTuple):
    """A mention is a string: it could be any of its `occurrences`."""

    occurrences: tuple[Span, ...]
    probability: float


@dataclass(slots=True)
class Answer:
    """If the count was not `readable`, having no mentions says nothing about the text.

    It is `cut_short` if a mention ran out of tokens while it still followed the text.
    """

    mentions: list[Generated] = field(default_factory=list)
    runners_up: list[Generated] = field(default_factory=list)
    readable: bool = True
    cut_short: bool = False
    warnings: list[str] = field(default_factory=list)

    def has_room_for(self, mention: Generated) -> bool:
        """Whether the text holds the mention's string as often as this answer names it."""
        return sum(other.occurrences == mention.occurrences for other in self.mentions) <= len(
            mention.occurrences
        )

    def spans(self, hints: Mapping[Span, float]) -> dict[Span, float]:
        """Each mention takes the free occurrence that `hints` scores highest.

        Failing that it takes the earliest, passing over those inside a mention already placed.
        A runner-up is mostly a mention that was named already, or other bounds for one. So it overlaps
        nothing, and names a string a second time only where `hints` finds that likely.
        """
        placed: dict[Span, float] = {}

        def fitness(span: Span) -> tuple[float, bool]:
            return hints.get(span, 0.0), not any(first <= span[0] and span[1] <= end for first, end in placed)

        def place(mention: Generated, free: list[Span]) -> None:
            if free:
                placed[max(free, key=fitness)] = mention.probability
            elif named := [span for span in mention.occurrences if span in placed]:
                weakest = min(named, key=placed.__getitem__)  # two indices named it, and either may be right
                placed[weakest] = min(1.0, placed[weakest] + mention.probability)

        for mention in self.mentions:
            place(mention, [span for span in mention.occurrences if span not in placed])
        for mention in sorted(self.runners_up, key=lambda each: -each.probability):
            least = LIKELY_SCORE if placed.keys() & mention.occurrences else 0.0
            likely = [span for span in mention.occurrences if hints.get(span, 0.0) >= least]
            place(mention, [span for span in likely if not any(overlap(span, other) for other in placed)])
        return placed
