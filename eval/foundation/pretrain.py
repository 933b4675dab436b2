"""Pre-train the foundation: a trunk, a span layer, and a layer that scores a label by its name.

python -m eval.foundation.pretrain DATA OUTPUT. Run again, it resumes from the checkpoint in OUTPUT.
"""

import random
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits as bce

from eval.foundation.corpora import CORPORA
from eval.foundation.office import Office
from eval.foundation.saving import save_foundation
from eval.foundation.variation import varied
from eval.foundation.wordings import wordings_of
from eval.scripts import run_script
from gencner.corpus.examples import Example, to_examples
from gencner.learning.presets import FOUNDATION_ENCODER
from gencner.spanfilter.layers import NameEncoder, NameLayer, SpanLayer, logits
from gencner.spanfilter.spans import reach_of
from gencner.spanfilter.targets import Targets
from gencner.spanfilter.trunk import Trunk
from gencner.store.pretrained import Pretrained
from gencner.system import hardware
from gencner.text.passages import split_passages
from gencner.training import Run, train

ENCODER_RATE, LAYER_RATE = 2e-4, 1e-3
BATCH_PIECES = 512
SHORT_SPAN_WORDS = (
    8  # longer ones are trained on where they are mentions, or the fast expert takes them for one
)
WORD_WEIGHT = 0.3
OWN_NAME_SHARE = 0.5
OFFICE_ROUNDS = 12
STEPS_PER_REPORT = 200


class Batch(NamedTuple):
    """Of one corpus, which is complete for its own labels alone."""

    examples: Sequence[Example]
    labels: Sequence[str]


def main(
    data: Path, output: Path, encoder: str = FOUNDATION_ENCODER, share: float = 1.0, seed: int = 0
) -> None:
    """`share` scales the passes over every corpus."""
    trunk = Trunk(Pretrained(encoder), seed)
    for module in trunk.modules():
        if isinstance(module, nn.Dropout):
            module.p = 0  # on a CPU it takes a fifth of the time, and few sentences are seen twice
    layers = nn.ModuleDict({"spans": SpanLayer(trunk.hidden), "names": NameLayer(trunk.hidden)})
    layers.to(hardware.device())
    generator = random.Random(seed)
    batches = [b for each in _corpora(data, share, generator) for b in _batches(each, trunk, generator)]
    generator.shuffle(batches)
    wordings = _wordings({label for batch in batches for label in batch.labels}, Pretrained(encoder))

    def name_of(label: str) -> Tensor:
        is_own = torch.rand(()) < OWN_NAME_SHARE
        return wordings[label][0 if is_own else int(torch.randint(len(wordings[label]), ()))]

    def loss_of(batch: Batch) -> Tensor:
        states, links = trunk.end_to_end([example.words for example in batch.examples])
        reach = reach_of(links.detach().cpu().numpy() + 2, -np.inf, SHORT_SPAN_WORDS)
        targets = Targets.of(batch.examples, batch.labels, np.minimum(reach, 3 * SHORT_SPAN_WORDS))
        heads = layers["names"](torch.stack([name_of(label) for label in batch.labels]))
        of_spans = logits(layers["spans"](states, links, targets.spans), heads.spans)
        span_loss = bce(of_spans, targets.mentions.to(states.device), reduction="sum")
        word_loss = bce(logits(states, heads.words), targets.inside.to(states.device), reduction="sum")
        return (span_loss + WORD_WEIGHT * word_loss + targets.link_loss(links)) / len(states)

    losses: list[float] = []

    def on_step(done: int, total: int, loss: float | None) -> None:
        losses.append(loss or 0)
        if done % STEPS_PER_REPORT == 0 or done == total:
            print(
                time.strftime("%X"), f"{done}/{total}: {np.mean(losses[-STEPS_PER_REPORT:]):.4f}", flush=True
            )

    output.mkdir(parents=True, exist_ok=True)
    print(
        time.strftime("%X"),
        sum(len(e.words) for batch in batches for e in batch.examples),
        "words",
        flush=True,
    )
    rates = [*trunk.rates(ENCODER_RATE, LAYER_RATE), (LAYER_RATE, list(layers.parameters()))]
    run = Run(seed, output / "checkpoint.safetensors", on_step)
    train(nn.ModuleList([trunk, layers]), rates, batches, loss_of, run)
    save_foundation(trunk, layers, CORPORA["fewnerd-66"].read(data), output)


def _corpora(data: Path, share: float, generator: random.Random) -> Iterator[Batch]:
    for corpus in CORPORA.values():
        documents = corpus.read(data)
        # Splitting takes time, so only as many documents are split as will be drawn.
        drawn = generator.sample(documents, round(min(1, corpus.passes * share) * len(documents)))
        labels = sorted({mention.label for document in documents for mention in document.mentions})
        yield Batch(
            varied(to_examples(drawn, split_passages), max(1, corpus.passes * share), generator), labels
        )
    office = Office(CORPORA["fewnerd-66"].read(data), generator.randrange(1 << 30))
    examples = to_examples(office.documents(max(1, round(OFFICE_ROUNDS * share))), split_passages)
    yield Batch(varied(examples, 1, generator), sorted({s.label for each in examples for s in each.spans}))


def _batches(corpus: Batch, trunk: Trunk, generator: random.Random) -> Iterator[Batch]:
    """Passages of like length, so that little is padding."""
    batch: list[Example] = []
    for length, _, example in sorted((trunk.pieces_in(e), generator.random(), e) for e in corpus.examples):
        if batch and (len(batch) + 1) * (length + 2) > BATCH_PIECES:
            yield Batch(batch, corpus.labels)
            batch = []
        batch.append(example)
    yield Batch(batch, corpus.labels)


def _wordings(labels: set[str], encoder: Pretrained) -> dict[str, Tensor]:
    """For each label, the embeddings of its wordings."""
    names = wordings_of(labels)
    embed = NameEncoder(encoder)
    return {label: torch.stack([*map(embed, each)]).to(hardware.device()) for label, each in names.items()}


if __name__ == "__main__":
    run_script(main)
