"""The layers above a trunk, in a form that can be differentiated. `experts.py` runs them without torch."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from transformers import AutoModel, AutoTokenizer

from gencner.spanfilter.spans import LENGTHS_TOLD_APART, PARTS, SPAN_WIDTH, Spans
from gencner.store.pretrained import Pretrained

NAME_WIDTH = 768
PRIOR_LOGIT = -6.0  # nearly every span is no mention, and an untrained head should say so


class SpanLayer(nn.Module):
    """A span's vector, from its first and last words, their outer neighbours, its mean and its length."""

    def __init__(self, hidden: int) -> None:
        super().__init__()
        self.parts = nn.Linear(hidden, len(PARTS) * SPAN_WIDTH, bias=False)
        self.lengths = nn.Embedding(LENGTHS_TOLD_APART, SPAN_WIDTH)
        nn.init.zeros_(self.lengths.weight)

    def forward(self, states: Tensor, links: Tensor, spans: Spans) -> Tensor:
        first, before, last, after, inner = self.parts(states).float().chunk(len(PARTS), dim=-1)
        goes_on = links.isfinite()[:, None]
        opening = first + (before * goes_on).roll(1, dims=0)
        closing = last + after.roll(-1, dims=0) * goes_on
        sums = inner.cumsum(dim=0)
        firsts, lasts = (torch.from_numpy(positions).to(states.device) for positions in spans)
        lengths = lasts - firsts + 1
        mean = (sums.index_select(0, lasts) - (sums - inner).index_select(0, firsts)) / lengths[:, None]
        ends = opening.index_select(0, firsts) + closing.index_select(0, lasts)
        return torch.relu(ends + mean + self.lengths(lengths.clamp(max=LENGTHS_TOLD_APART) - 1))


class Heads(NamedTuple):
    """A row for each label, whose last column is the bias."""

    spans: Tensor  # [label, SPAN_WIDTH + 1]: whether a span is a mention
    words: Tensor  # [label, hidden + 1]: whether a word lies in one


def logits(vectors: Tensor, head: Tensor) -> Tensor:
    return nn.functional.linear(vectors, head[:, :-1], head[:, -1])


class NameLayer(nn.Module):
    """A label's heads, from the embedding of its name."""

    def __init__(self, hidden: int) -> None:
        super().__init__()
        self._widths = [SPAN_WIDTH + 1, hidden + 1]
        self.dropout = nn.Dropout(0.15)
        self.direct = nn.Linear(hidden, sum(self._widths))
        self.inner = nn.Linear(hidden, NAME_WIDTH)
        self.outer = nn.Linear(NAME_WIDTH, sum(self._widths), bias=False)

    def forward(self, names: Tensor) -> Heads:
        dropped = self.dropout(names)
        rows = self.direct(dropped) + self.outer(nn.functional.gelu(self.inner(dropped)))
        heads = (part * part.shape[1] ** -0.5 for part in rows.split(self._widths, dim=1))
        return Heads(*(torch.cat([head[:, :-1], 8 * head[:, -1:] + PRIOR_LOGIT], dim=1) for head in heads))


class NameEncoder:
    """The encoder as it was published, which knows more names than the foundation's corpora have."""

    def __init__(self, encoder: Pretrained) -> None:
        self._model, self._tokenizer = (
            encoder.load(AutoModel, dtype=torch.float32),
            encoder.load(AutoTokenizer),
        )
        self.hidden: int = self._model.config.hidden_size

    @torch.no_grad()
    def __call__(self, name: str) -> Tensor:
        states = self._model(**self._tokenizer(name, return_tensors="pt", truncation=True)).last_hidden_state
        return nn.functional.layer_norm(states[0].mean(dim=0), [self.hidden])
