"""The foundation's layers, which make an expert from the names of its labels alone."""

import re
from collections.abc import Sequence

import torch
from safetensors.torch import load_file
from torch import nn

from gencner.spanfilter.experts import Expert
from gencner.spanfilter.layers import NameEncoder, NameLayer, SpanLayer, logits
from gencner.store.manifest import NAME_LAYERS, TrunkRef
from gencner.store.pretrained import locate
from gencner.store.store import Store

GATE_MARGIN = 5.0  # in log-odds: a word passes unless the foundation is this sure that it lies in no mention
LINK_FLOOR = -3.0
LONGEST = 12
TYPICAL_MENTIONS = "mentions"  # the vectors of some mentions of every kind, saved with the layers
LEAST_COMMONNESS = 0.01  # or a label that is never right would win wherever it is least wrong

# The tags that corpora commonly use, which say little to an encoder.
_TAGS = {"per": "person", "pers": "person", "org": "organization", "loc": "location", "misc": "other name"}
_TAGS |= {"gpe": "country or city", "norp": "nationality", "fac": "facility", "prod": "product"}


class ExpertsByName:
    def __init__(self, store: Store, foundation: TrunkRef) -> None:
        assert foundation.weights
        self._embed = NameEncoder(locate(foundation.encoder, store.root))
        spans, self._heads = SpanLayer(self._embed.hidden), NameLayer(self._embed.hidden).eval()
        saved = load_file(store.verified(foundation.weights) / NAME_LAYERS)
        self._mentions = saved.pop(TYPICAL_MENTIONS).float()
        nn.ModuleDict({"spans": spans, "names": self._heads}).load_state_dict(saved)
        self._parts, self._lengths = (each.weight.detach().numpy() for each in (spans.parts, spans.lengths))

    @torch.no_grad()
    def __call__(self, names: Sequence[str]) -> Expert:
        """A name may be followed by a colon and a description."""
        heads = [self._heads(self._embed(in_plain_words(name))[None]) for name in names]
        head, gate = (torch.cat(rows) for rows in zip(*heads, strict=True))
        commonness = logits(self._mentions, head).sigmoid().mean(dim=0).numpy() + LEAST_COMMONNESS
        gate[:, -1] += GATE_MARGIN
        return Expert(
            self._parts, self._lengths, head.numpy(), gate.numpy(), LINK_FLOOR, LONGEST, False, commonness
        )


def in_plain_words(name: str) -> str:
    """`Side_Effect`, `sideEffect` and `side-effect` all become `side effect`."""
    plain = re.sub(r"[_-]+|(?<=[a-z]{2})(?=[A-Z][a-z])", " ", name).lower().strip()
    return _TAGS.get(plain, plain)
