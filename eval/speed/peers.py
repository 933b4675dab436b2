"""Throughput against a BERT tagger and spaCy, and what the speed-ups cost in F1."""

from collections.abc import Mapping, Sequence
from functools import cache
from statistics import fmean
from typing import Any

from transformers import pipeline as transformers_pipeline

from eval.speed.report import Section, Target
from eval.speed.setting import Setting, with_tasks
from eval.speed.timing import Tagger, race, tagger_of
from gencner.corpus.documents import Document, Mention
from gencner.entities import Mode
from gencner.extraction.cascade import band_within
from gencner.extraction.models import LoadedModels
from gencner.extraction.options import Options
from gencner.extraction.pipeline import Pipeline
from gencner.store.manifest import Task
from gencner.store.store import Store
from gencner.system.packages import is_installed
from gencner.text.windows import MAX_WINDOW_WORDS

BATCH_SIZES = (8, 16, 32, 64, 128)
TUNING_SENTENCES = 384
SPACY_MODEL = "en_core_web_sm"
LEAST_GAIN = 0.5
DEV_GAIN = 2 * LEAST_GAIN  # the bands were fitted on dev, so their gains there are flattered
FILTERED_MODES: tuple[Mode, ...] = ("fast", "cascade")

_BERT_LABELS = {"PER": "person", "LOC": "location", "ORG": "organization", "MISC": "misc"}
_SPACY_LABELS = {
    "PERSON": "person",
    "GPE": "location",
    "LOC": "location",
    "ORG": "organization",
    "NORP": "misc",
}


def throughput(setting: Setting, store_name: str) -> Section:
    store, documents = setting.store(store_name), setting.sample("conll2003", "test", setting.sentences)
    default, labels = setting.pipeline(store), store.manifest.labels
    batch_size, bert = _best_bert(setting.bert, tuple(documents[:TUNING_SENTENCES]))
    bert_name = f"{setting.bert}, batches of {batch_size}"
    taggers = {
        "`fast`": tagger_of(default, Options("fast")),
        **(cascades := default_and_thrifty(default)),
        bert_name: bert,
        **_spacy(),
    }
    timed = race(taggers, documents, labels, setting.repeats)
    setting.stop_engine()
    plain = Pipeline(LoadedModels(without_excerpts(store), "local", "float32"))
    unhurried = {f"`{mode}`, plain": tagger_of(plain, Options(mode)) for mode in FILTERED_MODES}
    timed |= race(unhurried, documents, labels, repeats=1)
    fast, peer = timed["`fast`"], timed[bert_name]
    lost = max(timed[f"`{mode}`, plain"].f1 - timed[f"`{mode}`"].f1 for mode in FILTERED_MODES)
    return Section(
        f"Throughput, with the {store_name} store",
        f"{len(documents):,} CoNLL-2003 test sentences. F1 is on {', '.join(labels)}. "
        f"A row with a budget has the least that gained {DEV_GAIN:g} F1 on the store's held-out text. "
        "The plain rows run once, in float32, and show the generator whole sentences at the same bands.",
        ["system", "sentences a second", "F1"],
        [[name, *timing.cells()] for name, timing in timed.items()],
        [
            *(
                Target(
                    f"{name} over BERT",
                    timed[name].rate / peer.rate,
                    2,
                    counts=timed[name].f1 - fast.f1 >= LEAST_GAIN,
                )
                for name in cascades
            ),
            Target("`fast` over BERT", fast.rate / peer.rate, 10),
            Target("F1 lost against plain", lost, 0.3, at_most=True),
        ],
    )


def without_excerpts(store: Store) -> Store:
    def reading_whole(task: Task) -> Task:
        band = task.calibration.band
        band = band.model_copy(update={"context": band.context and (MAX_WINDOW_WORDS,) * 2})
        return task.model_copy(update={"calibration": task.calibration.model_copy(update={"band": band})})

    return with_tasks(store, map(reading_whole, store.manifest.tasks))


def default_and_thrifty(pipeline: Pipeline) -> dict[str, Tagger]:
    taggers = {"`cascade`": tagger_of(pipeline, Options("cascade"))}
    if budget := _least_budget(pipeline.models.store):
        taggers[f"`cascade --budget {budget:g}`"] = tagger_of(pipeline, Options("cascade", budget=budget))
    return taggers


def _least_budget(store: Store) -> float:
    fitted = [task.calibration for task in store.manifest.tasks]

    def gain(budget: float) -> float:
        return fmean(band_within(each, budget).f1 - band_within(each, 0).f1 for each in fitted)

    shares = (band.share for each in fitted for band in each.bands)
    return min((share for share in shares if gain(share) >= DEV_GAIN), default=0.0)


@cache
def _best_bert(model: str, documents: tuple[Document, ...]) -> tuple[int, Tagger]:
    tagger: Any = transformers_pipeline("token-classification", model, aggregation_strategy="first")

    def in_batches(size: int) -> Tagger:
        def tag(texts: Sequence[str]) -> list[list[Mention]]:
            tokens = dict(zip(texts, map(len, tagger.tokenizer(list(texts))["input_ids"]), strict=True))
            ordered = sorted(texts, key=tokens.__getitem__)
            found = dict(zip(ordered, tagger(ordered, batch_size=size), strict=True))
            return [
                [Mention(e["start"], e["end"], _BERT_LABELS.get(e["entity_group"], "")) for e in found[text]]
                for text in texts
            ]

        return tag

    timed = race({str(size): in_batches(size) for size in BATCH_SIZES}, documents, (), repeats=1)
    best = max(BATCH_SIZES, key=lambda size: timed[str(size)].rate)
    return best, in_batches(best)


def _spacy() -> Mapping[str, Tagger]:
    if not is_installed(SPACY_MODEL):
        return {}
    import spacy

    nlp = spacy.load(SPACY_MODEL, enable=["ner"])

    def tag(texts: Sequence[str]) -> list[list[Mention]]:
        return [
            [Mention(e.start_char, e.end_char, _SPACY_LABELS.get(e.label_, e.label_)) for e in doc.ents]
            for doc in nlp.pipe(texts)
        ]

    return {f"spaCy, {SPACY_MODEL}": tag}
