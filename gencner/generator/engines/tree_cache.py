"""Running a causal model over many growing trees, each node exactly once.

The new nodes of all trees go through the model as one unpadded sequence. Only attention needs to know
which tree a node is from, so it alone works on a padded batch, gathered from the key-value cache.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface

from gencner.generator.tree import Tree

ATTENTION = "gencner_forest"
_CACHE_HEADROOM = 1.5
_MOST_PADDING = 3  # attention gives every tree of a pass as much room as the longest
_NODES_PER_CPU_PASS = 768  # so that the activations stay in the processor's cache


class TreeKVCache:
    """The model must have been loaded with ATTENTION as its attention implementation.

    There is a tree for each of `adapters`. `assign` is told the adapter of each token of a forward pass.
    """

    def __init__(self, model: Any, adapters: Sequence[str], assign: Callable[[list[str]], None]) -> None:
        self.trees = [Tree() for _ in adapters]
        self.states: list[list[Tensor]] = [[] for _ in adapters]
        """For each tree, the last hidden state of every node that has been computed."""
        self.model, self._adapters, self._assign = model, adapters, assign
        self.slots: list[list[int]] = [[] for _ in adapters]
        """For each tree, where those nodes are in the cache, which is filled in the order of computing."""
        self._cache: dict[int, Tensor] = {}  # by layer: [slot, key or value, head, width]
        self._filled = 0
        self._first_with_root: dict[tuple[str, int], int] = {}

    def compute_new_nodes(self) -> None:
        most = _NODES_PER_CPU_PASS if self.model.device.type == "cpu" else math.inf
        grown: list[int] = []
        nodes = total = longest = 0
        for row, tree in enumerate(self.trees):
            if len(tree) and not self.states[row]:
                self._borrow_root(row)
            if new := len(tree) - len(self.states[row]):
                padded = (len(grown) + 1) * max(longest, len(tree))
                if grown and (nodes + new > most or padded > _MOST_PADDING * (total + len(tree))):
                    self._compute(grown)
                    grown, nodes, total, longest = [], 0, 0, 0
                grown.append(row)
                nodes, total, longest = nodes + new, total + len(tree), max(longest, len(tree))
        if grown:
            self._compute(grown)

    def _borrow_root(self, row: int) -> None:
        """Texts start alike, and in an excerpt that one token is a fair share of the work."""
        first = self._first_with_root.setdefault((self._adapters[row], self.trees[row].tokens[0]), row)
        self.slots[row], self.states[row] = self.slots[first][:1], self.states[first][:1]

    def _compute(self, grown: Sequence[int]) -> None:
        new = [(row, node) for row in grown for node in range(len(self.states[row]), len(self.trees[row]))]
        for slot, (row, _) in enumerate(new, start=self._filled):
            self.slots[row].append(slot)
        self._filled += len(new)
        self._assign([self._adapters[row] for row, _ in new])
        table = [(self.trees[row].tokens[node], self.trees[row].depths[node]) for row, node in new]
        tokens, depths = torch.tensor(table, device=self.model.device).T.contiguous()
        output = self.model.base_model(
            input_ids=tokens[None], position_ids=depths[None], use_cache=False, forest_step=_Step(self, grown)
        )
        for (row, _), state in zip(new, output.last_hidden_state[0], strict=True):
            self.states[row].append(state)

    def remember(self, layer: int, entries: Tensor) -> Tensor:
        """Add this pass's keys and values to a layer's cache, and return that."""
        cache, earlier = self._cache.get(layer, entries[:0]), self._filled - len(entries)
        if len(cache) < self._filled:
            room = round(_CACHE_HEADROOM * sum(map(len, self.trees)))
            self._cache[layer] = entries.new_empty(room, *entries.shape[1:])
            self._cache[layer][:earlier] = cache[:earlier]
        self._cache[layer][earlier : self._filled] = entries
        return self._cache[layer]


class _Step:
    """One forward pass: where each new node stands in the padded batch, and what it may attend to."""

    def __init__(self, forest: TreeKVCache, grown: Sequence[int]) -> None:
        self._forest = forest
        sizes = np.array([len(forest.trees[row]) for row in grown])
        new = sizes - [len(forest.states[row]) for row in grown]
        slots = np.zeros((len(grown), sizes.max()), dtype=np.int64)
        visible = np.zeros((len(grown), 1, new.max(), sizes.max()), dtype=np.bool_)
        visible[..., 0] = True  # padding must attend to something
        for place, row in enumerate(grown):
            slots[place, : sizes[place]] = forest.slots[row]
            visible[place, 0, : new[place], : sizes[place]] = forest.trees[row].visibility()[-new[place] :]
        places, offsets = np.nonzero(np.arange(new.max()) < new[:, None])
        self._slots, self._visible, self._places, self._offsets = (
            torch.from_numpy(array).to(forest.model.device) for array in (slots, visible, places, offsets)
        )

    def attend(self, layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float | None) -> Tensor:
        """The arguments and the result are [new node, head, width]."""
        cache = self._forest.remember(layer, torch.stack([key, value], dim=1))
        gathered = cache.index_select(0, self._slots.flatten()).unflatten(0, self._slots.shape)
        keys, values = gathered.permute(2, 0, 3, 1, 4)
        trees, _, longest, _ = self._visible.shape
        queries = query.new_zeros(trees, longest, *query.shape[1:])
        queries[self._places, self._offsets] = query
        # CUDA's fast kernels take no mask with grouped heads, so the heads of a group become more queries.
        grouped = queries.transpose(1, 2).reshape(trees, key.shape[1], -1, query.shape[-1])
        visible = self._visible.repeat(1, 1, query.shape[1] // key.shape[1], 1)
        attended = scaled_dot_product_attention(grouped, keys, values, visible, scale=scale)
        return attended.reshape(trees, query.shape[1], longest, -1)[self._places, :, self._offsets]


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
