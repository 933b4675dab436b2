"""A task's filter: a slow expert on a frozen trunk, or a trunk of its own where that is clearly better."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gencner.corpus.examples import Example, LabelledSpan, examples_of
from gencner.extraction.cascade import PairScores
from gencner.learning import background, fitting
from gencner.learning.folds import NEARLY_ALL, Fold
from gencner.learning.task_data import TaskData
from gencner.learning.work_dir import WorkDir
from gencner.spanfilter.experts import Expert
from gencner.spanfilter.loading import load_trunk, weights_of
from gencner.spanfilter.names import ExpertsByName
from gencner.spanfilter.scoring import Scorer, score_passages
from gencner.spanfilter.spans import Encoded, ReadPassages
from gencner.spanfilter.training import FilterSettings, Passage, fit_expert, tune_trunk, untrained_expert
from gencner.spanfilter.trunk import Trunk
from gencner.store.manifest import TRUNK_WEIGHTS, Filter, TrunkRef
from gencner.store.pretrained import locate
from gencner.store.store import Store
from gencner.text.passages import split_passages
from gencner.training import Run

LEAST_TRUNK_GAIN = 1.0  # in F1: a trunk of its own costs a second pass over every text
SPARED_SCORE = 0.5


class TrainedFilter(NamedTuple):
    """`held_out` has the scores of each fold's documents, by a model that had not seen them."""

    filter: Filter
    held_out: list[fitting.DevSet]


class FilterTraining:
    """`store` holds the `trunk`. It runs once over the text, and every expert is fitted on that output."""

    def __init__(
        self, store: Store, trunk: TrunkRef, data: TaskData, settings: FilterSettings, work: WorkDir
    ) -> None:
        self._store, self._trunk, self._data, self._work = store, trunk, data, work
        self._documents = data.documents
        self._windows = [split_passages(document.text) for document in self._documents]
        self._read = load_trunk(store, trunk)
        examples = [list(examples_of(*each)) for each in zip(self._documents, self._windows, strict=True)]
        passages = iter(_encoded(self._read, [example for own in examples for example in own]))
        self._passages = [[next(passages) for _ in own] for own in examples]
        self._hidden = self._passages_of(range(len(self._documents)))[0].encoded.states.shape[1]
        mentions = sum(len(document.mentions) for document in data.train)
        self._settings = settings if trunk.knows_names else settings.from_scratch(mentions, self._hidden)

    def __call__(self, folds: Sequence[Fold]) -> TrainedFilter:
        everything = range(len(self._data.train))
        experts = [
            self._expert(f"the expert of fold {n}", fold.train) for n, fold in enumerate(folds, start=1)
        ]
        held_out = [self._scored(expert, fold.held_out) for expert, fold in zip(experts, folds, strict=True)]
        final = experts[0] if self._data.dev else self._expert("the expert", everything)
        if self._data.quick or fitting.fit_filter(held_out[0]).f1 > 100 - 3 * LEAST_TRUNK_GAIN:
            return self._staged(self._trunk, final, held_out)
        tuned = self._tuned("a trunk of its own, on trial", folds[0].train, experts[0])
        tuned_trunk = Trunk.load(
            locate(self._trunk.encoder, self._store.root), tuned / "trunk" / TRUNK_WEIGHTS
        )
        trial = self._scored(tuned / "expert", folds[0].held_out, tuned_trunk.run)
        gain, noise = fitting.gain_over(held_out[0], trial)
        self._work.progress.note(f"On held-out text, a trunk of its own gains {gain:.1f} ± {noise:.1f} F1.")
        if gain < gain_needed(noise, is_foundation=self._trunk.knows_names):
            return self._staged(self._trunk, final, held_out)
        if len(self._passages_of(folds[0].train)) < NEARLY_ALL * len(self._passages_of(everything)):
            tuned = self._tuned("a trunk of its own", everything, final)
        own = TrunkRef(encoder=self._trunk.encoder, weights=self._work.stage(tuned / "trunk", "trunks/"))
        return self._staged(own, tuned / "expert", [trial])

    def _staged(self, trunk: TrunkRef, expert: Path, held_out: list[fitting.DevSet]) -> TrainedFilter:
        folder = self._work.stage(expert, f"experts/{self._data.task}-")
        return TrainedFilter(Filter(labels=self._data.labels, trunk=trunk, expert=folder), held_out)

    def _expert(self, what: str, positions: Sequence[int]) -> Path:
        def make(folder: Path, run: Run) -> None:
            own = self._passages_of(positions)
            fit_expert(self._start, self._data.labels, own, self._background, self._settings, run).save(
                folder
            )

        return self._work.made(what, self._shapers, make)

    def _tuned(self, what: str, positions: Sequence[int], start: Path) -> Path:
        def make(folder: Path, run: Run) -> None:
            trunk = Trunk.load(
                locate(self._trunk.encoder, self._store.root), weights_of(self._store, self._trunk)
            )
            own, general = (
                [p.example for p in each] for each in (self._passages_of(positions), self._background)
            )
            expert = tune_trunk(
                trunk, Expert.load(start), self._data.labels, own, general, self._settings, run
            )
            trunk.save(folder / "trunk" / TRUNK_WEIGHTS)
            expert.save(folder / "expert")

        return self._work.made(what, self._shapers, make)

    def _scored(
        self, expert: Path, positions: Sequence[int], read: ReadPassages | None = None
    ) -> fitting.DevSet:
        passages, labels = self._passages_of(positions), self._data.labels
        outputs = (
            read([p.example.words for p in passages]) if read else enumerate(p.encoded for p in passages)
        )
        scored = dict(score_passages(outputs, [Scorer(labels, Expert.load(expert))]))
        in_order = (scored[at] for at in range(len(passages)))
        evidence = [
            [
                PairScores(window, label, by_label.get(label, {}))
                for window, by_label in zip(self._windows[at], in_order, strict=False)
                for label in labels
            ]
            for at in positions
        ]
        return fitting.DevSet([self._documents[at] for at in positions], evidence)

    def _passages_of(self, positions: Iterable[int]) -> list[Passage]:
        return [passage for at in positions for passage in self._passages[at]]

    @property
    def _shapers(self) -> object:
        return self._trunk.key, self._settings, self._data.same_domain, self._data.background

    @cached_property
    def _start(self) -> Expert:
        if self._trunk.knows_names:
            return ExpertsByName(self._store, self._trunk)(self._data.labels)
        return untrained_expert(self._hidden, len(self._data.labels), self._data.seed)

    @cached_property
    def _background(self) -> list[Passage]:
        """General text holds true mentions of a general type, so proper names that it claims are spared.

        Other spans are not: by name alone, a recipe's `quantity` claims every number.
        """
        steps = self._settings.schedule.steps(sum(map(len, self._passages)))
        texts = background.to_learn_from(self._data, steps * self._settings.background_passages)
        passages = _encoded(self._read, [Example(words, ()) for words in texts])
        claims = score_passages(
            enumerate(p.encoded for p in passages),
            [Scorer(self._data.labels, replace(self._start, commonness=None))],
        )
        for at, by_label in claims if self._trunk.knows_names else ():
            spans = [
                LabelledSpan(*span, label)
                for label, scores in by_label.items()
                for span, score in scores.items()
                if score >= SPARED_SCORE and any(map(str.isupper, "".join(texts[at][slice(*span)])))
            ]
            passages[at] = Passage(Example(texts[at], tuple(spans)), passages[at].encoded)
        return passages


def gain_needed(noise: float, *, is_foundation: bool) -> float:
    """For a trunk of its own. A plain encoder nearly always gains much, which a few mentions may not show."""
    return max(LEAST_TRUNK_GAIN, noise) if is_foundation else -noise


def _encoded(read: ReadPassages, examples: Sequence[Example]) -> list[Passage]:
    """In half precision, since a large file's states would otherwise fill the memory."""
    outputs = {
        at: Encoded(states.astype(np.float16), links)
        for at, (states, links) in read([example.words for example in examples])
    }
    return [Passage(example, outputs[at]) for at, example in enumerate(examples)]
