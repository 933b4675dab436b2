"""What the generator finds alone, and what it adds to the filter."""

import random
import tempfile
from collections.abc import Iterator
from statistics import fmean

import gencner
from eval.foundation.corpora import STARTER_LABELS, few_nerd
from eval.targets.corpora import Corpora
from eval.targets.scoring import Row, f1_of
from gencner.entities import MODES

GENERATED_SENTENCES, LEARNED_SENTENCES = 500, 1000
LIST_LENGTH = 25
LIST_FRAMES = (
    "The meeting was attended by {}.",
    "Present: {}",
    "{} signed the letter.",
    "We thank {} for their help with this report.",
)
LISTS_PER_FRAME = 3


def generator(corpora: Corpora) -> Iterator[Row]:
    yield "the starter on", "sentences", "`fast`", "`generate`"
    extractor, documents = gencner.Extractor.load(engine="local"), few_nerd(corpora.data, corpora.part)
    documents = documents[:GENERATED_SENTENCES]
    f1 = (f1_of(extractor, documents, STARTER_LABELS, mode=mode) for mode in ("fast", "generate"))
    yield "Wikipedia (fewnerd-16k)", len(documents), *f1


def lists(corpora: Corpora) -> Iterator[Row]:
    """The names are CoNLL's, which no shipped weight has learned from."""
    yield "mode", "lists", f"people found, of {LIST_LENGTH}", "fewest", "false hits in a list"
    names = {d.text[m.start : m.end] for d in corpora.news() for m in d.mentions if m.label == "person"}
    full_names = sorted(name for name in names if " " in name and name.istitle())
    draw, extractor = random.Random(0), gencner.Extractor.load(engine="local")
    drawn = [(frame, draw.sample(full_names, LIST_LENGTH)) for frame in LIST_FRAMES * LISTS_PER_FRAME]
    texts = [frame.format(f"{', '.join(people[:-1])} and {people[-1]}") for frame, people in drawn]
    for mode in ("fast", "generate"):
        found = [{e.text for e in r.entities} for r in extractor.pipe(texts, labels=["person"], mode=mode)]
        hits = [len(own.intersection(people)) for own, (_, people) in zip(found, drawn, strict=True)]
        yield f"`{mode}`", len(texts), fmean(hits), min(hits), fmean(map(len, found)) - fmean(hits)


def learned(corpora: Corpora) -> Iterator[Row]:
    """With the defaults of `learn`. `generate` is slow, so every mode reads a sample."""
    yield "task", "sentences learned", "sentences scored", *(f"`{mode}`" for mode in MODES)
    task = corpora.organisations().first(200)
    scored = random.Random(0).sample(task.scored, min(LEARNED_SENTENCES, len(task.scored)))
    with tempfile.TemporaryDirectory() as store:
        gencner.learn("task", adapters=store, train=task.records)
        extractor = gencner.Extractor.load(store, engine="local")
        f1 = [f1_of(extractor, scored, task.labels, mode=mode) for mode in MODES]
    yield "CoNLL organisations", len(task.train), len(scored), *f1
