"""Writing a trained foundation in the form that a store holds."""

import random
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file
from torch import nn

from gencner.corpus.documents import Document
from gencner.corpus.examples import to_examples
from gencner.spanfilter.names import TYPICAL_MENTIONS
from gencner.spanfilter.spans import Spans
from gencner.spanfilter.trunk import Trunk
from gencner.store.manifest import NAME_LAYERS, TRUNK_WEIGHTS
from gencner.text.passages import split_passages

FOUNDATION = "foundation"
SAMPLED_DOCUMENTS = 400


@torch.no_grad()
def save_foundation(trunk: Trunk, layers: nn.ModuleDict, general: Sequence[Document], output: Path) -> None:
    """The mentions of some `general` documents show how common a label is."""
    vectors = []
    for example in to_examples(random.Random(0).sample(general, SAMPLED_DOCUMENTS), split_passages):
        if spans := sorted({(first, end - 1) for first, end, _ in example.spans}):
            vectors.append(layers["spans"](*trunk.end_to_end([example.words]), Spans(*np.array(spans).T)))
    weights = {**layers.state_dict(), TYPICAL_MENTIONS: torch.cat(vectors)}
    trunk.save(output / FOUNDATION / TRUNK_WEIGHTS)
    save_file({name: weight.half() for name, weight in weights.items()}, output / FOUNDATION / NAME_LAYERS)
