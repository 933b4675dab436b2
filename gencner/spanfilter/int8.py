"""The filter with int8 weights, on ONNX Runtime. It needs neither torch nor transformers."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby, islice
from pathlib import Path

from tokenizers import Tokenizer

from gencner.spanfilter.pieces import PieceEncoder
from gencner.spanfilter.scoring import Outputs, SpanFilter, unpadded
from gencner.system import hardware

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # it reports usage otherwise, from its import on

import onnxruntime

GRAPH = "filter.onnx"
TOKENIZER = "tokenizer.json"
PIECES_PER_RUN = 192  # so that the activations stay in the processor's cache
RUNS_AHEAD = 64  # their vectors wait in memory to be scored
_ERRORS_ONLY = 3


class ConversionError(Exception):
    """The filter has no faithful int8 form."""


def open_session(graph: Path | bytes) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = _ERRORS_ONLY
    return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])


def load_filter(folder: Path, labels: Sequence[str]) -> SpanFilter:
    """A run takes sentences of as many pieces each, so none is padded, and each thread takes its own runs."""
    session = open_session(folder / GRAPH)
    encode = PieceEncoder(Tokenizer.from_file(str(folder / TOKENIZER)))

    def run_batch(sentences: Sequence[Sequence[str]]) -> Iterator[Outputs]:
        links, starts, ends = session.run(None, encode(sentences)._asdict())
        return unpadded(links, starts, ends, sentences)

    def run(sentences: Sequence[Sequence[str]]) -> Iterator[tuple[int, Outputs]]:
        pending = _of_equal_length([encode.length(words) for words in sentences])
        with ThreadPoolExecutor(hardware.threads()) as pool:
            while batches := list(islice(pending, RUNS_AHEAD)):
                own = [[sentences[at] for at in batch] for batch in batches]
                for batch, outputs in zip(batches, pool.map(run_batch, own), strict=True):
                    yield from zip(batch, outputs, strict=True)

    return SpanFilter(run, tuple(labels))


def _of_equal_length(lengths: Sequence[int]) -> Iterator[list[int]]:
    longest_first = sorted(range(len(lengths)), key=lambda at: -lengths[at])
    for length, group in groupby(longest_first, key=lengths.__getitem__):
        while batch := list(islice(group, max(1, PIECES_PER_RUN // (length + 2)))):
            yield batch
