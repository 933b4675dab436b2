"""Choosing between entities that claim the same characters."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

from gencner.entities import DEFAULT_THRESHOLD, Entity


def resolved(
    entities: Sequence[Entity],
    refines: Mapping[str, Collection[str]],
    threshold: float = DEFAULT_THRESHOLD,
    *,
    nested: bool = False,
    of_format_2: Collection[str] = (),
) -> list[Entity]:
    """Those that reach `threshold`, in reading order. With `nested`, those that overlap are all kept.

    Where `band` refines `organization` and both claim a span, the band takes the organization's place. It
    then meets other rivals with the higher of the two scores, unless its label is one `of_format_2`.
    """
    if nested:
        by_score = sorted((e for e in entities if e.score >= threshold), key=lambda entity: entity.score)
        return in_reading_order({(e.start, e.end, e.label): e for e in by_score}.values())
    ranks = {entity: entity.score for entity in entities if entity.score >= min(threshold, DEFAULT_THRESHOLD)}
    by_models = {(e.start, e.end, e.label): e for e in ranks if e.source in ("filter", "generator")}
    outdone = set()
    for entity in (entity for entity in ranks if entity.score >= DEFAULT_THRESHOLD):
        for label in refines.get(entity.label, ()):
            if general := by_models.get((entity.start, entity.end, label)):
                outdone.add(general)
                if entity.label not in of_format_2:
                    ranks[entity] = max(ranks[entity], general.score)
    kept = flatten((entity for entity in ranks if entity not in outdone), ranks.__getitem__)
    return in_reading_order(entity for entity in kept if entity.score >= threshold)


def flatten(entities: Iterable[Entity], rank: Callable[[Entity], float] = lambda e: e.score) -> list[Entity]:
    """Take entities by falling rank, skipping each that overlaps one already taken."""
    kept: list[Entity] = []
    taken: set[int] = set()
    for entity in sorted(entities, key=lambda e: (-rank(e), -e.score, e.start, -e.end, e.label)):
        characters = range(entity.start, entity.end)
        if taken.isdisjoint(characters):
            taken.update(characters)
            kept.append(entity)
    return kept


def in_reading_order(entities: Iterable[Entity]) -> list[Entity]:
    return sorted(entities, key=lambda entity: (entity.start, -entity.end, entity.label))
