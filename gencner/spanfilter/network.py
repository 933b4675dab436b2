"""The filter's weights, and FSE's formulas in a form that can be differentiated."""

import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch
from safetensors.torch import load_file, save
from torch import Tensor, nn
from transformers import AutoModel, AutoTokenizer

from gencner.corpus.examples import Example
from gencner.errors import InputError, StoreError
from gencner.spanfilter.pieces import PieceEncoder, Pieces, Shape
from gencner.spanfilter.scoring import SOFTMIN_TEMPERATURE, Outputs, SpanFilter, unpadded
from gencner.store.pretrained import Pretrained
from gencner.system import hardware
from gencner.system.disk import write_atomically

WEIGHTS = "filter.safetensors"
WIDTH = 50
BATCH_WORDS = 512
_ABSENT = -1e4  # finite, so that gradients are never NaN


class Vectors(NamedTuple):
    links: Tensor  # [sentence, word - 1]
    starts: Tensor  # [sentence, label, word, WIDTH]
    ends: Tensor  # [sentence, label, word, WIDTH]
    words: Tensor  # [sentence, word, hidden]
    attention: Sequence[Tensor] = ()  # for each layer, if asked for


class WordEncoder(nn.Module):
    """A vector for each word. The word embeddings stay frozen, so a store need not hold them."""

    def __init__(self, encoder: Pretrained, seed: int = 0) -> None:
        super().__init__()
        self.encoder = encoder.load(AutoModel, dtype=torch.float32)
        if getattr(self.encoder.config, "is_encoder_decoder", False):
            raise InputError(f"{encoder.name} has a decoder. For --encoder, name a BERT-like model.")
        if hasattr(self.encoder, "pooler"):
            self.encoder.pooler = None
        embeddings = self.encoder.get_input_embeddings().requires_grad_(False)
        torch.manual_seed(seed)
        self.shapes = nn.Embedding(len(Shape), embeddings.embedding_dim)
        nn.init.zeros_(self.shapes.weight)
        self.dropout = nn.Dropout(0.1)
        self.encode = PieceEncoder(encoder.load(AutoTokenizer).backend_tokenizer)

    def learned_weights(self) -> dict[str, nn.Parameter]:
        return {name: weight for name, weight in self.named_parameters() if weight.requires_grad}

    def pieces_in(self, example: Example) -> int:
        return self.encode.length(example.words)

    def inputs(self, pieces: Pieces) -> list[Tensor]:
        return [torch.from_numpy(array).to(self.shapes.weight.device) for array in pieces]

    def read(
        self, ids: Tensor, shapes: Tensor, firsts: Tensor, *, padded: bool = True, **options: bool
    ) -> tuple[Tensor, Any]:
        """The vectors [sentence, word, hidden], and the encoder's whole output under `options`."""
        embedded = self.encoder.get_input_embeddings()(ids) + self.shapes(shapes)
        mask = shapes != Shape.NONE if padded else None
        output = self.encoder(inputs_embeds=embedded, attention_mask=mask, **options)
        hidden = output.last_hidden_state
        return hidden.gather(1, firsts[..., None].expand(-1, -1, hidden.shape[-1])), output


class FilterNetwork(WordEncoder):
    def __init__(self, encoder: Pretrained, seed: int = 0) -> None:
        super().__init__(encoder, seed)
        self.fast_expert = nn.Linear(self.encoder.config.hidden_size, 2 * WIDTH)
        self.slow_experts = nn.ModuleDict()
        self.labels: list[str] = []
        self.to(hardware.device())

    @classmethod
    def load(cls, encoder: Pretrained, folder: Path, tasks: Mapping[str, Sequence[str]]) -> "FilterNetwork":
        """`tasks` gives each task's labels. The saved slow experts of other tasks are left out."""
        network = cls(encoder)
        for name, labels in tasks.items():
            network.add_task(name, labels)
        saved = load_file(folder / WEIGHTS)
        for name, parameter in network.learned_weights().items():
            if name not in saved or saved[name].shape != parameter.shape:
                raise StoreError(
                    f"The filter in {folder} does not fit {encoder.name} and the store's labels: expected "
                    f"{name} of shape {list(parameter.shape)}. Restore manifest.json from a backup."
                )
            parameter.data.copy_(saved[name])
        return network.eval()

    def save(self, folder: Path) -> None:
        weights = {name: weight.data.half().contiguous() for name, weight in self.learned_weights().items()}
        write_atomically(folder / WEIGHTS, save(weights))

    def add_task(self, name: str, labels: Sequence[str]) -> None:
        expert = nn.Linear(self.encoder.config.hidden_size, 2 * WIDTH * len(labels))
        nn.init.zeros_(expert.bias)
        self.slow_experts[f"task-{name}"] = expert.to(self.shapes.weight.device)
        self.labels += labels

    def start_from_prior(self, task: str, logit: float) -> None:
        """Have an untrained slow expert score every span near `logit`, which is not above 0.

        From even odds, the quickest way to reject nearly every span is for the encoder to give all words the
        same vector. Where mentions are rare, it never recovers.
        """
        bias = self.slow_experts[f"task-{task}"].get_parameter("bias").data
        starts, ends = bias.view(-1, 2, WIDTH).unbind(dim=1)
        starts.fill_(math.sqrt(-logit / math.sqrt(WIDTH)))
        ends.copy_(-starts)

    def forward(
        self, ids: Tensor, shapes: Tensor, firsts: Tensor, attention: bool = False, padded: bool = True
    ) -> Vectors:
        words, output = self.read(ids, shapes, firsts, padded=padded, output_attentions=attention)
        # Products of two projections need full precision, and each carries half of the 1/sqrt(WIDTH).
        with torch.autocast(words.device.type, enabled=False):
            dropped = self.dropout(words.float())
            left, right = (self.fast_expert(dropped) * WIDTH**-0.25).chunk(2, dim=-1)
            slow = torch.cat([expert(dropped) for expert in self.slow_experts.values()], dim=-1)
            by_label = (slow * WIDTH**-0.25).unflatten(-1, (-1, 2 * WIDTH)).transpose(1, 2)
            starts, ends = by_label.chunk(2, dim=-1)
            # Not a sum of products, whose rounding in ONNX Runtime depends on the batch.
            links = (left[:, :-1, None] @ right[:, 1:, :, None]).flatten(1)
            return Vectors(links, starts, ends, words, output.attentions or ())

    def as_filter(self) -> SpanFilter:
        @torch.inference_mode()
        def run(sentences: Sequence[Sequence[str]]) -> Iterator[tuple[int, Outputs]]:
            for batch in _of_like_length(sentences):
                own = [sentences[at] for at in batch]
                links, starts, ends = (v.cpu().numpy() for v in self(*self.inputs(self.encode(own)))[:3])
                yield from zip(batch, unpadded(links, starts, ends, own), strict=True)

        return SpanFilter(run, tuple(self.labels))


def _of_like_length(sentences: Sequence[Sequence[str]]) -> Iterator[list[int]]:
    """Batches of positions."""
    batch: list[int] = []
    for at in sorted(range(len(sentences)), key=lambda at: len(sentences[at])):
        if batch and (len(batch) + 1) * len(sentences[at]) > BATCH_WORDS:
            yield batch
            batch = []
        batch.append(at)
    if batch:
        yield batch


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
