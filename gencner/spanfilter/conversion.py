"""Converting the filter to int8, and checking that it still says the same."""

import warnings
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from gencner.spanfilter import int8
from gencner.spanfilter.network import FilterNetwork
from gencner.spanfilter.pieces import MAX_PIECES, Pieces
from gencner.spanfilter.quantising import quantise
from gencner.spanfilter.scoring import Outputs, SpanFilter
from gencner.text.windows import split_windows

MAX_ERROR = 0.1  # relative

# Of several lengths, since a graph is traced on one.
_PROBES = [
    window.forms
    for window in split_windows(
        "Lena visited Cork. Yes! In March 1998, after 14 years with the Halden Tool Company (HTC), Dr. Ines "
        "Okafor moved to São Paulo, where she wrote two books and a thesis on ibuprofen. It rained all week."
    )
]


class _Graph(nn.Module):
    """For batches without padding, which need no mask."""

    def __init__(self, network: FilterNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, ids: Tensor, shapes: Tensor, firsts: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        links, starts, ends, *_ = self.network(ids, shapes, firsts, padded=False)
        return links, starts, ends


def convert(network: FilterNetwork, folder: Path) -> None:
    """Write what `int8.load_filter` reads."""
    try:
        with warnings.catch_warnings(action="ignore"):  # of what `_relative_error` checks
            _write_graph(network, folder / int8.GRAPH)
        network.encode.tokenizer.save(str(folder / int8.TOKENIZER))
        error = _relative_error(network.as_filter(), int8.load_filter(folder, network.labels))
    except OSError:
        raise
    except Exception as failure:  # the exporter, ONNX and its runtime share no base class
        raise int8.ConversionError(str(failure).partition("\n")[0] or repr(failure)) from failure
    if not error <= MAX_ERROR:
        raise int8.ConversionError(f"its output would be off by {error:.0%}")


def _write_graph(network: FilterNetwork, path: Path) -> None:
    # Traced on less, an encoder with a sliding window would leave out that mask too.
    longest = network.encode([("a",) * MAX_PIECES] * 2)
    torch.onnx.export(
        _Graph(network).eval(),
        tuple(network.inputs(longest)),
        path,
        input_names=Pieces._fields,
        output_names=Outputs._fields,
        dynamic_axes={
            **{name: {0: "sentence", 1: f"{name}_length"} for name in (*Pieces._fields, "links")},
            **{name: {0: "sentence", 2: "word"} for name in ("starts", "ends")},
        },
        opset_version=17,
        dynamo=False,  # tracing takes a second or two
    )
    model = onnx.load(path)
    quantise(model, scope="/encoder/")
    onnx.save(model, path)


def _relative_error(exact: SpanFilter, rounded: SpanFilter) -> float:
    expected, actual = (
        np.concatenate([array.ravel() for words in _PROBES for _, o in each.network([words]) for array in o])
        for each in (exact, rounded)
    )
    return float(np.linalg.norm(actual - expected) / np.linalg.norm(expected))
