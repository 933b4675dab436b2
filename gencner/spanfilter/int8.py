"""The filter with int8 weights, on ONNX Runtime. It needs neither torch nor transformers."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tokenizers import Tokenizer

from gencner import hardware
from gencner.spanfilter.pieces import PieceEncoder, Pieces
from gencner.spanfilter.scoring import Outputs, SpanFilter

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # it reports usage otherwise, from its import on

import onnxruntime

GRAPH = "filter.onnx"
TOKENIZER = "tokenizer.json"
_ERRORS_ONLY = 3


class ConversionError(Exception):
    """The filter has no faithful int8 form."""


def open_session(graph: Path | bytes) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = _ERRORS_ONLY
    return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])


def load_filter(folder: Path, labels: Sequence[str]) -> SpanFilter:
    """Each sentence is a run of its own, on one thread, and the threads take different sentences.

    Activations are rounded to the range of their whole tensor, so in a batch a score would depend on
    the other sentences.
    """
    session = open_session(folder / GRAPH)
    encode = PieceEncoder(Tokenizer.from_file(str(folder / TOKENIZER)))

    def run_one(pieces: Pieces) -> Outputs:
        return Outputs(*(array[0] for array in session.run(None, pieces._asdict())))

    def run(sentences: Sequence[Sequence[str]]) -> Iterator[Outputs]:
        with ThreadPoolExecutor(hardware.threads()) as pool:
            yield from pool.map(run_one, (encode([words]) for words in sentences))

    return SpanFilter(run, tuple(labels), batch_words=4096)
