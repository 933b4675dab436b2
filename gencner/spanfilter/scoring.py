"""Running a trunk once, and on its output the slow experts of every task that reads it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from threadpoolctl import ThreadpoolController

from gencner.spanfilter.spans import Encoded, Scored
from gencner.text.windows import Span

CHUNK_WORDS = 2048

SpanScores = dict[Span, float]

_THREAD_POOLS = ThreadpoolController()


class Scorer(NamedTuple):
    labels: Sequence[str]
    expert: Callable[[Encoded], Scored]


def score_passages(
    read: Iterable[tuple[int, Encoded]], scorers: Sequence[Scorer]
) -> Iterator[tuple[int, dict[str, SpanScores]]]:
    """Each passage's position, and its spans by label. A label with no span is left out."""
    for chunk in _chunks(read):
        joined = Encoded.joined([encoded for _, encoded in chunk])
        starts = np.cumsum([0, *(len(encoded.links) for _, encoded in chunk)])
        found: list[dict[str, SpanScores]] = [{} for _ in chunk]
        # NumPy's threads spin after each product, on the cores that the trunk is using.
        with _THREAD_POOLS.limit(limits=1, user_api="blas"):
            scored = [(labels, expert(joined)) for labels, expert in scorers]
        for labels, (numbers, (firsts, lasts), scores) in scored:
            owners = np.searchsorted(starts, firsts, side="right") - 1
            columns = owners, numbers, firsts - starts[owners], lasts + 1 - starts[owners], scores
            for owner, number, first, end, score in zip(
                *(column.tolist() for column in columns), strict=True
            ):
                found[owner].setdefault(labels[number], {})[first, end] = score
        yield from zip((at for at, _ in chunk), found, strict=True)


def _chunks(read: Iterable[tuple[int, Encoded]]) -> Iterator[list[tuple[int, Encoded]]]:
    chunk, words = [], 0
    for at, encoded in read:
        chunk.append((at, encoded))
        words += len(encoded.links)
        if words >= CHUNK_WORDS:
            yield chunk
            chunk, words = [], 0
    if chunk:
        yield chunk
