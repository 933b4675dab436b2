"""A name that is sure in one place of a document is evidence for its other occurrences there."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np

from gencner.entities import DEFAULT_THRESHOLD, Entity

SURE_SCORE = 0.8
LIFTED_SCORE = 0.1  # a repeat that scores this much comes to the default threshold


def with_repeats_lifted(entities: Sequence[Entity], labels: Collection[str]) -> list[Entity]:
    """Only a capitalised name counts: an ordinary word often means something else the next time."""
    sure: dict[tuple[str, str], list[Entity]] = {}
    for entity in entities:
        if entity.score >= SURE_SCORE and entity.label in labels and _is_name(entity):
            for form in _forms(entity.text):
                sure.setdefault((entity.label, form), []).append(entity)
    inside = {
        (name.label, position)
        for names in sure.values()
        for name in names
        for position in range(name.start, name.end)
    }

    def lifted(entity: Entity) -> Entity:
        is_repeat = (entity.label, " ".join(entity.text.split()).casefold()) in sure
        if not is_repeat or not _is_name(entity) or (entity.label, entity.start) in inside:
            return entity
        # It stays under the sure ones, so that it never displaces a longer name that holds it.
        score = np.interp(
            entity.score, [0, LIFTED_SCORE, SURE_SCORE, 1], [0, DEFAULT_THRESHOLD, SURE_SCORE, 1]
        )
        return replace(entity, score=float(score))

    return list(map(lifted, entities)) if sure else list(entities)


def _is_name(entity: Entity) -> bool:
    return entity.text != entity.text.lower()


def _forms(name: str) -> Iterator[str]:
    """The name, and its short forms: Rowan Teal is also Rowan and Teal."""
    words = name.split()
    yield " ".join(words).casefold()
    yield from (word.casefold() for word in (words[0], words[-1]) if len(word) > 2 and word[0].isupper())
