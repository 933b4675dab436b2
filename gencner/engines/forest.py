"""Running a causal model over many growing trees, each node exactly once.

The new nodes of all trees go through the model as one unpadded sequence. Only attention needs to know
which tree a node is from, so it alone works on a padded batch, which is also the key-value cache.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad, scaled_dot_product_attention
from transformers import AttentionInterface

from gencner.generator.tree import Tree

ATTENTION = "gencner_forest"
_SPARE_NODES = 16
_NODES_PER_CPU_PASS = 512  # so that the activations stay in the processor's cache


class Forest:
    """The model must have been loaded with ATTENTION as its attention implementation.

    `before_pass` is told which tree each token of a forward pass is from.
    """

    def __init__(self, model: Any, size: int, before_pass: Callable[[list[int]], None]) -> None:
        self.trees = [Tree() for _ in range(size)]
        self.states: list[list[Tensor]] = [[] for _ in range(size)]
        """For each tree, the last hidden state of every node that has been computed."""
        self.model, self._before_pass = model, before_pass
        self._cache: dict[int, Tensor] = {}  # by layer: [key or value, tree, node, head, width]

    def compute_new_nodes(self) -> None:
        most = _NODES_PER_CPU_PASS if self.model.device.type == "cpu" else math.inf
        grown: list[int] = []
        nodes = 0
        for row, tree in enumerate(self.trees):
            if new := len(tree) - len(self.states[row]):
                if nodes >= most:
                    self._compute(grown)
                    grown, nodes = [], 0
                grown.append(row)
                nodes += new
        if grown:
            self._compute(grown)

    def _compute(self, grown: Sequence[int]) -> None:
        step = _Step(self, grown)
        rows = step.rows.tolist()
        self._before_pass(rows)
        output = self.model.base_model(
            input_ids=step.tokens[None], position_ids=step.depths[None], use_cache=False, forest_step=step
        )
        for row, state in zip(rows, output.last_hidden_state[0], strict=True):
            self.states[row].append(state)

    def cache(self, layer: int, nodes: int, like: Tensor) -> Tensor:
        """A layer's keys and values, with room for this many nodes of every tree."""
        if layer not in self._cache:
            self._cache[layer] = like.new_zeros(2, len(self.trees), nodes + _SPARE_NODES, *like.shape[1:])
        elif (lacking := nodes - self._cache[layer].shape[2]) > 0:
            self._cache[layer] = pad(self._cache[layer], (0, 0, 0, 0, 0, lacking + _SPARE_NODES))
        return self._cache[layer]


class _Step:
    """One forward pass: where each new node belongs, and what it may attend to."""

    def __init__(self, forest: Forest, grown: Sequence[int]) -> None:
        self._forest, self._longest = forest, max(map(len, forest.trees))
        self._nodes = max(len(forest.trees[row]) for row in grown)
        most_new = max(len(forest.trees[row]) - len(forest.states[row]) for row in grown)
        visible = np.zeros((len(grown), 1, most_new, self._nodes), dtype=np.bool_)
        visible[..., 0] = True  # padding must attend to something
        table = []
        for place, row in enumerate(grown):
            tree, known = forest.trees[row], len(forest.states[row])
            visible[place, 0, : len(tree) - known, : len(tree)] = tree.visibility()[known:]
            table += [
                (tree.tokens[n], tree.depths[n], row, n, place, n - known) for n in range(known, len(tree))
            ]
        device = forest.model.device
        columns = torch.tensor(table, device=device).T.contiguous()
        self.tokens, self.depths, self.rows, self._slots, self._places, self._offsets = columns
        is_run = grown[-1] - grown[0] < len(grown)  # a slice of the cache needs no copy
        self._grown = slice(grown[0], grown[-1] + 1) if is_run else torch.tensor(grown, device=device)
        self._visible = torch.from_numpy(visible).to(device)

    def attend(self, layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float | None) -> Tensor:
        """The arguments and the result are [new node, head, width]."""
        cache = self._forest.cache(layer, self._longest, like=key)
        cache[:, self.rows, self._slots] = torch.stack([key, value])
        keys, values = cache[:, self._grown, : self._nodes].transpose(2, 3)
        queries = query.new_zeros(self._visible.shape[0], self._visible.shape[2], *query.shape[1:])
        queries[self._places, self._offsets] = query
        attended = scaled_dot_product_attention(
            queries.transpose(1, 2), keys, values, self._visible, scale=scale, enable_gqa=True
        )
        return attended.transpose(1, 2)[self._places, self._offsets]


def _attention(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: None,
    *,
    forest_step: _Step,
    scaling: float | None = None,
    **_: Any,
) -> tuple[Tensor, None]:
    query, key, value = (tensor[0].transpose(0, 1) for tensor in (query, key, value))
    return forest_step.attend(module.layer_idx, query, key, value, scaling)[None], None


AttentionInterface.register(ATTENTION, _attention)
