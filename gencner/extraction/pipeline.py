"""From texts to entities: windows, the filter, the generator where it is needed, then overlaps."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from gencner.entities import DEFAULT_THRESHOLD, MODES, Entity, Mode, Result
from gencner.errors import InputError
from gencner.extraction.cascade import PairScores, band_within, shifted
from gencner.extraction.excerpts import Excerpt, within
from gencner.extraction.models import LoadedModels
from gencner.extraction.overlaps import drop_refined, flatten, in_reading_order
from gencner.generator.decoding import Question
from gencner.text.windows import Span, Window, split_windows

BATCH_WINDOWS = 512


@dataclass(frozen=True, slots=True)
class Options:
    """What a caller asks for. `labels` None stands for all of the store's."""

    mode: Mode = "cascade"
    labels: tuple[str, ...] | None = None
    threshold: float = DEFAULT_THRESHOLD
    nested: bool = False
    budget: float | None = None

    def __post_init__(self) -> None:
        if self.mode not in MODES:
            raise InputError(f"Unknown mode {self.mode!r}. Use one of: {', '.join(MODES)}.")
        for name, value in (("threshold", self.threshold), ("budget", self.budget or 0)):
            if not 0 <= value <= 1:
                raise InputError(f"The {name} must be from 0 to 1, and is {value}.")


class Pipeline:
    """One version of a store at work. Threads may share `run` and `gather`, where they take turns."""

    def __init__(self, models: LoadedModels) -> None:
        self.models = models
        self._turn = threading.Lock()
        self.manifest = models.store.manifest
        self._tasks = {label: task for task in self.manifest.tasks for label in task.labels}
        self._refines = self.manifest.refines

    def warm(self, mode: Mode) -> None:
        """Load and check the models that the mode needs."""
        if mode != "generate":
            _ = self.models.filter
        if mode != "fast":
            _ = self.models.generator

    def run(self, texts: Iterable[str], options: Options) -> Iterator[Result]:
        """Results in order. It reads ahead by about BATCH_WINDOWS windows."""
        for batch in _batches(texts):
            windows = [(window, options) for _, windows in batch for window in windows]
            gathered = (
                evidence
                for at in range(0, len(windows), 2 * BATCH_WINDOWS)
                for evidence in self.gather(windows[at : at + 2 * BATCH_WINDOWS])
            )
            for text, own in batch:
                yield self.conclude(text, [pair for _ in own for pair in next(gathered)], options)

    def gather(self, windows: Sequence[tuple[Window, Options]]) -> list[list[PairScores]]:
        """Run the models. For each window, the evidence on each label that its options select."""
        with self._turn:
            gathered = self.screen(windows)
            self.ask([pair for pairs in gathered for pair in pairs])
        return gathered

    def screen(self, windows: Sequence[tuple[Window, Options]]) -> list[list[PairScores]]:
        """The first half of `gather`: the filter has run, and the excerpts to ask about are chosen."""
        gathered = [
            [PairScores(window, label) for label in self.manifest.select(options.labels)]
            for window, options in windows
        ]
        work = [(pairs, options) for pairs, (_, options) in zip(gathered, windows, strict=True)]
        self.apply_filter([pairs for pairs, options in work if options.mode != "generate"])
        for pairs, options in work:
            for pair in pairs:
                pair.excerpts = self._excerpts(pair, options)
        return gathered

    def apply_filter(self, by_window: Sequence[Sequence[PairScores]]) -> None:
        if by_window:
            scored = self.models.filter([pairs[0].window.forms for pairs in by_window])
            for pairs, by_label in zip(by_window, scored, strict=True):
                for pair in pairs:
                    offset = self._tasks[pair.label].offsets.get(pair.label, 0)
                    pair.filtered = shifted(by_label[pair.label], offset)

    def ask(self, pairs: Sequence[PairScores]) -> None:
        asks = [(pair, shown) for pair in pairs for shown in sorted({e.shown for e in pair.excerpts})]
        if asks:
            answers = self.models.generator([self._question(pair, shown) for pair, shown in asks])
            for (pair, shown), answer in zip(asks, answers, strict=True):
                pair.answers[shown] = answer

    def conclude(self, text: str, evidence: Sequence[PairScores], options: Options) -> Result:
        """A text's result, from the evidence on all of its windows."""
        candidates = (entity for pair in evidence for entity in self._candidates(text, pair, options))
        # Most candidates are far too weak to be reported or to refine another, and a long text has millions.
        entities = [e for e in candidates if e.score >= min(options.threshold, DEFAULT_THRESHOLD)]
        if not options.nested:
            entities = drop_refined(entities, self._refines)
        entities = [entity for entity in entities if entity.score >= options.threshold]
        answers = [
            (pair.window.offsets(shown), answer)
            for pair in evidence
            for shown, answer in pair.answers.items()
        ]
        warnings = [
            f"characters {start} to {end}: {warning}"
            for (start, end), answer in answers
            for warning in answer.warnings
        ]
        complete = all(answer.readable and not answer.cut_short for _, answer in answers)
        kept = in_reading_order(entities if options.nested else flatten(entities))
        return Result(text, kept, warnings, complete)

    def _excerpts(self, pair: PairScores, options: Options) -> list[Excerpt]:
        match options.mode:
            case "fast":
                return []
            case "generate":
                return [pair.whole]
            case "cascade":
                return pair.unsure(band_within(self._tasks[pair.label].calibration, options.budget))

    def _question(self, pair: PairScores, shown: Span) -> Question:
        adapter = self.models.adapters[self._tasks[pair.label].name]
        return Question(adapter, pair.window.forms[slice(*shown)], pair.label, within(shown, pair.filtered))

    def _candidates(self, text: str, pair: PairScores, options: Options) -> list[Entity]:
        calibration = self._tasks[pair.label].calibration
        match options.mode:
            case "fast":
                return pair.by_filter(text, calibration.fast_threshold)
            case "generate":
                return pair.by_generator(text, calibration.generate_threshold)
            case "cascade":
                return pair.by_cascade(text, band_within(calibration, options.budget))


def _batches(texts: Iterable[str]) -> Iterator[list[tuple[str, list[Window]]]]:
    batch, size = [], 0
    for text in texts:
        if not isinstance(text, str):
            raise InputError(f"Expected a text as str, and got {type(text).__name__}.")
        windows = split_windows(text)
        batch.append((text, windows))
        size += max(1, len(windows))
        if size >= BATCH_WINDOWS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
