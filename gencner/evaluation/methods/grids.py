"""Which spans of a batch are trained on, as grids of first and last words."""

from collections.abc import Sequence

import torch
from torch import Tensor

from gencner.corpus.examples import Example


def gold_grid(batch: Sequence[Example], labels: Sequence[str]) -> Tensor:
    """[sentence, label, first word, last word]"""
    words = max(len(example.words) for example in batch)
    gold = torch.zeros(len(batch), len(labels), words, words, dtype=torch.bool)
    for row, example in enumerate(batch):
        for first, end, label in example.spans:
            gold[row, labels.index(label), first, end - 1] = True
    return gold


def span_grid(batch: Sequence[Example]) -> Tensor:
    """[sentence, first word, last word]: where there is a span at all."""
    lengths = torch.tensor([len(example.words) for example in batch])
    positions = torch.arange(int(lengths.max()))
    return (positions[:, None] <= positions) & (positions < lengths[:, None, None])


def span_lengths(spans: Tensor) -> Tensor:
    """[first word, last word]"""
    positions = torch.arange(spans.shape[-1], device=spans.device)
    return positions - positions[:, None] + 1


def keep_probability(lengths: Tensor) -> Tensor:
    """FSE's length decay: long negative spans are many and easy, so few of them are trained on."""
    return 0.05 + 0.95 * torch.sigmoid(-0.8 * (lengths - 11))


def sampled(spans: Tensor, gold: Tensor) -> Tensor:
    """One draw for each span serves every label and every loss. Gold spans are always kept."""
    drawn = torch.rand(spans.shape, device=spans.device) < keep_probability(span_lengths(spans))
    return spans & (drawn | gold.any(dim=1))


def over_spans(losses: Tensor, kept: Tensor) -> Tensor:
    """The mean over labels, summed over spans, averaged over sentences."""
    return (losses.mean(dim=1) * kept).sum(dim=(1, 2)).mean()
