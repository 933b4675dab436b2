"""Holding the earlier labels in place while the filter learns a task."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits as bce

from gencner.corpus.examples import Example
from gencner.spanfilter.grids import over_spans, span_grid
from gencner.spanfilter.network import FilterNetwork, Vectors, fused_logits
from gencner.spanfilter.spt import fisher_information, fuse, pooled_attention_loss

CONFIDENT_LOGIT = 2.0
FUSED_SHARE = 0.5


@dataclass(frozen=True, slots=True)
class Keeping:
    """The measures against forgetting. With the defaults, it is FSE's distillation alone."""

    distillation: float = 1.0
    temperature: float = 1.0
    frozen_share: float = 0.0  # of the encoder's layers, from the bottom
    rehearsal_passages: int = 0  # written by the base model
    renamed_share: float = 0.0  # of the capitalised words in a rehearsed sentence
    rehearsal: float = 1.0  # the weight of the rehearsed sentences, beside the task's own
    attention: float = 0.0  # the weight of SPT's pooled attention distillation
    pseudo_labels: bool = False  # SPT's: the teacher's sure answers are gold, and the rest is left out
    fusion: float = 0.0  # SPT's: how far the weights with most Fisher information go back afterwards


class Teacher:
    """The filter as it was before the task."""

    def __init__(self, network: FilterNetwork, keeping: Keeping) -> None:
        if keeping.attention:
            network.encoder.set_attn_implementation("eager")  # the others do not give out their attention
        self._network = copy.deepcopy(network, {id(network.encode): network.encode}).eval()
        self._keeping = keeping

    def loss(self, inputs: Sequence[Tensor], student: Vectors, logits: Tensor, kept: Tensor) -> Tensor:
        """How far the student, with these `logits` for all labels, has strayed on the `kept` spans."""
        keeping = self._keeping
        with torch.no_grad():
            remembered = self._network(*inputs, attention=bool(keeping.attention))
        targets, logits = fused_logits(remembered), logits[:, : len(self._network.labels)]
        if keeping.pseudo_labels:
            losses = bce(logits, (targets > 0).float(), reduction="none") * (targets.abs() > CONFIDENT_LOGIT)
        else:
            heat = keeping.temperature
            losses = heat * bernoulli_kl(targets / heat, logits / heat)
        loss = keeping.distillation * over_spans(losses, kept)
        if keeping.attention:
            loss = loss + keeping.attention * pooled_attention_loss(student.attention, remembered.attention)
        return loss

    def fuse_into(self, student: FilterNetwork, batches: Iterable[Sequence[Example]]) -> None:
        """The old data is gone, so the Fisher information is that of the teacher's own draws on `batches`."""
        network = self._network

        def loss_of(batch: Sequence[Example]) -> Tensor:
            logits = fused_logits(network(*network.inputs(network.encode([e.words for e in batch]))))
            drawn = torch.bernoulli(logits.detach().sigmoid())
            return over_spans(bce(logits, drawn, reduction="none"), span_grid(batch).to(logits.device))

        old = network.learned_weights()
        fisher = fisher_information(old, map(loss_of, batches))
        fuse(student.learned_weights(), old, fisher, self._keeping.fusion, FUSED_SHARE)


@contextmanager
def lower_layers_frozen(network: FilterNetwork, share: float) -> Iterator[None]:
    """No gradient is computed below the first layer that learns, so the embeddings are frozen too."""
    depth = network.encoder.config.num_hidden_layers
    stacks = [m for m in network.encoder.modules() if isinstance(m, nn.ModuleList) and len(m) == depth]
    frozen: list[Tensor] = []
    if stacks and (lowest := int(share * depth)):
        upper = set(stacks[0][lowest:].parameters())
        below = [*network.encoder.parameters(), *network.shapes.parameters()]
        frozen = [weight for weight in below if weight.requires_grad and weight not in upper]
    for weight in frozen:
        weight.requires_grad_(False)
    try:
        yield
    finally:
        for weight in frozen:
            weight.requires_grad_(True)


def bernoulli_kl(teacher_logits: Tensor, student_logits: Tensor) -> Tensor:
    targets = teacher_logits.sigmoid()
    return bce(student_logits, targets, reduction="none") - bce(teacher_logits, targets, reduction="none")
