"""What a batch of labelled passages should be scored as, with its words laid end to end."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as bce

from gencner.corpus.examples import Example
from gencner.spanfilter.spans import Positions, Spans

# A pair of words outside every mention may still lie in a mention of a type that the file does not label.
UNLINKED_WEIGHT = 0.2


@dataclass(frozen=True, slots=True)
class Targets:
    spans: Spans
    mentions: Tensor  # [span, label]
    inside: Tensor  # [word, label]
    linked: Tensor  # [word]: whether it lies in one mention with the next

    @classmethod
    def of(cls, batch: Sequence[Example], labels: Sequence[str], reach: Positions) -> "Targets":
        """The spans within `reach`, which is widened to hold every mention."""
        numbers = {label: number for number, label in enumerate(labels)}
        starts = np.cumsum([0, *(len(example.words) for example in batch)])
        gold = [
            (start + first, start + end, numbers[label])
            for start, example in zip(starts, batch, strict=False)
            for first, end, label in example.spans
        ]
        reach = reach.copy()
        inside, linked = np.zeros((len(reach), len(labels)), np.float32), np.zeros(len(reach), np.float32)
        for first, end, label in gold:
            reach[first] = max(reach[first], end - first)
            inside[first:end, label] = linked[first : end - 1] = 1
        rows = np.cumsum(reach) - reach
        mentions = np.zeros((reach.sum(), len(labels)), np.float32)
        for first, end, label in gold:
            mentions[rows[first] + end - first - 1, label] = 1
        return cls(Spans.within(reach), *map(torch.from_numpy, (mentions, inside, linked)))

    def link_loss(self, links: Tensor) -> Tensor:
        real = links.isfinite()
        linked = self.linked.to(links.device)[real]
        return bce(links[real], linked, linked.clamp(min=UNLINKED_WEIGHT), reduction="sum")
