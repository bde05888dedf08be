"""Replacing nodes whose type is not among their primitive's `native_dtypes`.

float16 is computed in float32. For any other type the node is decomposed into plainer primitives.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays
from edgeflow_converter.compose.expansions import EXPANSIONS
from edgeflow_converter.compose.norms import affine
from edgeflow_converter.errors import ConversionError
from edgeflow_converter.ir import Graph, Kind, Node, Primitive, Shape, Value
from edgeflow_converter.ir.facts import EVERY_TYPE
from edgeflow_converter.ir.rewrite import Inputs, apply, everywhere, rewrite
from edgeflow_converter.ir.types import FLOAT32
from edgeflow_converter.passes.matching import ACTIVATION, GEOMETRY, has_addend
from edgeflow_converter.passes.rewriter import Results, Rewriter, Rules
from edgeflow_converter.primitives import Activation
from edgeflow_converter.primitives.reductions import extreme

_FLOAT16 = np.dtype(np.float16)

RULES = Rules()


def _is_illegal(node: Node) -> bool:
    if node.inputs and node.first_input.dtype not in node.primitive.native_dtypes:
        return True
    if node.primitive is p.matmul and node.output.dtype != FLOAT32:
        # Only the float32 kernel has an epilogue.
        return has_addend(node) or node.attributes["activation"] != Activation.NONE
    return False


def _computes_in_float16(node: Node) -> bool:
    """Whether it would round to float16, or has no kernel for that type."""
    rounds = node.primitive.kind in (Kind.ELEMENTWISE, Kind.REDUCTION, Kind.ALONG_AXES)
    computes = rounds or _FLOAT16 not in node.primitive.native_dtypes
    return computes and any(x is not None and x.dtype == _FLOAT16 for x in node.inputs)


def legalize(graph: Graph) -> Graph:
    if not any(_is_illegal(node) or _computes_in_float16(node) for node in graph.all_nodes()):
        return graph
    return RULES(everywhere(_widen, graph))


def _widen(graph: Graph) -> Graph:
    """A run of float16 steps is computed in float32, and rounded once at its end.

    So a norm that is written out survives squares beyond 65504, as it does in ONNX Runtime. A cast
    to float16 always rounds.
    """
    wide: dict[Value, Value] = {}

    def narrowed(y: Value) -> Value:
        if y.dtype != FLOAT32:
            return y
        rounded = p.cast(y, dtype=_FLOAT16)
        wide[rounded] = y
        return rounded

    def rule(node: Node, operands: Inputs) -> Results:
        halves = [x for x in operands if x is not None and x.dtype == _FLOAT16]
        if node.primitive is p.cast and node.output.dtype == FLOAT32:
            return wide.get(node.named(operands).x)
        continues_run = node.primitive.kind is Kind.MOVEMENT and any(x in wide for x in halves)
        if not (_computes_in_float16(node) or continues_run):
            return None
        widened = [wide.get(x, p.cast(x, dtype=FLOAT32)) if x in halves else x for x in operands]
        return [narrowed(y) for y in apply(node, widened)]

    return rewrite(graph, rule)


def _with_epilogue(y: Value, node: Node) -> Value:
    for addend in node.operands.bias, node.operands.residual:
        y = y if addend is None else y + addend
    if node.attributes["activation"] == Activation.NONE:
        return y
    return p.activation(y, **node.attributes_named(*ACTIVATION))


def _matmul(node: Node) -> Value:
    flags = node.attributes_named("transpose_a", "transpose_b")
    return _with_epilogue(p.matmul(node.operands.x, node.operands.weights, **flags), node)


def _windows(node: Node, x: Value, size: Shape | None = None) -> Value:
    geometry = node.attributes_named(*GEOMETRY)
    return p.patches(x, size=size or node.attributes["size"], **geometry)


def _convolution(node: Node) -> Value:
    x, weights, groups = node.operands.x, node.operands.weights, node.attributes["groups"]
    height, width, inputs, outputs = arrays.sizes(weights)
    windows = _windows(node, x, weights.shape[:2])
    places, depth = arrays.sizes(windows)[:3], height * width * inputs
    count = arrays.size_product(places)
    rows = arrays.move_axis(arrays.reshape(windows, [count, height * width, groups, inputs]), 2, 0)
    columns = arrays.move_axis(arrays.reshape(weights, [depth, groups, outputs // groups]), 1, 0)
    y = arrays.move_axis(arrays.reshape(rows, [groups, count, depth]) @ columns, 0, 1)
    return _with_epilogue(arrays.reshape(y, [*places, outputs]), node)


def _ones(x: Value) -> Value:
    return arrays.full([1, *arrays.sizes(x)[1:3], 1], 1, x.dtype)


def _max_pool(node: Node) -> Value:
    x = node.operands.x
    inside = _windows(node, arrays.cast(_ones(x), bool))
    lowest = np.array(extreme(x.dtype, largest=False), x.dtype)
    return arrays.reduce(p.reduce_max, p.select(inside, _windows(node, x), lowest), 3)


def _average_pool(node: Node) -> Value:
    x, attributes = node.operands.x, node.attributes
    total = arrays.reduce(p.reduce_sum, _windows(node, x), 3)
    counted = _ones(x)
    if not attributes["count_padding"]:
        return total / arrays.reduce(p.reduce_sum, _windows(node, counted), 3)
    if attributes["padding"] != p.Padding.CEIL:
        return total / (attributes["size"][0] * attributes["size"][1])
    # The divisor counts the padding, but not the part of a last window that reaches beyond it.
    top, left, bottom, right = attributes["pads"]
    counted = arrays.pad(counted, [0, top, left, 0], [0, bottom, right, 0], 1)
    geometry = {name: attributes[name] for name in ("size", "strides", "dilations", "padding")}
    counts = arrays.reduce(p.reduce_sum, p.patches(counted, **geometry), 3)
    for axis in 1, 2:
        counts = arrays.slice_axis(counts, axis, 0, arrays.size(total, axis))
    return total / counts


def _fold(node: Node) -> Value:
    """Scatters each tap to its place in the image. Place 0 takes those that fall on padding."""
    windows, image = node.operands.windows, node.operands.image_size
    batch, *_, channels = arrays.sizes(windows)
    height, width = (p.gather(image, axis) for axis in (0, 1))
    places = _windows(node, arrays.reshape(p.iota(height * width) + 1, [1, height, width, 1]))
    taps = arrays.size_product(arrays.sizes(places))
    updates = arrays.move_axis(arrays.reshape(windows, [batch, taps, channels]), 0, 1)
    canvas = arrays.full([height * width + 1, batch, channels], 0, windows.dtype)
    y = p.scatter_nd(canvas, arrays.reshape(places, [taps, 1]), updates, combine=p.Combine.ADD)
    y = arrays.move_axis(arrays.slice_axis(y, 0, 1), 0, 1)
    return arrays.reshape(y, [batch, height, width, channels])


def _attention(node: Node) -> Value:
    *flags, result_first = node.attributes["heads_first"]
    q, k, v = (
        x if first else arrays.move_axis(x, 2, 1)
        for x, first in zip(node.inputs, flags, strict=False)
    )
    heads = arrays.size(q, 1)
    shared = p.divide(p.iota(heads) * arrays.size(k, 1), heads)
    scores = p.matmul(q, p.gather(k, shared, axis=1), transpose_b=True) * node.attributes["scale"]
    scores = affine(scores, None, node.operands.mask)
    weights = p.softmax(scores)
    if node.attributes["zero_masked_rows"]:
        weights = p.select(p.equal(p.reduce_max(scores, [-1]), -np.inf), 0, weights)
    y = weights @ p.gather(v, shared, axis=1)
    return y if result_first else arrays.move_axis(y, 1, 2)


def _interpolate(node: Node) -> Value:
    x, indices, weights = node.operands.x, node.operands.indices, node.operands.weights
    axis = node.attributes["axis"]
    spread = arrays.expand_dims(weights, *range(2, x.ndim - axis + 1))
    return arrays.reduce(p.reduce_sum, p.gather(x, indices, axis=axis) * spread, axis + 1)


def _expanded(node: Node) -> Results:
    return EXPANSIONS[node.primitive](*node.inputs, **node.attributes)


# These need compose/, which the table of primitives may not import, so they have no `formula`.
_DECOMPOSITIONS: dict[Primitive, Callable[[Node], Results]] = {
    p.weights_gradient: _expanded,
    p.max_pool_gradient: _expanded,
    p.matmul: _matmul,
    p.convolution: _convolution,
    p.max_pool: _max_pool,
    p.average_pool: _average_pool,
    p.fold: _fold,
    p.attention: _attention,
    p.interpolate: _interpolate,
}


@RULES.where(lambda primitive: primitive.native_dtypes != EVERY_TYPE)
def decompose(node: Node, rewriter: Rewriter) -> Results:
    primitive = node.primitive
    if not _is_illegal(node):
        return None
    if primitive in _DECOMPOSITIONS:
        return _DECOMPOSITIONS[primitive](node)
    if primitive.formula is None:
        dtype = node.first_input.dtype.name
        raise ConversionError(f'the runtime has no {primitive} of {dtype}, in "{node.layer}"')
    return primitive.formula(*node.inputs, **node.attributes)
