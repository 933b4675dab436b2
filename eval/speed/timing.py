"""Timing several systems side by side, with the F1 of each."""

import statistics
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from gencner.corpus.documents import Document, Mention
from gencner.corpus.metrics import mentions_of, score
from gencner.extraction.options import Options
from gencner.extraction.pipeline import Pipeline

WARM_UP_SENTENCES = 8

Tagger = Callable[[Sequence[str]], list[list[Mention]]]


@dataclass(frozen=True, slots=True)
class Timing:
    """`seconds` is for one sentence, as the median of the repeats."""

    seconds: float
    f1: float

    @property
    def rate(self) -> float:
        return 1 / self.seconds

    def cells(self) -> list[str]:
        return [f"{self.rate:.1f}", f"{self.f1:.2f}"]


def tagger_of(pipeline: Pipeline, options: Options) -> Tagger:
    return lambda texts: [mentions_of(result) for result in pipeline.run(texts, options)]


def one_at_a_time(tagger: Tagger) -> Tagger:
    return lambda texts: [tagger([text])[0] for text in texts]


def race(
    taggers: Mapping[str, Tagger], documents: Sequence[Document], labels: Iterable[str], repeats: int
) -> dict[str, Timing]:
    """The systems take turns within each repeat, so that a machine's slow spell falls on all of them."""
    texts, gold, scored = [d.text for d in documents], [d.mentions for d in documents], list(labels)
    seconds: dict[str, list[float]] = {name: [] for name in taggers}
    f1 = {}
    for tagger in taggers.values():
        tagger(texts[:WARM_UP_SENTENCES])
    for _ in range(repeats):
        for name, tagger in taggers.items():
            started = time.perf_counter()
            predicted = tagger(texts)
            seconds[name].append((time.perf_counter() - started) / len(texts))
            f1[name] = score(gold, predicted, scored).micro.f1
    return {name: Timing(statistics.median(seconds[name]), f1[name]) for name in taggers}
