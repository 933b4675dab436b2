"""Making the most of a file with few mentions."""

import random
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from gencner.corpus.examples import Example
from gencner.spanfilter.experts import Expert
from gencner.spanfilter.swapping import MentionSwapper, Renamer

NAME_MENTIONS = 8  # a label's name is worth about as much as this many labelled mentions
PRIOR_MENTIONS = 10  # of each label, as if the file had them besides its own
MOST_REPEATS = 10
SWAPPED_SHARE = 0.6  # of the repeated passages
RENAMED_SHARE = 0.35  # of the names in them

Item = TypeVar("Item")


def held_to_names(learned: Expert, by_name: Expert, mentions: int) -> Expert:
    """Part of the way back to the start, or a few mentions are learned by heart and the names forgotten."""
    back = NAME_MENTIONS / (NAME_MENTIONS + mentions)

    def between(name: str) -> np.ndarray:
        return np.asarray((1 - back) * getattr(learned, name) + back * getattr(by_name, name))

    parts, lengths, head, gate = map(between, ("parts", "lengths", "head", "gate"))
    return replace(learned, parts=parts, lengths=lengths, head=head, gate=gate)


def with_even_odds(learned: Expert, labels: Sequence[str], counts: Counter[str]) -> Expert:
    """A label that a small file has once is seldom as rare as that, so its bias is raised."""
    seen = np.array([counts[label] for label in labels]).clip(min=1)
    raised = np.log1p(PRIOR_MENTIONS / seen)
    head = learned.head.copy()
    head[:, -1] += raised - np.average(raised, weights=seen)
    return replace(learned, head=head)


def with_mentions_repeated(items: Sequence[Item], has_mention: Callable[[Item], object]) -> list[Item]:
    """Until about half of the passages hold one. From scratch, a rare label is otherwise never found."""
    labelled = [item for item in items if has_mention(item)]
    repeats = round((len(items) - len(labelled)) / max(1, len(labelled)))
    return [*items, *labelled * (min(repeats, MOST_REPEATS) - 1)]


def with_varied_repeats(examples: Sequence[Example], seed: int) -> list[Example]:
    """As `with_mentions_repeated`, with other names in the repeats: a trunk would learn the few by heart."""
    generator, swap, rename = random.Random(seed), MentionSwapper(examples), Renamer(examples)
    repeats = with_mentions_repeated(examples, lambda example: example.spans)[len(examples) :]
    swapped = (swap(each, generator) if generator.random() < SWAPPED_SHARE else each for each in repeats)
    return [*examples, *(rename(each, RENAMED_SHARE, generator) for each in swapped)]
