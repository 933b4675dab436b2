"""Converting a trunk to int8, and checking that it still says the same."""

import warnings
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from gencner.spanfilter import int8
from gencner.spanfilter.pieces import MAX_PIECES, Pieces
from gencner.spanfilter.quantising import quantise
from gencner.spanfilter.spans import Encoded, ReadPassages
from gencner.spanfilter.trunk import Trunk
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

    def __init__(self, trunk: Trunk) -> None:
        super().__init__()
        self.trunk = trunk

    def forward(self, ids: Tensor, shapes: Tensor, gaps: Tensor, firsts: Tensor) -> tuple[Tensor, Tensor]:
        states, _ = self.trunk.read(ids, shapes, gaps, firsts, padded=False)
        return states, self.trunk.links(states)


def convert(trunk: Trunk, folder: Path) -> None:
    """Write what `int8.load_trunk` reads. An unfaithful graph is noted, so that it is not made again."""
    trunk.cpu()
    try:
        with warnings.catch_warnings(action="ignore"):  # of what `_relative_error` checks
            _write_graph(trunk, folder / int8.GRAPH)
        trunk.encode.tokenizer.save(str(folder / int8.TOKENIZER))
        error = _relative_error(trunk.run, int8.load_trunk(folder))
    except OSError:
        raise
    except Exception as failure:  # the exporter, ONNX and its runtime share no base class
        raise int8.ConversionError(str(failure).partition("\n")[0] or repr(failure)) from failure
    if not error <= MAX_ERROR:
        (folder / int8.GRAPH).unlink()
        (folder / int8.REFUSAL).write_text(f"its output would be off by {error:.0%}", encoding="utf-8")


def _write_graph(trunk: Trunk, path: Path) -> None:
    # Traced on less, an encoder with a sliding window would leave out that mask too.
    longest = trunk.encode([("a",) * MAX_PIECES] * 2)
    torch.onnx.export(
        _Graph(trunk).eval(),
        tuple(trunk.inputs(longest)),
        path,
        input_names=Pieces._fields,
        output_names=Encoded._fields,
        dynamic_axes={name: {0: "passage", 1: f"{name}_length"} for name in Pieces._fields + Encoded._fields},
        opset_version=17,
        # The newer exporter needs onnxscript, and drops the modules' names, by which `quantise` goes.
        dynamo=False,
    )
    model = onnx.load(path)
    quantise(model, scope="/encoder/")
    onnx.save(model, path)


def _relative_error(exact: ReadPassages, rounded: ReadPassages) -> float:
    expected, actual = (
        np.concatenate([encoded.states for words in _PROBES for _, encoded in read([words])])
        for read in (exact, rounded)
    )
    return float(np.linalg.norm(actual - expected) / np.linalg.norm(expected))
