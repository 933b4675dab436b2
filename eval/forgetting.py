"""python -m eval.forgetting DATA: what each measure against forgetting does, on dev files alone.

The starter's filter learns CrossNER's music labels once for each variant. Its own three labels are then
scored on fewnerd-16k's dev file in `fast`, at the thresholds that they had.
"""

import json
import sys
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from time import process_time
from typing import Annotated, Any

import typer
from transformers import AutoTokenizer

from gencner import GencnerError
from gencner.corpus.documents import Document, Mention
from gencner.corpus.examples import keep_labels, to_examples, with_empty_examples
from gencner.corpus.metrics import score
from gencner.corpus.reading import read_labelled
from gencner.entities import DEFAULT_THRESHOLD
from gencner.evaluation.markdown import table
from gencner.extraction.cascade import PairScores
from gencner.extraction.overlaps import flatten
from gencner.generator.model import load_base_model
from gencner.generator.rehearsal import write_sentences
from gencner.learning import fitting
from gencner.learning.presets import PRESETS
from gencner.spanfilter.keeping import Keeping
from gencner.spanfilter.network import FilterNetwork
from gencner.spanfilter.training import FilterSettings, learn_task
from gencner.store.pretrained import locate
from gencner.store.store import Store
from gencner.system import hardware
from gencner.system.disk import write_atomically
from gencner.text.windows import split_windows
from gencner.training import Run

MUSIC = ("band", "album", "song")
STARTER_MAP = "person-*=person,location-*=location,organization-*=organization"
OWN_SENTENCES = 3200
NOTE = (
    "The starter's filter learns `band`, `album` and `song` from 100 sentences. All figures are from dev "
    "files, in `fast`, with one seed. Agreement is the F1 of the earlier labels' output against what it was "
    "before, and is far less noisy than the change."
)
COLUMNS = [
    ("earlier_f1", "F1, earlier labels", ".2f"),
    ("change", "change", "+.2f"),
    ("agreement", "agreement", ".2f"),
    ("music_f1", "F1, music", ".2f"),
    ("seconds", "training, CPU seconds", "d"),
]


@dataclass(frozen=True, slots=True)
class Variant:
    """With `own_text`, fewnerd-16k's training sentences are rehearsed, as by `learn --rehearse`."""

    keeping: Keeping = field(default_factory=Keeping)
    own_text: bool = False

    @property
    def settings(self) -> FilterSettings:
        return replace(PRESETS["cpu"].filter, keeping=self.keeping)

    def record(self) -> dict[str, Any]:
        return asdict(self.settings) | {"own_text": self.own_text}


_DEFAULT = PRESETS["cpu"].filter.keeping
_LIGHT = replace(_DEFAULT, rehearsal=1)
_WRITTEN = Keeping(rehearsal_passages=_DEFAULT.rehearsal_passages)
VARIANTS = {
    "the default": Variant(_DEFAULT),
    "FSE's distillation alone": Variant(),
    "the default, on the user's own text": Variant(_DEFAULT, own_text=True),
    "the default, with rehearsal at weight 1": Variant(_LIGHT),
    "that, with all distillation at weight 8": Variant(replace(_LIGHT, distillation=8)),
    "that, with the lower half frozen instead": Variant(replace(_LIGHT, frozen_share=0.5)),
    "distillation and written text": Variant(_WRITTEN),
    "distillation and SPT's attention loss": Variant(Keeping(attention=2)),
    "distillation and SPT's fusion": Variant(Keeping(fusion=0.5)),
    "SPT's pseudo-labels alone": Variant(Keeping(pseudo_labels=True)),
}


@dataclass
class Ablation:
    data: Path
    store: Store = field(default_factory=Store.open)

    def measure(self, variant: Variant) -> dict[str, Any]:
        network, rehearsal = self._starter_filter(), self._rehearsal(variant)
        examples = with_empty_examples(to_examples(self._music("train")), seed=0)
        began = process_time()
        learn_task(network, "music", MUSIC, examples, variant.settings, Run(), rehearsal)
        seconds = process_time() - began
        found, labels = self._earlier_mentions(network), self.store.manifest.labels
        return variant.record() | {
            "earlier_f1": self._earlier_f1(found),
            "change": round(self._earlier_f1(found) - self._earlier_f1(self._before), 2),
            "agreement": round(score(self._before, found, labels).micro.f1, 2),
            "music_f1": fitting.fit_filter(_screened(network, self._music("dev"), MUSIC)).f1,
            "seconds": round(seconds),
        }

    def _starter_filter(self) -> FilterNetwork:
        store, manifest = self.store, self.store.manifest
        assert manifest.models and manifest.filter
        tasks = {task.name: task.labels for task in manifest.tasks}
        encoder = locate(manifest.models.encoder, store.root)
        return FilterNetwork.load(encoder, store.verified(manifest.filter), tasks)

    def _rehearsal(self, variant: Variant) -> list[tuple[str, ...]]:
        if variant.own_text:
            train = read_labelled(self.data / "fewnerd-16k/train.txt").documents[:OWN_SENTENCES]
            return [example.words for example in to_examples(train)]
        return self._written if variant.keeping.rehearsal_passages else []

    @cached_property
    def _written(self) -> list[tuple[str, ...]]:
        manifest = self.store.manifest
        assert manifest.models
        base_model = locate(manifest.models.base_model, self.store.root)
        model = load_base_model(base_model, hardware.training_dtype())
        tokenizer = base_model.load(AutoTokenizer)
        return write_sentences(model, tokenizer, manifest.labels, _WRITTEN.rehearsal_passages, seed=0)

    def _music(self, split: str) -> list[Document]:
        return keep_labels(read_labelled(self.data / f"crossner/music/{split}.txt").documents, MUSIC)

    @cached_property
    def _earlier_dev(self) -> Sequence[Document]:
        return read_labelled(self.data / "fewnerd-16k/dev.txt", label_map=STARTER_MAP).documents

    @cached_property
    def _before(self) -> list[list[Mention]]:
        return self._earlier_mentions(self._starter_filter())

    def _earlier_f1(self, found: Sequence[Sequence[Mention]]) -> float:
        gold = [document.mentions for document in self._earlier_dev]
        return round(score(gold, found, self.store.manifest.labels).micro.f1, 2)

    def _earlier_mentions(self, network: FilterNetwork) -> list[list[Mention]]:
        tasks = self.store.manifest.tasks
        thresholds = {label: task.calibration.fast_threshold for task in tasks for label in task.labels}
        dev = _screened(network, self._earlier_dev, list(thresholds))
        found = []
        for document, pairs in zip(dev.documents, dev.evidence, strict=True):
            entities = flatten(e for p in pairs for e in p.by_filter(document.text, thresholds[p.label]))
            found.append([Mention(e.start, e.end, e.label) for e in entities if e.score >= DEFAULT_THRESHOLD])
        return found


def _screened(network: FilterNetwork, documents: Sequence[Document], labels: Sequence[str]) -> fitting.DevSet:
    windows = [split_windows(document.text) for document in documents]
    scores = iter(network.as_filter()([window.forms for own in windows for window in own]))
    scored = [[(window, next(scores)) for window in own] for own in windows]
    evidence = [[PairScores(w, label, by[label]) for w, by in own for label in labels] for own in scored]
    return fitting.DevSet(documents, evidence)


def main(
    data: Path,
    output: Annotated[Path, typer.Option(help="Gets the figures.")] = Path("eval/results/forgetting.json"),
) -> None:
    """Run the variants that OUTPUT lacks, and write a table beside it."""
    ablation = Ablation(data)
    stored = json.loads(output.read_bytes()) if output.exists() else {}
    # A row made under other settings would mislead beside the new ones.
    measured = {
        name: row
        for name, row in stored.items()
        if name in VARIANTS and VARIANTS[name].record().items() <= row.items()
    }
    for name, variant in VARIANTS.items():
        if name not in measured:
            print(f"Learning with: {name}", file=sys.stderr)
            measured[name] = ablation.measure(variant)
            write_atomically(output, f"{json.dumps(measured, indent=1)}\n".encode())
            write_atomically(output.with_suffix(".md"), _report(measured).encode())
    print(_report(measured))


def _report(measured: dict[str, dict[str, Any]]) -> str:
    names = [name for name in VARIANTS if name in measured]
    rows = [[name, *(f"{measured[name][key]:{form}}" for key, _, form in COLUMNS)] for name in names]
    figures = table(["variant", *(heading for _, heading, _ in COLUMNS)], rows)
    return f"# Measures against forgetting\n\n{NOTE}\n\n{figures}\n"


if __name__ == "__main__":
    try:
        typer.run(main)
    except (GencnerError, OSError) as error:
        sys.exit(f"error: {error}")
