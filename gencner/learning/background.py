"""Background text: general sentences, on which a new label learns where it does not belong."""

import random
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import TypeVar

from gencner.errors import InputError
from gencner.learning.task_data import TaskData
from gencner.text.passages import split_passages
from gencner.text.words import Gap

MAX_OWN_PASSAGES = 20_000
MAX_MEASURED_PASSAGES = 1_000
HELD_OUT_EVERY = 4

_TEXTS = Path(__file__).parent / "texts"

Item = TypeVar("Item")
Words = tuple[str, ...]


def users_passages(texts: Iterable[str]) -> list[Words]:
    if isinstance(texts, str | Path):
        raise InputError("`rehearse` takes a list of texts. Read the file, and pass its text in a list.")
    passages = (window.marked_forms for text in texts for window in split_passages(text))
    if not (kept := list(islice(passages, MAX_OWN_PASSAGES))):
        raise InputError("There is no text to rehearse on. Name another file, or leave out --rehearse.")
    if sum(word.strip() == "O" for words in kept for word in words) > sum(map(len, kept)) / 10:
        raise InputError("The text to rehearse on seems to be CoNLL columns. Give it without the tags.")
    return kept


def to_learn_from(data: TaskData, most: int) -> list[Words]:
    if data.same_domain:
        return []
    shipped = [window.marked_forms for text in _part(_shipped(), False) for window in split_passages(text)]
    generator = random.Random(data.seed)
    own = _part(data.background, False)
    own = generator.sample(own, min(len(own), max(most // 2, most - len(shipped))))
    return own + generator.sample(shipped, min(len(shipped), most - len(own)))


def to_measure_on(own: Sequence[Words] = ()) -> list[str]:
    """Texts that no task has learned from."""
    rebuilt = [" ".join(Gap.parted(word)[1] for word in words) for words in _part(own, True)]
    return _part(_shipped(), True) + rebuilt[:MAX_MEASURED_PASSAGES]


def _shipped() -> list[str]:
    return [line for path in sorted(_TEXTS.glob("*.txt")) for line in path.read_text("utf-8").splitlines()]


def _part(items: Sequence[Item], held_out: bool) -> list[Item]:
    return [item for at, item in enumerate(items, start=1) if (at % HELD_OUT_EVERY == 0) == held_out]
