"""Where a new task meets the earlier ones: which labels refine which, and what it takes from them."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from gencner.corpus.documents import Mention
from gencner.entities import Entity, Result
from gencner.extraction.overlaps import resolved

REFINING_SHARE = 0.5
FEWEST_GUESSES = 3  # a model's guesses that it takes to show a refinement
EXAMPLES = 3

Claims = Iterable[Sequence[Mention | Entity]]
"""For each text, the spans that are given a label there."""


class Taken(NamedTuple):
    """Of an earlier label's `entities` on background text, how many the new task took, and which."""

    entities: int
    refined: int
    unrefined: int
    examples: tuple[str, ...]


def special_cases(specific: Claims, general: Claims, fewest: int = 1) -> set[tuple[str, str]]:
    """Pairs of labels where the second claims most spans of the first, as `organization` does of `band`."""
    totals, shared = Counter[str](), Counter[tuple[str, str]]()
    for own, others in zip(specific, general, strict=True):
        labels = defaultdict(list)
        for other in others:
            labels[other.start, other.end].append(other.label)
        totals.update(claim.label for claim in own)
        shared.update((claim.label, label) for claim in own for label in labels[claim.start, claim.end])
    return {pair for pair, count in shared.items() if count >= max(fewest, REFINING_SHARE * totals[pair[0]])}


def taken(
    results: Sequence[Result], new_labels: Collection[str], refines: Mapping[str, Collection[str]]
) -> dict[str, Taken]:
    """By earlier label. `results` hold the overlapping entities of all labels."""
    totals, refined, unrefined = Counter[str](), Counter[str](), Counter[str]()
    examples: dict[str, list[tuple[bool, str]]] = defaultdict(list)
    for result in results:
        earlier = [entity for entity in result.entities if entity.label not in new_labels]
        before, after = (resolved(e, refines) for e in (earlier, result.entities))
        totals.update(entity.label for entity in before)
        for lost in (entity for entity in before if entity not in after):
            rivals = (e for e in after if e.label in new_labels and e.start < lost.end and lost.start < e.end)
            if taker := next(rivals, None):
                is_refined = lost.label in refines.get(taker.label, ())
                (refined if is_refined else unrefined)[lost.label] += 1
                examples[lost.label].append((is_refined, f"{taker.text!r} as {taker.label}"))
    return {
        label: Taken(
            total, refined[label], unrefined[label], tuple(e for _, e in sorted(examples[label])[:EXAMPLES])
        )
        for label, total in totals.items()
    }
