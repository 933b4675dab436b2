"""Rewriting an ONNX graph so that its encoder multiplies in int8.

ONNX Runtime's own quantiser rounds activations to the range of their whole tensor, which would make a
score depend on the other sentences of its batch. Here each token's vector has a scale of its own.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, helper, numpy_helper

_RUNTIME_DOMAIN = "com.microsoft"
_LARGEST_WEIGHT = 64  # with all eight bits, sums overflow on processors without VNNI
_CONSTANTS = {
    "int8.step": np.float32(1 / 127),
    "int8.zero": np.uint8(128),
    "int8.tiny": np.float32(1e-12),
}


def quantise(model: ModelProto, scope: str) -> None:
    """Each product with a weight matrix whose node has `scope` in its name."""
    graph = model.graph
    weights = {tensor.name: tensor for tensor in graph.initializer if len(tensor.dims) == 2}
    rounded: set[str] = set()
    nodes: list[NodeProto] = []
    for node in graph.node:
        if node.op_type == "MatMul" and scope in node.name and node.input[1] in weights:
            if node.input[0] not in rounded:  # the queries, keys and values have one input
                nodes += _round_rows(node.input[0])
                rounded.add(node.input[0])
            nodes += _multiply(graph, node, weights[node.input[1]])
        else:
            nodes.append(node)
    for name, value in _CONSTANTS.items():
        _add_constant(graph, name, value)
    used = {name for node in nodes for name in node.input}
    kept = [tensor for tensor in graph.initializer if tensor.name in used]
    graph.CopyFrom(helper.make_graph(nodes, graph.name, graph.input, graph.output, kept))
    model.opset_import.append(helper.make_opsetid(_RUNTIME_DOMAIN, 1))


def _round_rows(rows: str) -> Iterator[NodeProto]:
    yield helper.make_node("Abs", [rows], [f"{rows}.sizes"])
    yield helper.make_node("ReduceMax", [f"{rows}.sizes"], [f"{rows}.largest"], axes=[-1])
    yield helper.make_node("Add", [f"{rows}.largest", "int8.tiny"], [f"{rows}.scale"])
    yield helper.make_node("Reciprocal", [f"{rows}.scale"], [f"{rows}.factor"])
    yield helper.make_node("Mul", [rows, f"{rows}.factor"], [f"{rows}.unit"])
    yield helper.make_node("QuantizeLinear", [f"{rows}.unit", "int8.step", "int8.zero"], [f"{rows}.int8"])


def _multiply(graph: GraphProto, node: NodeProto, tensor: TensorProto) -> Iterator[NodeProto]:
    rows, product, weight = node.input[0], node.output[0], numpy_helper.to_array(tensor)
    steps = np.abs(weight).max(axis=0).clip(min=1e-12) / _LARGEST_WEIGHT
    _add_constant(graph, f"{product}.weight", np.round(weight / steps).astype(np.int8))
    _add_constant(graph, f"{product}.steps", steps)
    inputs = [f"{rows}.int8", f"{product}.weight", "int8.step", f"{product}.steps", "int8.zero"]
    yield helper.make_node("MatMulIntegerToFloat", inputs, [f"{product}.unit"], domain=_RUNTIME_DOMAIN)
    yield helper.make_node("Mul", [f"{product}.unit", f"{rows}.scale"], [product])


def _add_constant(graph: GraphProto, name: str, value: Any) -> None:
    graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))
