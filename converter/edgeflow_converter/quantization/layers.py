"""Finding the nodes that have weights, and how those weights meet their input's channels."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.ir import Array, IntegerForm, Node, Program, Value, dims
from edgeflow_converter.ir.types import FLOAT32

# A smaller table, or other constant, would save less than its scales and nodes cost.
SMALLEST_TABLE = 1024


def _is_float_constant(value: Value) -> bool:
    return value.array is not None and value.dtype == FLOAT32 and value.array.size > 0


def is_product(node: Node) -> bool:
    """Whether it is a float product, whose weights could be quantized."""
    return node.primitive.integer_form is IntegerForm.WEIGHTED


def weights_name(node: Node) -> str | None:
    """Which operand holds the node's float weights: a product's factor, or a table to look up."""
    if is_product(node) and _is_float_constant(node.operands.weights):
        return "weights"
    if node.primitive is p.matmul and _is_float_constant(node.operands.x):
        return "x"
    if node.primitive is p.gather and _is_float_constant(table := node.operands.x):
        large = dims.element_count(table.shape) >= SMALLEST_TABLE
        return "x" if table.ndim == 2 and large else None
    return None


def weights_of(node: Node) -> Array:
    name = weights_name(node)
    assert name is not None
    return np.asarray(getattr(node.operands, name).array)


def is_layer(node: Node) -> bool:
    """A convolution or dense layer: channels last, both in its input and in its weights."""
    if not is_product(node) or weights_name(node) != "weights":
        return False
    flags = node.attributes.get("transpose_a") or node.attributes.get("transpose_b")
    return node.primitive is p.convolution or (node.operands.weights.ndim == 2 and not flags)


def is_depthwise(node: Node) -> bool:
    grouped = node.primitive is p.convolution and node.attributes["groups"] > 1
    return grouped and node.operands.weights.shape[2] == 1


def output_axis(node: Node) -> int:
    """The axis of the weights that has a scale for each index. Sums never run along it."""
    rank = weights_of(node).ndim
    if node.primitive is p.gather:
        return int(node.attributes["axis"])
    if weights_name(node) == "x":
        return rank - 1 if node.attributes["transpose_a"] else rank - 2
    return rank - 2 if node.attributes.get("transpose_b") else rank - 1


def as_matrix(node: Node) -> Array:
    """A layer's or a table's weights as [inputs, outputs]."""
    weights = weights_of(node)
    return weights.T if output_axis(node) == 0 else weights.reshape(-1, weights.shape[-1])


def groups_of(node: Node) -> int:
    return int(node.attributes.get("groups", 1))


def by_channel(weights: Array, groups: int) -> Array:
    """A layer's weights as [taps, inputs of a group, groups, outputs of a group]."""
    *window, inputs, _ = weights.shape
    return weights.reshape(math.prod(window), inputs, groups, -1)


def rows_multiplied(node: Node, factors: Array, weights: Array | None = None) -> Array:
    """A layer's weights, or others of their shape, times a number for each input channel."""
    weights, groups = weights_of(node) if weights is None else weights, groups_of(node)
    spread = factors.reshape(groups, -1).T[None, :, :, None]
    return np.asarray(by_channel(weights, groups) * spread).reshape(weights.shape)


def name_of(node: Node) -> str:
    label = node.output.label if node.outputs else None
    return node.layer or (label.name if label else node.primitive.name)


def all_nodes(program: Program) -> Iterator[Node]:
    for graph in program.signatures.values():
        yield from graph.all_nodes()


def weighted_nodes(program: Program) -> list[Node]:
    return [node for node in all_nodes(program) if weights_name(node) is not None]
