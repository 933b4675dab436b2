"""Splitting a task's documents for cross-validation."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from gencner.corpus.examples import TOO_FEW_TO_HOLD_OUT, shuffled_groups
from gencner.errors import InputError
from gencner.learning.task_data import TaskData

FOLDS = 4
FOLD_MENTIONS = 750  # a large file is cut into more folds, of about this size
ENOUGH_MENTIONS = 1400  # and only as many of them are held out as it takes to reach this
NEARLY_ALL = 0.85  # of the text: a slow model that has learned this share does not go on to the rest


class Fold(NamedTuple):
    """Positions in a task's documents."""

    train: Sequence[int]
    held_out: Sequence[int]


def folds_of(data: TaskData) -> list[Fold]:
    """The first is also held out from the models that are too slow to train once for each fold."""
    if data.dev:
        return [Fold(range(len(data.train)), range(len(data.train), len(data.documents)))]
    documents = data.train
    groups = shuffled_groups(documents, data.seed)

    def labels_in(positions: Iterable[int]) -> Counter[str]:
        return Counter(mention.label for at in positions for mention in documents[at].mentions)

    def mentions(positions: Iterable[int]) -> int:
        return labels_in(positions).total()

    totals = labels_in(range(len(documents)))
    # A group with most of the mentions, or with all of a label's, is always learned from.
    spare = [group for group in groups if 2 * mentions(group) <= totals.total()]
    if any(mentions(group) and not _is_sole_holder(labels_in(group), totals) for group in spare):
        spare = [group for group in spare if not _is_sole_holder(labels_in(group), totals)]
    labelled = sum(mentions(group) > 0 for group in spare)
    if not labelled:
        raise InputError(TOO_FEW_TO_HOLD_OUT)
    count = min(labelled, max(FOLDS, totals.total() // FOLD_MENTIONS))
    spare.sort(key=lambda group: not mentions(group))
    parts = [{at for group in spare[number::count] for at in group} for number in range(count)]
    parts.sort(key=lambda part: len(totals) - len(totals - labels_in(part)))  # by the labels lost to training
    folds: list[Fold] = []
    while parts and sum(mentions(fold.held_out) for fold in folds) < ENOUGH_MENTIONS:
        part = parts.pop(0)
        folds.append(Fold([at for at in range(len(documents)) if at not in part], sorted(part)))
    return folds


def _is_sole_holder(own: Counter[str], totals: Counter[str]) -> bool:
    return any(count == totals[label] for label, count in own.items())
