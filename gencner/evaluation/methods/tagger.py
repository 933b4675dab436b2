"""The tagging baselines' network, with SpanKL's linear classifier or CFNER's cosine one."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import dropout, linear, normalize

from gencner.corpus.examples import Example
from gencner.evaluation.methods.bio import gold_tags
from gencner.spanfilter.trunk import WordEncoder
from gencner.store.pretrained import Pretrained
from gencner.system import hardware

COSINE_SCALE = 16.0


class Tagger(WordEncoder):
    def __init__(self, encoder: Pretrained, seed: int) -> None:
        super().__init__(encoder, seed)
        self.heads = nn.ModuleList()
        self.labels: list[str] = []
        self.to(hardware.device())

    def add_labels(self, labels: Sequence[str]) -> None:
        tags = 2 * len(labels) + (not self.heads)  # the first head also has O
        self.heads.append(nn.Linear(self.hidden, tags).to(hardware.device()))
        self.labels += labels

    def forward(
        self, sentences: Sequence[Sequence[str]], attention: bool = False
    ) -> tuple[Tensor, Sequence[Tensor]]:
        """Logits [sentence, word, tag] and, if asked for, each layer's attention."""
        words, output = self.read(*self.inputs(self.encode(sentences)), output_attentions=attention)
        return self.classify(words), output.attentions or ()

    def classify(self, words: Tensor) -> Tensor:
        dropped = dropout(words, 0.1, self.training)
        return torch.cat([head(dropped) for head in self.heads], dim=-1).float()

    @torch.no_grad()
    def shift_newest(self, labels: int, offset: float) -> None:
        self.heads[-1].get_parameter("bias")[-2 * labels :] += offset

    def tags(self, batch: Sequence[Example]) -> Tensor:
        return gold_tags(batch, self.labels).to(self.shapes.weight.device)


class CosineTagger(Tagger):
    """Each tag is a direction, and only the newest task's may turn.

    A slice may hold no mention of an old label. That label's weights would then only ever be pushed down.
    """

    def add_labels(self, labels: Sequence[str]) -> None:
        """The bias is not trained. It holds what `shift_newest` puts there."""
        super().add_labels(labels)
        nn.init.zeros_(self.heads[-1].get_parameter("bias"))

    def classify(self, words: Tensor) -> Tensor:
        offsets = torch.cat([head.get_parameter("bias") for head in self.heads]).detach()
        *old, new = (head.get_parameter("weight") for head in self.heads)
        directions = normalize(torch.cat([*(weight.detach() for weight in old), new]), dim=-1)
        with torch.autocast(words.device.type, enabled=False):
            return COSINE_SCALE * linear(normalize(words.float(), dim=-1), directions) + offsets

    @torch.no_grad()
    def imprint(self, batches: Iterable[Sequence[Example]]) -> None:
        """Point each new tag at the mean of its words. An I that never occurs starts as its B does."""
        new = self.heads[-1].get_parameter("weight")
        known = 2 * len(self.labels) + 1 - len(new)
        sums = torch.zeros_like(new)
        for batch in batches:
            words, _ = self.read(*self.inputs(self.encode([example.words for example in batch])))
            rows = self.tags(batch) - known
            sums.index_add_(0, rows[rows >= 0], normalize(words[rows >= 0].float(), dim=-1))
        begins, insides = sums[::2], sums[1::2]
        insides += begins * ~insides.any(dim=1, keepdim=True)
        length = torch.cat([head.get_parameter("weight") for head in self.heads])[1:known].norm(dim=1).mean()
        new.copy_(torch.where(sums.any(dim=1, keepdim=True), length * normalize(sums, dim=-1), new))
