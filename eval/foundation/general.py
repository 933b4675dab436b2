"""Train a general adapter: one LoRA that counts and decodes the mentions of any label, by its name.

python -m eval.foundation.general DATA WORK [--base-model NAME]. The same command resumes it.
It ends with WORK/store, a store without tasks. Those that are learned into it start from the adapter.
It learns checks only as a start for theirs, since each corpus takes the types that it lacks for no mention.
"""

import random
from collections.abc import Iterator, Sequence
from pathlib import Path

import torch

from eval.foundation.adapter_run import AdapterRun, one_pass
from eval.foundation.corpora import CORPORA, STARTER_LABELS
from eval.foundation.office import Office
from eval.foundation.reshaping import drawn_from
from eval.foundation.wordings import wordings_of
from eval.scripts import run_script
from gencner.corpus.documents import Document
from gencner.corpus.examples import Example, LabelledSpan
from gencner.errors import InputError
from gencner.generator.decoys import spans_to_check
from gencner.generator.training import GeneratorSettings, pack
from gencner.learning.models import require_generator, settle_models
from gencner.learning.presets import DEFAULT_PRESET, FOUNDATION_ENCODER
from gencner.spanfilter.layers import NameEncoder
from gencner.store.manifest import Manifest
from gencner.store.pretrained import Pretrained
from gencner.store.store import Store, describe

# How many sentences of each corpus are drawn.
SENTENCES = {
    **{"fewnerd-66": 3900, "fewnerd-36": 5400, "multiconer2": 3500, "multiconer1": 1600, "hands": 300},
    **{"redocred": 1200, "wikigold": 450, "uner-pud": 270, "uner-web": 400, "tweets": 1400, "re3d": 150},
    **{"multileg": 250, "medmentions": 1400, "anem": 250, "stackoverflow": 900, "snips": 1400, "hwu64": 1000},
    **{"presidio-synth": 300, "sec-filings": 100},
}
OFFICE_SENTENCES = 600
PARTLY_LABELLED = {"fewnerd-36"}  # most of its names have no label, so they would make false decoys
OWN_NAME_SHARE = 0.7
MOST_CHECKS = 6  # for one sentence
LIKENESS_TEMPERATURE = 0.12


def main(
    data: Path,
    work: Path,
    preset: str = DEFAULT_PRESET,
    base_model: str | None = None,
    load_in_4bit: bool = False,
    share: float = 0.42,
    rate: float = 1e-3,
    rank: int = 16,
    seed: int = 0,
    batch_size: int = 8,
    start: Path | None = None,
) -> None:
    """`share` scales the text, and `start` is the folder of an adapter to train further."""
    store = Store.open_or_create(work / "store")
    if store.manifest.tasks:
        raise InputError(f"{store.root} has tasks, which a new general adapter would drop. Name a new WORK.")
    models = settle_models(store, preset, base_model, load_in_4bit=load_in_4bit)
    require_generator(models, store)
    run, generator = AdapterRun(data, models, store.root), random.Random(seed)
    embed = NameEncoder(Pretrained(FOUNDATION_ENCODER))
    packed = [
        pack(example, questions.about(example, generator), run.prompts, questions.checks(example, generator))
        for examples, questions in _corpora(data, share, embed, generator)
        for example in examples
    ]
    run.train(packed, GeneratorSettings(one_pass(batch_size), rate, rank), seed, start, work / "general")
    general = describe(work / "general", "tasks/general-")
    manifest = Manifest(models=models.model_copy(update={"general": general}))
    store.commit(manifest, {general.path: work / "general"})


class Questions:
    """Which of a corpus's labels to ask about. An absent one teaches most if it is like a present one."""

    def __init__(self, labels: Sequence[str], embed: NameEncoder, is_partial: bool = False) -> None:
        self._is_partial = is_partial
        # What "other person" leaves out depends on its corpus, and its other names would contradict "person".
        labels = [label for label in labels if not label.startswith("other ")]
        self._labels, self._wordings = labels, wordings_of(set(labels))
        vectors = torch.nn.functional.normalize(torch.stack([*map(embed, labels)]), dim=-1)
        likeness = (vectors @ vectors.T / LIKENESS_TEMPERATURE).fill_diagonal_(-torch.inf).softmax(dim=-1)
        self._likeness = dict(zip(labels, likeness.tolist(), strict=True))

    def about(self, example: Example, generator: random.Random) -> dict[str, str]:
        """Labels, each with the name to ask by."""
        present = {span.label for span in example.spans}
        common = [label for label in STARTER_LABELS if label in self._labels]
        asked = [label for label in common if generator.random() < (0.95 if label in present else 0.6)]
        others = sorted(present.intersection(self._labels) - set(common))
        if not common or generator.random() < 0.7:
            asked += generator.sample(others, min(len(others), 1 if common else 2))
        if not (common and asked) or generator.random() < 0.5:
            like = self._likeness[generator.choice(others)] if others and generator.random() < 0.7 else None
            asked += generator.choices(self._labels, like, k=1 if common else 2)
        names = {self._name(label, generator): label for label in dict.fromkeys(asked)}
        return {label: name for name, label in names.items()}

    def checks(self, example: Example, generator: random.Random) -> list[LabelledSpan]:
        """A mention with several labels is taught one of them, and one with no usable label is left out."""
        shuffled = generator.sample(example.spans, len(example.spans))
        usable = {span[:2]: span for span in shuffled if span.label in self._likeness}
        unusable = {span[:2] for span in example.spans} - usable.keys()
        names = {span.label: self._name(span.label, generator) for span in usable.values()}
        checks = spans_to_check(Example(example.words, tuple(usable.values())), names, generator)
        checks = [check for check in checks if check[:2] not in unusable]
        if self._is_partial:
            checks = [c for c in checks if any(s.first < c.end and c.first < s.end for s in example.spans)]
        return generator.sample(checks, min(MOST_CHECKS, len(checks)))

    def _name(self, label: str, generator: random.Random) -> str:
        is_own = generator.random() < (0.95 if label in STARTER_LABELS else OWN_NAME_SHARE)
        return label if is_own else generator.choice(self._wordings[label])


def _corpora(
    data: Path, share: float, embed: NameEncoder, generator: random.Random
) -> Iterator[tuple[list[Example], Questions]]:
    def drawn(
        documents: Sequence[Document], sentences: int, is_partial: bool = False
    ) -> tuple[list[Example], Questions]:
        labels = sorted({mention.label for document in documents for mention in document.mentions})
        return drawn_from(documents, share * sentences, generator), Questions(labels, embed, is_partial)

    for name, sentences in SENTENCES.items():
        yield drawn(CORPORA[name].read(data), sentences, name in PARTLY_LABELLED)
    office = Office(CORPORA["fewnerd-66"].read(data), generator.randrange(1 << 30))
    yield drawn(office.documents(rounds=max(1, round(2 * share))), OFFICE_SENTENCES)


if __name__ == "__main__":
    run_script(main)
