"""Choosing between entities that claim the same characters."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from gencner.entities import DEFAULT_THRESHOLD, Entity


def resolved(
    entities: Sequence[Entity], refines: Mapping[str, Collection[str]], threshold: float, *, nested: bool
) -> list[Entity]:
    """Those that reach `threshold`, in reading order. With `nested`, those that overlap are all kept."""
    if not nested:
        return in_reading_order(flatten(e for e in drop_refined(entities, refines) if e.score >= threshold))
    by_score = sorted((e for e in entities if e.score >= threshold), key=lambda entity: entity.score)
    return in_reading_order({(e.start, e.end, e.label): e for e in by_score}.values())


def drop_refined(entities: Sequence[Entity], refines: Mapping[str, Collection[str]]) -> list[Entity]:
    """Where `band` refines `organization` and both claim a span, the band stays."""
    outdone = {
        (entity.start, entity.end, general)
        for entity in entities
        if entity.score >= DEFAULT_THRESHOLD
        for general in refines.get(entity.label, ())
    }
    return [entity for entity in entities if (entity.start, entity.end, entity.label) not in outdone]


def flatten(entities: Iterable[Entity]) -> list[Entity]:
    """Take entities by falling score, skipping each that overlaps one already taken."""
    kept: list[Entity] = []
    taken: set[int] = set()
    for entity in sorted(entities, key=lambda e: (-e.score, e.start, -e.end, e.label)):
        characters = range(entity.start, entity.end)
        if taken.isdisjoint(characters):
            taken.update(characters)
            kept.append(entity)
    return kept


def in_reading_order(entities: Iterable[Entity]) -> list[Entity]:
    return sorted(entities, key=lambda entity: (entity.start, -entity.end, entity.label))
