"""From texts to entities. `Pipeline.run` is the whole way, and the server takes the same steps one by one."""

import logging
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial

from gencner.entities import DEFAULT_THRESHOLD, Entity, Mode, Result
from gencner.errors import InputError
from gencner.extraction.cascade import PairScores, band_within
from gencner.extraction.excerpts import Excerpt
from gencner.extraction.models import LoadedModels
from gencner.extraction.options import BY_NAME, Options, Selection
from gencner.extraction.overlaps import resolved
from gencner.extraction.repeats import LIFTED_SCORE, with_repeats_lifted
from gencner.generator.answers import Check, Question
from gencner.store.manifest import Calibration, Folder
from gencner.text.passages import split_passages
from gencner.text.windows import Span, Window, split_windows, within

BATCH_WINDOWS = 512

logger = logging.getLogger(__name__)


class Pipeline:
    """One version of a store at work. Threads may share `run` and `gather`, where they take turns."""

    def __init__(self, models: LoadedModels) -> None:
        self.models = models
        self.manifest = models.store.manifest
        self.select = lru_cache(maxsize=64)(partial(Selection.of, self.manifest))
        self._turn = threading.Lock()
        self._tasks = {label: task for task in self.manifest.tasks for label in task.labels}
        filters = [task.filter for task in self.manifest.tasks if task.filter]
        reads_passages = {label: own.expert is not None for own in filters for label in own.labels}
        # A cached method would make a cycle, and the models would hold their folders after the last use.
        self._labels_for = lru_cache(maxsize=128)(partial(_selected_labels, self.select, reads_passages))

    def run(self, texts: Iterable[str], options: Options) -> Iterator[Result]:
        """Results in order. It reads ahead by about BATCH_WINDOWS windows."""
        for batch in self._split_in_batches(texts, options):
            windows = [(window, options) for _, windows in batch for window in windows]
            gathered = (
                pairs
                for at in range(0, len(windows), 2 * BATCH_WINDOWS)
                for pairs in self.gather(windows[at : at + 2 * BATCH_WINDOWS])
            )
            for text, own in batch:
                yield self.conclude(text, [pair for _ in own for pair in next(gathered)], options)

    def split(self, text: str, options: Options) -> list[Window]:
        """Passages, and sentences too if a task of format 1 or 2 is selected."""
        sentences = split_windows(text) if self._labels_for(options, is_passage=False) else []
        return sentences + (split_passages(text) if self._labels_for(options, is_passage=True) else [])

    def gather(self, windows: Sequence[tuple[Window, Options]]) -> list[list[PairScores]]:
        """Run the models. For each window, their scores for each label that its options select."""
        with self._turn:
            gathered = self.screen(windows)
            self.ask([pair for pairs in gathered for pair in pairs])
        return gathered

    def screen(self, windows: Sequence[tuple[Window, Options]]) -> list[list[PairScores]]:
        """The first half of `gather`: the filter has run, and the excerpts to ask about are chosen."""
        gathered, to_filter = [], defaultdict(list)
        for window, options in windows:
            pairs = [PairScores(window, label) for label in self._labels_for(options, window.is_passage)]
            gathered.append(pairs)
            if pairs:
                to_filter[options.find].append(pairs)  # names compete, so only with their caller's
        for by_window in to_filter.values():
            self._apply_filter(by_window)
        for pairs, (_, options) in zip(gathered, windows, strict=True):
            for pair in pairs if options.mode != "fast" else ():
                pair.excerpts = self._excerpts(pair, options)
        return gathered

    def ask(self, pairs: Sequence[PairScores]) -> None:
        """The second half of `gather`."""
        if checks := [(pair, e) for pair in pairs for e in sorted({*pair.excerpts}) if e.rivals]:
            checked = self.models.generator.check([self._check(pair, excerpt) for pair, excerpt in checks])
            for (pair, excerpt), probabilities in zip(checks, checked, strict=True):
                pair.checks[excerpt] = probabilities
        if asks := [(p, at) for p in pairs for at in sorted({e.shown for e in p.excerpts if not e.rivals})]:
            answers = self.models.generator([self._question(pair, shown) for pair, shown in asks])
            for (pair, shown), answer in zip(asks, answers, strict=True):
                pair.answers[shown] = answer

    def conclude(self, text: str, evidence: Sequence[PairScores], options: Options) -> Result:
        """A text's result, from the scores on all of its windows and from the rules."""
        selection = self.select(options)
        candidates = (entity for pair in evidence for entity in self._candidates(text, pair, options))
        # Most candidates are far too weak ever to count, and a long text has millions.
        weakest = min(options.threshold, DEFAULT_THRESHOLD) * LIFTED_SCORE
        entities = [entity for entity in candidates if entity.score >= weakest]
        entities = with_repeats_lifted(entities, self._labels_for(options, is_passage=True))
        if selection.named:
            entities = [replace(e, label=selection.named.get(e.label, e.label)) for e in entities]
        for find in self.models.rules:
            if any(label in selection.own for label in find.labels):
                entities += [entity for entity in find(text) if entity.label in selection.own]
        older = self._labels_for(options, is_passage=False)
        kept = resolved(
            entities, selection.refines, options.threshold, nested=options.nested, of_format_2=older
        )
        answers = [
            (pair.window.offsets(at), answer) for pair in evidence for at, answer in pair.answers.items()
        ]
        warnings = [
            f"characters {a} to {b}: {note}" for (a, b), answer in answers for note in answer.warnings
        ]
        complete = all(answer.readable and not answer.cut_short for _, answer in answers)
        return Result(text, kept, warnings, complete)

    def warm(self, options: Options) -> None:
        """Load and check what the options need. `cascade` leaves the generator until it is first unsure."""
        self.models.hold_unread()
        _ = self.models.filter, self.models.rules
        if not options.may_ask:
            return
        without = [task.name for task in self.manifest.tasks if task.filter and not task.adapter]
        if options.mode == "generate" and without:
            logger.warning("The filter answers for the tasks that have no LoRA: %s.", ", ".join(without))
        adapters = [self.models.store.verified(folder) for folder in self.manifest.adapters]
        if adapters and (options.mode == "generate" or self.models.engine_is_named):
            _ = self.models.generator

    def _mode_of(self, pair: PairScores, options: Options) -> Mode:
        """Without a LoRA there is only the filter."""
        return options.mode if self._adapter(pair) else "fast"

    def _adapter(self, pair: PairScores) -> Folder | None:
        return self._tasks[pair.label].adapter if pair.label in self._tasks else self.manifest.general

    def _calibration(self, pair: PairScores) -> Calibration:
        return self._tasks[pair.label].calibration if pair.label in self._tasks else BY_NAME

    def _apply_filter(self, by_window: Sequence[Sequence[PairScores]]) -> None:
        labels = {pair.label for pairs in by_window for pair in pairs}
        scored = self.models.filter([pairs[0].window for pairs in by_window], labels)
        for pairs, by_label in zip(by_window, scored, strict=True):
            for pair in pairs:
                pair.filtered = by_label.get(pair.label, pair.filtered)

    def _excerpts(self, pair: PairScores, options: Options) -> list[Excerpt]:
        match self._mode_of(pair, options):
            case "fast":
                return []
            case "generate":
                return pair.sentences
            case "cascade":
                return pair.unsure(band_within(self._calibration(pair), options.budget))

    def _question(self, pair: PairScores, shown: Span) -> Question:
        folder, task = self._adapter(pair), self._tasks.get(pair.label)
        assert folder, "only a pair with an adapter has excerpts"
        name = task.wordings.get(pair.label, pair.label) if task else pair.label
        words, hints = pair.window.forms[slice(*shown)], within(shown, pair.filtered)
        adapter, own = self.models.adapters[folder.path], self._calibration(pair)
        return Question(adapter, words, name, hints, own.most_mentions, own.lead_in, own.runner_up)

    def _check(self, pair: PairScores, excerpt: Excerpt) -> Check:
        start = excerpt.shown[0]
        spans = tuple((first - start, end - start) for first, end in excerpt.rivals)
        question, task = self._question(pair, excerpt.shown), self._tasks[pair.label]
        others = (task.wordings.get(label, label) for label in task.labels if label != pair.label)
        starts_another = any(name.startswith(question.label) for name in others)
        return Check(question.adapter, question.words, question.label, spans, starts_another)

    def _candidates(self, text: str, pair: PairScores, options: Options) -> list[Entity]:
        if not (pair.filtered or pair.answers):
            return []
        calibration = self._calibration(pair)
        match self._mode_of(pair, options):
            case "fast":
                return pair.by_filter(text, calibration.fast_threshold)
            case "generate":
                return pair.by_generator(text, calibration.generate_threshold)
            case "cascade":
                return pair.by_cascade(text, band_within(calibration, options.budget))

    def _split_in_batches(
        self, texts: Iterable[str], options: Options
    ) -> Iterator[list[tuple[str, list[Window]]]]:
        batch, size = [], 0
        for text in texts:
            if not isinstance(text, str):
                raise InputError(f"Expected a text as str, and got {type(text).__name__}.")
            windows = self.split(text, options)
            batch.append((text, windows))
            size += max(1, len(windows))
            if size >= BATCH_WINDOWS:
                yield batch
                batch, size = [], 0
        if batch:
            yield batch


def _selected_labels(
    select: Callable[[Options], Selection],
    reads_passages: Mapping[str, bool],
    options: Options,
    is_passage: bool,
) -> list[str]:
    selection = select(options)
    own = [label for label in selection.own if reads_passages.get(label) == is_passage]
    return [*own, *selection.named] if is_passage else own
