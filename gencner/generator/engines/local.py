"""The local engine: transformers, with each sentence's branches packed into one tree."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import torch
from torch import Tensor

from gencner.entities import Precision
from gencner.generator.engines.interface import Adapter, Complete, Completion, Request
from gencner.generator.engines.loras import Loras
from gencner.generator.engines.tree_cache import ATTENTION, TreeKVCache
from gencner.generator.model import load_base_model
from gencner.store.pretrained import Pretrained
from gencner.system import hardware
from gencner.system.linear import speed_up_linear_layers

FREE_NODES_PER_PASS = 24
FREE_PREDICTIONS = 40
MAX_GUESSED_TOKENS = 6
PREDICTIONS_AT_ONCE = 256  # each has a score for every token of the vocabulary


class LocalEngine:
    def __init__(
        self, base_model: Pretrained, *, load_in_4bit: bool = False, precision: Precision = "auto"
    ) -> None:
        dtype = hardware.generator_dtype(precision)
        self._model = load_base_model(base_model, dtype, load_in_4bit=load_in_4bit, attention=ATTENTION)
        speed_up_linear_layers(self._model)
        self._loras = Loras(self._model)
        self.session_tokens = 16_384 if self._model.device.type == "cuda" else 2_048

    @property
    def loaded(self) -> set[str]:
        return set(self._loras.loaded)

    def load(self, adapters: Iterable[Adapter]) -> None:
        for adapter in adapters:
            if adapter.name not in self._loras.loaded:
                self._loras.load(adapter)

    def unload(self, adapters: Iterable[Adapter]) -> None:
        for adapter in adapters:
            self._loras.loaded.pop(adapter.name, None)

    def close(self) -> None:
        """The weights go with the last reference to the engine."""

    @contextmanager
    def session(self) -> Iterator[Complete]:
        """The first round settles the session's texts: later ones may only come back to those."""
        decoder: _Decoder | None = None

        @torch.inference_mode()
        def complete(requests: Sequence[Request]) -> list[Completion]:
            nonlocal decoder
            decoder = decoder or _Decoder(self._model, self._loras, requests)
            return decoder.complete(requests)

        yield complete


_Place = tuple[int, int]
"""A tree's row, and one of its nodes."""


@dataclass(slots=True)
class _Cursor:
    """How far one request has come: `node` of tree `row` predicts its next token."""

    request: Request
    row: int
    node: int
    tokens: list[int] = field(default_factory=list)
    logprobs: list[float] = field(default_factory=list)

    @property
    def place(self) -> _Place:
        return self.row, self.node


class _Decoder:
    """Greedy decoding, with a tree for each adapter and text.

    All adapters share each forward pass, and a step onto a node that a draft has computed costs none.
    """

    def __init__(self, model: Any, loras: Loras, first_round: Iterable[Request]) -> None:
        roots = list(dict.fromkeys((request.adapter.name, request.text) for request in first_round))
        self._rows = {root: row for row, root in enumerate(roots)}
        self._forest = TreeKVCache(model, [adapter for adapter, _ in roots], loras.assign)
        self._text_ends = [tree.add(text) for tree, (_, text) in zip(self._forest.trees, roots, strict=True)]
        self._output_layer = model.get_output_embeddings()
        self._greedy: dict[_Place, tuple[int, float]] = {}  # the likeliest token, and its log-probability

    def complete(self, requests: Sequence[Request]) -> list[Completion]:
        cursors = [self._start(request) for request in requests]
        running = cursors
        while running:
            ready = [cursor for cursor in running if cursor.node < len(self._forest.slots[cursor.row])]
            if not ready:
                self._guess_ahead(running)
                self._forest.compute_new_nodes()
                continue
            self._advance(ready[:PREDICTIONS_AT_ONCE])
            running = [cursor for cursor in running if not _is_finished(cursor)]
        return [Completion(tuple(cursor.tokens), tuple(cursor.logprobs)) for cursor in cursors]

    def _start(self, request: Request) -> _Cursor:
        row = self._rows[request.adapter.name, request.text]
        tree, text_end = self._forest.trees[row], self._text_ends[row]
        for draft in request.drafts:
            tree.add(draft, below=text_end)
        return _Cursor(request, row, tree.add(request.branch, below=text_end))

    def _guess_ahead(self, cursors: Sequence[_Cursor]) -> None:
        """A nearly empty pass costs as much as a small one, so fill it with the text that follows."""
        reach = min(MAX_GUESSED_TOKENS, FREE_NODES_PER_PASS // len(cursors) - 1)
        for cursor in cursors:
            tree, text = self._forest.trees[cursor.row], cursor.request.text[1:]  # past the lead-in
            is_copying = cursor.tokens or cursor.request.allowed
            if reach > 0 and is_copying and tree.tokens[cursor.node] in text:
                after = text.index(tree.tokens[cursor.node]) + 1
                tree.add(text[after : after + reach], below=cursor.node)

    def _predict(self, cursors: Sequence[_Cursor]) -> dict[_Place, Tensor]:
        """The output layer reads all its weights for a few nodes too, so drafted ones below them join in."""
        asked = [c.place for c in cursors if c.request.allowed or c.place not in self._greedy]
        if not asked:
            return {}
        drafted = (place for above in asked for place in self._below(*above) if place not in self._greedy)
        places = [*dict.fromkeys([*asked, *islice(drafted, max(0, FREE_PREDICTIONS - len(asked)))])]
        states = torch.stack([self._forest.state(*place) for place in places])
        logprobs = self._output_layer(states).float().log_softmax(dim=-1)
        best = logprobs.max(dim=-1)
        self._greedy |= zip(
            places, zip(best.indices.tolist(), best.values.tolist(), strict=True), strict=True
        )
        return dict(zip(places, logprobs, strict=True))

    def _below(self, row: int, node: int) -> Iterator[_Place]:
        """The descendants that have been computed."""
        parents, family = self._forest.trees[row].parents, {node}
        for later in range(node + 1, len(self._forest.slots[row])):
            if parents[later] in family:
                family.add(later)
                yield row, later

    def _advance(self, cursors: Sequence[_Cursor]) -> None:
        logprobs = self._predict(cursors)
        for cursor in cursors:
            token, logprob = self._greedy[cursor.place]
            if allowed := cursor.request.allowed:
                token = allowed[int(logprobs[cursor.place][list(allowed)].argmax())]
                logprob = float(logprobs[cursor.place][token])
            cursor.tokens.append(token)
            cursor.logprobs.append(logprob)
            if not _is_finished(cursor):
                cursor.node = self._forest.trees[cursor.row].add([token], below=cursor.node)


def _is_finished(cursor: _Cursor) -> bool:
    return cursor.tokens[-1:] == [cursor.request.stop] or len(cursor.tokens) >= cursor.request.max_tokens
