"""FSE's network and formulas, as its paper has them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits as bce

from gencner.spanfilter.bilinear import SOFTMIN_TEMPERATURE, WIDTH
from gencner.spanfilter.trunk import Trunk
from gencner.store.pretrained import Pretrained

_ABSENT = -1e4  # finite, so that gradients are never NaN


class Vectors(NamedTuple):
    links: Tensor  # [sentence, word - 1]
    starts: Tensor  # [sentence, label, word, WIDTH]
    ends: Tensor  # [sentence, label, word, WIDTH]
    words: Tensor  # [sentence, word, hidden]


class FseNetwork(Trunk):
    """One encoder that every task moves, with a slow expert for each."""

    def __init__(self, encoder: Pretrained, seed: int = 0) -> None:
        super().__init__(encoder, seed)
        self.dropout = nn.Dropout(0.1)
        self.slow_experts = nn.ModuleDict()
        self.labels: list[str] = []

    def add_task(self, name: str, labels: Sequence[str]) -> None:
        expert = nn.Linear(self.encoder.config.hidden_size, 2 * WIDTH * len(labels))
        nn.init.zeros_(expert.bias)
        self.slow_experts[f"task-{name}"] = expert.to(self.shapes.weight.device)
        self.labels += labels

    def forward(self, *inputs: Tensor) -> Vectors:
        words, _ = self.read(*inputs)
        # Products of two projections need full precision, and each carries half of the 1/sqrt(WIDTH).
        with torch.autocast(words.device.type, enabled=False):
            dropped = self.dropout(words.float())
            slow = torch.cat([expert(dropped) for expert in self.slow_experts.values()], dim=-1)
            by_label = (slow * WIDTH**-0.25).unflatten(-1, (-1, 2 * WIDTH)).transpose(1, 2)
            starts, ends = by_label.chunk(2, dim=-1)
            return Vectors(self.links(dropped), starts, ends, words)


def fast_logits(links: Tensor) -> Tensor:
    """[sentence, first word, last word]: the softmin of a span's links, by a cumulative log-sum-exp."""
    positions = torch.arange(links.shape[1] + 1, device=links.device)
    weakness = nn.functional.pad(-links / SOFTMIN_TEMPERATURE, (1, 0))[:, None, :]
    inside = positions[:, None] < positions
    return -SOFTMIN_TEMPERATURE * torch.where(inside, weakness, _ABSENT).logcumsumexp(dim=-1)


def slow_logits(vectors: Vectors) -> Tensor:
    """[sentence, label, first word, last word]"""
    with torch.autocast(vectors.starts.device.type, enabled=False):
        return vectors.starts @ vectors.ends.transpose(-1, -2)


def fused_logits(vectors: Vectors) -> Tensor:
    """The logit of both experts' harmonic mean. One word has no link, so it keeps its slow score."""
    slow = slow_logits(vectors)
    harmonic = math.log(2) - torch.logaddexp(-fast_logits(vectors.links)[:, None], -slow)
    return torch.where(torch.eye(slow.shape[-1], dtype=torch.bool, device=slow.device), slow, harmonic)


def bernoulli_kl(teacher_logits: Tensor, student_logits: Tensor) -> Tensor:
    targets = teacher_logits.sigmoid()
    return bce(student_logits, targets, reduction="none") - bce(teacher_logits, targets, reduction="none")
