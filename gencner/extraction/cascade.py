"""How the filter's and the generator's scores become one score that every task shares."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field

from gencner.entities import Entity, Source
from gencner.extraction.excerpts import Excerpt, excerpts_around, joined, with_rivals
from gencner.generator.answers import Answer
from gencner.store.manifest import Band, Calibration
from gencner.text.windows import Span, Window, overlap, within

CHECKED_RANGE = (0.01, 0.97)  # a small generator is sure of itself more often than it is right


@dataclass(slots=True)
class PairScores:
    """What the models say about one (window, label) pair.

    `excerpts` are what the generator is to read. `answers` are what it decoded, by the words shown, and
    `checks` its probabilities for an excerpt's rivals.
    """

    window: Window
    label: str
    filtered: Mapping[Span, float] = field(default_factory=dict)
    excerpts: list[Excerpt] = field(default_factory=list)
    answers: dict[Span, Answer] = field(default_factory=dict)
    checks: dict[Excerpt, Sequence[float]] = field(default_factory=dict)

    @property
    def sentences(self) -> list[Excerpt]:
        """What `generate` asks about. A prompt shows no tabs, so in a whole row the names run together."""
        sentences = joined(self.window.sentences, self.filtered)
        return [Excerpt(cell, cell) for sentence in sentences for cell in self.window.cells(sentence)]

    def unsure(self, band: Band) -> list[Excerpt]:
        """What `cascade` asks about."""
        spans = [span for span, score in self.filtered.items() if band.low <= score < band.high]
        if spans and band.context:
            excerpts = excerpts_around(spans, self.filtered, self.window.sentences, band.context)
            if not band.neutral:
                return excerpts
            contests = (with_rivals(excerpt, self.filtered) for excerpt in excerpts)
            return [contest for contest in contests if any(span in spans for span in contest.rivals)]
        if not (spans or band.low == 0):
            return []
        return [e for e in self.sentences if band.low == 0 or any(overlap(e.focus, span) for span in spans)]

    def by_filter(self, text: str, threshold: float) -> list[Entity]:
        return self._entities(text, self.filtered, threshold, asked=())

    def by_generator(self, text: str, threshold: float) -> list[Entity]:
        """The filter only says which occurrence of a repeated string is meant."""
        generated = {
            (shown[0] + first, shown[0] + end): score
            for shown, *_ in self.sentences
            for (first, end), score in self.answers[shown].spans(within(shown, self.filtered)).items()
        }
        return self._entities(text, generated, threshold, asked=generated)

    def by_cascade(self, text: str, band: Band) -> list[Entity]:
        fused = {
            span: fuse(self.filtered.get(span, 0.0), verdict, band)
            for span, verdict in self._verdicts(self.unsure(band)).items()
        }
        return self._entities(text, {**self.filtered, **fused}, band.threshold, asked=fused)

    def _verdicts(self, excerpts: list[Excerpt]) -> dict[Span, float]:
        """The generator's score for each span that it saw and was asked about: 0 unless it produced it."""
        verdicts: dict[Span, float] = {}
        for excerpt in excerpts:
            shown, focus, rivals = excerpt
            if rivals:
                verdicts |= zip(rivals, self.checks[excerpt], strict=True)
            elif (answer := self.answers[shown]).readable:
                hints = within(shown, self.filtered)
                for (first, end), score in (dict.fromkeys(hints, 0.0) | answer.spans(hints)).items():
                    if overlap(span := (shown[0] + first, shown[0] + end), focus):
                        verdicts[span] = max(verdicts.get(span, 0.0), score)
        return verdicts

    def _entities(
        self, text: str, scores: Mapping[Span, float], threshold: float, asked: Container[Span]
    ) -> list[Entity]:
        entities = []
        for span, score in scores.items():
            if span[0] in self.window.owned and not (span in asked and self.window.crosses_cells(span)):
                start, end = self.window.offsets(span)
                source: Source = "generator" if span in asked else "filter"
                entities.append(
                    Entity(start, end, text[start:end], self.label, rescale(score, threshold), source)
                )
        return entities


def fuse(filtered: float, generated: float, band: Band) -> float:
    """A check multiplies the filter's odds. Decoding may find what the filter gave 0, so it is averaged."""
    if not band.neutral:
        return (1 - band.weight) * filtered + band.weight * generated
    checked = rescale(min(max(generated, CHECKED_RANGE[0]), CHECKED_RANGE[1]), band.neutral)
    raised: float = filtered * (checked / (1 - checked)) ** band.weight
    return raised / (raised + 1 - filtered)


def rescale(score: float, threshold: float) -> float:
    """Shift the odds so that `threshold` lands on 0.5. The order of scores is kept, and so are 0 and 1."""
    above = score * (1 - threshold)
    return min(1.0, above / (above + (1 - score) * threshold))


def band_within(calibration: Calibration, budget: float | None) -> Band:
    """The widest band that asked about at most `budget` of the dev pairs, or else the fitted one."""
    if budget is None:
        return calibration.band
    if budget == 0:  # a band that no dev pair fell into is not empty
        return calibration.bands[0]
    return [band for band in calibration.bands if band.share <= budget][-1]
