"""Running a causal model over many growing trees, each node exactly once.

The new nodes of all trees go through the model as one unpadded sequence. Only attention needs to know
which tree a node is from, so it alone works on a padded batch, gathered from the key-value cache.
"""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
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
        self.model, self._adapters, self._assign = model, adapters, assign
        self.slots: list[list[int]] = [[] for _ in adapters]
        """For each tree, where its computed nodes are in the cache, which fills in the order of computing."""
        self._states: list[Tensor] = []  # by slot
        self._cache: dict[int, Tensor] = {}  # by layer: [slot, key or value, head, width]
        self._filled = 0
        self._root_slots: dict[tuple[str, int], int] = {}  # by adapter and token

    def state(self, row: int, node: int) -> Tensor:
        """A computed node's last hidden state."""
        return self._states[self.slots[row][node]]

    def compute_new_nodes(self) -> None:
        for planned in self._passes():
            new = [(row, node) for row, nodes in planned.items() for node in nodes]
            self._assign([self._adapters[row] for row, _ in new])
            table = [(self.trees[row].tokens[node], self.trees[row].depths[node]) for row, node in new]
            tokens, depths = torch.tensor(table, device=self.model.device).T.contiguous()
            step = _Step(self, planned)
            output = self.model.base_model(
                input_ids=tokens[None], position_ids=depths[None], use_cache=False, forest_step=step
            )
            self._states += output.last_hidden_state[0].unbind()

    def _passes(self) -> Iterator[dict[int, range]]:
        """The nodes of each tree that a pass takes, each given its slot. A pass may end within a tree."""
        most = _NODES_PER_CPU_PASS if self.model.device.type == "cpu" else sys.maxsize
        planned: dict[int, range] = {}
        nodes = total = longest = 0
        for row, (tree, slots) in enumerate(zip(self.trees, self.slots, strict=True)):
            if len(tree) and not slots:
                self._share_root(row)
            while len(slots) < len(tree):
                padded = (len(planned) + 1) * max(longest, len(tree))
                if nodes == most or padded > _MOST_PADDING * (total + len(tree)):
                    yield planned
                    planned, nodes, total, longest = {}, 0, 0, 0
                count = min(len(tree) - len(slots), most - nodes)
                planned[row] = range(len(slots), len(slots) + count)
                slots += range(self._filled, self._filled + count)
                self._filled += count
                nodes, total, longest = nodes + count, total + len(tree), max(longest, len(tree))
        if planned:
            yield planned

    def _share_root(self, row: int) -> None:
        """Texts start alike, and in an excerpt that one token is a fair share of the work."""
        slot = self._root_slots.setdefault((self._adapters[row], self.trees[row].tokens[0]), self._filled)
        if slot < self._filled:
            self.slots[row].append(slot)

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

    def __init__(self, forest: TreeKVCache, planned: Mapping[int, range]) -> None:
        self._forest = forest
        new = np.array([len(nodes) for nodes in planned.values()])
        longest = max(nodes.stop for nodes in planned.values())
        slots = np.zeros((len(planned), longest), dtype=np.int64)
        visible = np.zeros((len(planned), 1, new.max(), longest), dtype=np.bool_)
        visible[..., 0] = True  # padding must attend to something
        for place, (row, nodes) in enumerate(planned.items()):
            first, end = nodes.start, nodes.stop
            slots[place, :end] = forest.slots[row]
            visible[place, 0, : len(nodes), :end] = forest.trees[row].visibility()[first:end, :end]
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
