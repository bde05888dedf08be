"""The modes that need no ranges: float16, dynamic and int4. Tensors between layers stay float."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays
from edgeflow_converter.compose.quantization import Scope, dynamically_rounded
from edgeflow_converter.ir import Graph, Node, Value
from edgeflow_converter.ir.graph import subgraphs
from edgeflow_converter.ir.rewrite import Inputs, apply, rewrite
from edgeflow_converter.ir.types import FLOAT32
from edgeflow_converter.passes.matching import ACTIVATION, GEOMETRY
from edgeflow_converter.quantization import layers, rounding
from edgeflow_converter.quantization.weights import Weights

# Gives a node's result on narrow weights, from its operands in the new graph; or None to keep it.
Form = Callable[[Node, Inputs, Weights], Sequence[Value] | None]


def _with_weights(node: Node, operands: Inputs, weights: Value) -> Sequence[Value]:
    name = layers.weights_name(node)
    assert name is not None
    return apply(node, operands, **{name: weights})


def float16(node: Node, operands: Inputs, weights: Weights) -> Sequence[Value] | None:
    narrow = weights.float16(layers.weights_of(node))
    return None if narrow is None else _with_weights(node, operands, narrow)


def _is_pointwise(node: Node) -> bool:
    plain = node.operands.weights.shape[:2] == (1, 1) and node.attributes["strides"] == (1, 1)
    return plain and not any(node.attributes["pads"]) and node.attributes["groups"] == 1


def _has_fixed_rows(node: Node) -> bool:
    return layers.is_layer(node) and isinstance(node.operands.x.shape[-1], int)


def dynamic(node: Node, operands: Inputs, weights: Weights) -> Sequence[Value] | None:
    """A scale for each row or image, so that no result depends on the rest of its batch."""
    x = node.named(operands).x
    is_rounded = x.made_by(p.dequantize) is not None
    if _has_fixed_rows(node) and not layers.is_depthwise(node) and not is_rounded:
        by_row = node.primitive is p.matmul or _is_pointwise(node)
        rounded = dynamically_rounded(x, Scope.ROWS if by_row else Scope.IMAGES)
        operands = node.named(operands).replaced(x=rounded)
    return _with_weights(node, operands, weights.int8(node).value())


def takes_int4(node: Node, weights: Weights) -> bool:
    """Weights that do not come in whole blocks get eight bits instead.

    So does an embedding that also scores the words: at four bits, that one layer costs a language
    model several times what all its others do. And so does a minor table, as of positions.
    """
    sharers = weights.sharers(node)
    if len(layers.as_matrix(node)) % rounding.BLOCK:
        return False
    if len({layers.output_axis(each) for each in sharers}) > 1:
        return False
    if all(each.primitive is p.gather for each in sharers):
        return not weights.is_minor(layers.weights_of(node))
    return all(_has_fixed_rows(each) and layers.groups_of(each) == 1 for each in sharers)


def _as_rows(node: Node, x: Value) -> Value:
    """A convolution's input, such that a matrix product gives its result."""
    if node.primitive is p.matmul or _is_pointwise(node):
        return x
    geometry = node.attributes_named(*GEOMETRY)
    windows = p.patches(x, size=node.operands.weights.shape[:2], **geometry)
    depth = len(layers.as_matrix(node))
    return arrays.reshape(windows, [*arrays.sizes(windows)[:3], depth])


def int4(node: Node, operands: Inputs, weights: Weights) -> Sequence[Value] | None:
    if not takes_int4(node, weights):
        return dynamic(node, operands, weights)
    rounded = weights.int4(node)
    if node.primitive is p.gather:
        table = rounded if node.attributes["axis"] else rounded.transposed()
        return _with_weights(node, operands, table.value())
    named, activation = node.named(operands), node.attributes_named(*ACTIVATION)
    x = dynamically_rounded(_as_rows(node, named.x), Scope.BLOCKS, block=rounded.block)
    return [p.matmul(x, rounded.value(), named.bias, named.residual, **activation)]


def compress_node(
    node: Node, operands: Inputs, form: Form, chosen: Collection[Node], weights: Weights
) -> Sequence[Value] | None:
    """The node in `form` if it is `chosen`, else None. Subgraphs are compressed too."""
    if inner := subgraphs(node):
        changed = {name: compressed(graph, form, chosen, weights) for name, graph in inner.items()}
        return apply(node, operands, **changed)
    if node in chosen:
        return form(node, operands, weights)
    if form is float16 and layers.weights_name(node) is None:
        narrow = [_narrowed(x, weights) for x in operands]
        return apply(node, narrow) if node.primitive is not p.dequantize else None
    return None


def _narrowed(x: Value | None, weights: Weights) -> Value | None:
    """Any other large matrix, such as the positions that a transformer adds to its input."""
    if x is None or x.array is None or x.dtype != FLOAT32 or weights.is_minor(x.array):
        return x
    large = x.array.size >= layers.SMALLEST_TABLE and sum(size > 1 for size in x.array.shape) > 1
    narrow = weights.float16(x.array) if large else None
    return x if narrow is None else narrow


def compressed(graph: Graph, form: Form, chosen: Collection[Node], weights: Weights) -> Graph:
    return rewrite(graph, lambda node, given: compress_node(node, given, form, chosen, weights))
