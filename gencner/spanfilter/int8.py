"""A trunk with int8 weights, on ONNX Runtime. It needs neither torch nor transformers."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby, islice
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

from gencner.spanfilter.pieces import PieceEncoder, cut_links
from gencner.spanfilter.spans import Encoded, ReadPassages
from gencner.system import hardware

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # it reports usage otherwise, from its import on

import onnxruntime

GRAPH = "trunk.onnx"
TOKENIZER = "tokenizer.json"
REFUSAL = "refusal.txt"
PIECES_PER_RUN = 192  # so that the activations stay in the processor's cache
RUNS_AHEAD = 64  # their vectors wait in memory to be scored
_ERRORS_ONLY = 3


class ConversionError(Exception):
    """The trunk has no faithful int8 form."""


def open_session(graph: Path | bytes) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = _ERRORS_ONLY
    return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])


def load_trunk(folder: Path) -> ReadPassages:
    """A run takes passages of as many pieces each, so none is padded, and each thread takes its own runs."""
    if (refusal := folder / REFUSAL).exists():
        raise ConversionError(refusal.read_text(encoding="utf-8"))
    session = open_session(folder / GRAPH)
    encode = PieceEncoder(Tokenizer.from_file(str(folder / TOKENIZER)))

    def run_batch(passages: Sequence[Sequence[str]]) -> list[Encoded]:
        pieces = encode(passages)
        states, links = session.run(None, pieces._asdict())
        links = np.where(cut_links(pieces, passages), -np.inf, np.pad(links, ((0, 0), (0, 1))))
        return [Encoded(states[row, :n], links[row, :n]) for row, n in enumerate(map(len, passages))]

    def run(passages: Sequence[Sequence[str]]) -> Iterator[tuple[int, Encoded]]:
        pending = _of_equal_length([encode.length(words) for words in passages])
        with ThreadPoolExecutor(hardware.threads()) as pool:
            while batches := list(islice(pending, RUNS_AHEAD)):
                own = [[passages[at] for at in batch] for batch in batches]
                for batch, outputs in zip(batches, pool.map(run_batch, own), strict=True):
                    yield from zip(batch, outputs, strict=True)

    return run


def _of_equal_length(lengths: Sequence[int]) -> Iterator[list[int]]:
    longest_first = sorted(range(len(lengths)), key=lambda at: -lengths[at])
    for length, group in groupby(longest_first, key=lengths.__getitem__):
        while batch := list(islice(group, max(1, PIECES_PER_RUN // (length + 2)))):
            yield batch
