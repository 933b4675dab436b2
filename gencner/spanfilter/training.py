"""Teaching the filter one more task, while its earlier self keeps the old labels in place."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as bce

from gencner.corpus.examples import Example
from gencner.spanfilter.augment import Augmenter, Renamer
from gencner.spanfilter.grids import gold_grid, over_spans, sampled, span_grid
from gencner.spanfilter.keeping import Keeping, Teacher, lower_layers_frozen
from gencner.spanfilter.network import FilterNetwork, fused_logits
from gencner.training import Run, Schedule, plan_batches, train

REHEARSAL_BATCH = 8
FISHER_BATCHES = 64

Batch = list[Example]


@dataclass(frozen=True, slots=True)
class FilterSettings:
    schedule: Schedule
    encoder_rate: float
    head_rate: float = 1e-3
    prior_logit: float = 0.0  # where a new label's scores start
    swap_share: float = 0.0
    lowercase_share: float = 0.0
    keeping: Keeping = field(default_factory=Keeping)


def learn_task(
    network: FilterNetwork,
    name: str,
    labels: Sequence[str],
    examples: Sequence[Example],
    settings: FilterSettings,
    run: Run,
    rehearsal: Sequence[tuple[str, ...]] = (),
) -> None:
    """`rehearsal` is unlabelled text. Only the earlier labels are trained on it, by distillation."""
    keeping, old = settings.keeping, len(network.labels)
    teacher = Teacher(network, keeping) if old else None
    torch.manual_seed(run.seed)
    network.add_task(name, labels)
    network.start_from_prior(name, settings.prior_logit)

    def loss_on(batch: Batch, *, labelled: bool) -> Tensor:
        # Without dropout, a network that has not moved agrees with its teacher exactly.
        network.train(labelled)
        inputs = network.inputs(network.encode([example.words for example in batch]))
        vectors = network(*inputs, attention=bool(old and keeping.attention))
        logits = fused_logits(vectors)
        gold = gold_grid(batch, labels).to(logits.device)
        kept = sampled(span_grid(batch).to(logits.device), gold)
        losses = [teacher.loss(inputs, vectors, logits, kept)] if teacher else []
        if labelled:
            losses.append(over_spans(bce(logits[:, old:], gold.float(), reduction="none"), kept))
        return torch.stack(losses).sum()

    def loss_of(step: tuple[Batch, Batch]) -> Tensor:
        new, rehearsed = step
        loss = loss_on(new, labelled=True)
        return loss + keeping.rehearsal * loss_on(rehearsed, labelled=False) if rehearsed else loss

    augment = Augmenter(examples, settings.swap_share, settings.lowercase_share)
    batches = plan_batches(examples, network.pieces_in, settings.schedule, run.seed, augment)
    rehearsals = _rehearsals(network, rehearsal if old else (), keeping, len(batches), run.seed)
    with lower_layers_frozen(network, keeping.frozen_share if old else 0):
        weights = network.learned_weights()
        rates = [
            (settings.encoder_rate, [w for key, w in weights.items() if key.startswith("encoder.")]),
            (settings.head_rate, [w for key, w in weights.items() if not key.startswith("encoder.")]),
        ]
        train(network, rates, list(zip(batches, rehearsals, strict=True)), loss_of, run)
    if teacher and keeping.fusion:
        teacher.fuse_into(network, (rehearsals if rehearsal else batches)[:FISHER_BATCHES])


def _rehearsals(
    network: FilterNetwork, sentences: Sequence[tuple[str, ...]], keeping: Keeping, steps: int, seed: int
) -> list[Batch]:
    """A batch for every step."""
    if not sentences:
        return [[] for _ in range(steps)]
    needed = random.Random(seed).sample(sentences, min(len(sentences), steps * REHEARSAL_BATCH))
    examples = [Example(words, ()) for words in needed]
    rename = Renamer(network.encode.whole_words(), keeping.renamed_share)
    schedule = Schedule(REHEARSAL_BATCH, epochs=0, min_steps=steps, max_epochs=steps)
    return plan_batches(examples, network.pieces_in, schedule, seed, rename)
