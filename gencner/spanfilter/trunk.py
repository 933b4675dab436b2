"""The trunk: an encoder that gives each word a state, with FSE's fast expert on top."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save
from torch import Tensor, nn
from transformers import AutoModel, AutoTokenizer

from gencner.corpus.examples import Example
from gencner.errors import InputError, StoreError
from gencner.spanfilter.pieces import PieceEncoder, Pieces, Shape, cut_links
from gencner.spanfilter.spans import Encoded
from gencner.store.pretrained import Pretrained
from gencner.system import hardware
from gencner.system.disk import write_atomically
from gencner.text.words import Gap

LINK_WIDTH = 50
BATCH_WORDS = 512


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
        self.gaps = nn.Embedding.from_pretrained(
            torch.zeros(len(Gap), embeddings.embedding_dim), freeze=False, padding_idx=0
        )
        nn.init.zeros_(self.shapes.weight)
        self.hidden: int = self.encoder.config.hidden_size
        self.encode = PieceEncoder(encoder.load(AutoTokenizer).backend_tokenizer)

    def learned_weights(self) -> dict[str, nn.Parameter]:
        return {name: weight for name, weight in self.named_parameters() if weight.requires_grad}

    def rates(self, encoder: float, rest: float) -> list[tuple[float, list[nn.Parameter]]]:
        weights = self.learned_weights()
        return [
            (encoder, [weight for name, weight in weights.items() if name.startswith("encoder.")]),
            (rest, [weight for name, weight in weights.items() if not name.startswith("encoder.")]),
        ]

    def pieces_in(self, example: Example) -> int:
        return self.encode.length(example.words)

    def inputs(self, pieces: Pieces) -> list[Tensor]:
        return [torch.from_numpy(array).to(self.shapes.weight.device) for array in pieces]

    def read(
        self,
        ids: Tensor,
        shapes: Tensor,
        gaps: Tensor,
        firsts: Tensor,
        *,
        padded: bool = True,
        **options: bool,
    ) -> tuple[Tensor, Any]:
        """The vectors [sentence, word, hidden], and the encoder's whole output under `options`."""
        embedded = self.encoder.get_input_embeddings()(ids) + self.shapes(shapes) + self.gaps(gaps)
        mask = shapes != Shape.NONE if padded else None
        output = self.encoder(inputs_embeds=embedded, attention_mask=mask, **options)
        hidden = output.last_hidden_state
        return hidden.gather(1, firsts[..., None].expand(-1, -1, hidden.shape[-1])), output


class Trunk(WordEncoder):
    def __init__(self, encoder: Pretrained, seed: int = 0) -> None:
        super().__init__(encoder, seed)
        self.fast_expert = nn.Linear(self.hidden, 2 * LINK_WIDTH)
        self.to(hardware.device())

    @classmethod
    def load(cls, encoder: Pretrained, weights: Path | None) -> "Trunk":
        """Without `weights` it is the plain encoder, whose fast expert has no opinion: every link is 0."""
        trunk = cls(encoder)
        if weights is None:
            nn.init.zeros_(trunk.fast_expert.weight)
            nn.init.zeros_(trunk.fast_expert.bias)
            return trunk.eval()
        saved = {"gaps.weight": trunk.gaps.weight.data} | load_file(weights)  # format 2 knew no gaps
        for name, parameter in trunk.learned_weights().items():
            if name not in saved or saved[name].shape != parameter.shape:
                raise StoreError(
                    f"The weights in {weights.parent} do not fit {encoder.name}: expected {name} of shape "
                    f"{list(parameter.shape)}. Restore manifest.json from a backup."
                )
            parameter.data.copy_(saved[name])
        return trunk.eval()

    def save(self, path: Path) -> None:
        weights = {name: weight.data.half().contiguous() for name, weight in self.learned_weights().items()}
        write_atomically(path, save(weights))

    def links(self, states: Tensor) -> Tensor:
        """[sentence, word - 1]"""
        # Products of two projections need full precision, and each carries half of the 1/sqrt(LINK_WIDTH).
        with torch.autocast(states.device.type, enabled=False):
            left, right = (self.fast_expert(states.float()) * LINK_WIDTH**-0.25).chunk(2, dim=-1)
            # Not a sum of products, whose rounding in ONNX Runtime depends on the batch.
            return torch.flatten(left[:, :-1, None] @ right[:, 1:, :, None], 1)

    def end_to_end(self, passages: Sequence[Sequence[str]]) -> tuple[Tensor, Tensor]:
        """The states and links of `Encoded`, in a form that can be differentiated."""
        pieces = self.encode(passages)
        states, _ = self.read(*self.inputs(pieces))
        device = states.device
        lengths = torch.tensor([len(words) for words in passages], device=device)
        real = torch.arange(states.shape[1], device=device) < lengths[:, None]
        cut = torch.from_numpy(cut_links(pieces, passages)).to(device)
        links = nn.functional.pad(self.links(states), (0, 1)).masked_fill(cut, -torch.inf)
        return states[real].float(), links[real]

    @torch.inference_mode()
    def run(self, passages: Sequence[Sequence[str]]) -> Iterator[tuple[int, Encoded]]:
        for batch in _of_like_length(passages):
            own = [passages[at] for at in batch]
            states, links = (flat.cpu().split([len(words) for words in own]) for flat in self.end_to_end(own))
            for at, own_states, own_links in zip(batch, states, links, strict=True):
                yield at, Encoded(own_states.numpy(), own_links.numpy())


def _of_like_length(passages: Sequence[Sequence[str]]) -> Iterator[list[int]]:
    """Batches of positions."""
    batch: list[int] = []
    for at in sorted(range(len(passages)), key=lambda at: len(passages[at])):
        if batch and (len(batch) + 1) * len(passages[at]) > BATCH_WORDS:
            yield batch
            batch = []
        batch.append(at)
    if batch:
        yield batch
