"""gencner as a spaCy pipeline component: `nlp.add_pipe("gencner")`.

spaCy imports this module for every pipeline that it builds, so the models load only in the factory.
"""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from spacy.language import Language
from spacy.tokens import Doc, Span, SpanGroup
from spacy.util import filter_spans, minibatch

from gencner.entities import DEFAULT_THRESHOLD, Entity, Mode, Result

if TYPE_CHECKING:
    from gencner.extraction.extractor import Extractor


class Component:
    """Puts every entity in `doc.spans[spans_key]`, and those that fit in `doc.ents`."""

    def __init__(
        self, extractor: "Extractor", labels: list[str] | None, threshold: float, nested: bool, spans_key: str
    ) -> None:
        self._extractor, self._spans_key = extractor, spans_key
        self._labels, self._threshold, self._nested = labels, threshold, nested
        self._extract([])  # a wrong label or threshold is refused now, and not at the first text

    def __call__(self, doc: Doc) -> Doc:
        return next(self.pipe([doc]))

    def pipe(self, docs: Iterable[Doc], *, batch_size: int = 256) -> Iterator[Doc]:
        for batch in minibatch(docs, batch_size):
            for doc, result in zip(batch, self._extract([doc.text for doc in batch]), strict=True):
                yield self._annotate(doc, result)

    def _extract(self, texts: list[str]) -> Iterator[Result]:
        return self._extractor.pipe(
            texts, labels=self._labels, threshold=self._threshold, nested=self._nested
        )

    def _annotate(self, doc: Doc, result: Result) -> Doc:
        # spaCy's tokens can be longer than gencner's words, so the exact offsets are kept beside the spans.
        spans = [_covering_span(doc, entity) for entity in result.entities]
        attrs = {
            "scores": [entity.score for entity in result.entities],
            "offsets": [[entity.start, entity.end] for entity in result.entities],
            "warnings": result.warnings,
        }
        doc.spans[self._spans_key] = SpanGroup(doc, name=self._spans_key, spans=spans, attrs=attrs)
        free = [span for span in spans if not _is_taken(span)]
        doc.set_ents(filter_spans(free), default="unmodified")
        return doc


def _covering_span(doc: Doc, entity: Entity) -> Span:
    span = doc.char_span(entity.start, entity.end, entity.label, alignment_mode="expand")
    assert span is not None  # an entity is never blank, so some token covers it
    return span


def _is_taken(span: Span) -> bool:
    """Like spaCy's own recogniser, it leaves alone the entities that earlier components have set."""
    return any(token.ent_type for token in span)


@Language.factory(
    "gencner",
    assigns=["doc.ents", "doc.spans"],
    default_config={
        "adapters": None,
        "mode": "cascade",
        "engine": "auto",
        "labels": None,
        "threshold": DEFAULT_THRESHOLD,
        "nested": False,
        "spans_key": "gencner",
    },
)
def make_component(
    nlp: Language,
    name: str,
    adapters: str | None,
    mode: Mode,
    engine: str,
    labels: list[str] | None,
    threshold: float,
    nested: bool,
    spans_key: str,
) -> Component:
    from gencner.extraction.extractor import Extractor

    return Component(Extractor.load(adapters, mode=mode, engine=engine), labels, threshold, nested, spans_key)
