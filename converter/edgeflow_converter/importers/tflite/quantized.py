"""Between a quantized tensor's integers and the real numbers that handlers compute on."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays
from edgeflow_converter.compose.math import clip
from edgeflow_converter.importers.tflite.model import NARROW_BITS, Quantization, Tensor
from edgeflow_converter.ir import Array, Node, Primitive, Value, constant
from edgeflow_converter.primitives.quantization import spread


def to_real(x: Value, tensor: Tensor | None) -> Value:
    if tensor is None or (q := tensor.quantization) is None:
        return x
    if x.dtype == np.int64 and x.array is not None:  # the bias of a 16-bit layer
        scale, zero = (spread(a, x.array.shape, q.axis, q.block) for a in (q.scale, q.zero_point))
        return constant(((x.array - zero) * scale.astype(np.float64)).astype(np.float32))
    return p.dequantize(x, q.scale, q.zero_point, axis=q.axis, block=q.block)


def to_integers(x: Value, q: Quantization, type: str) -> Value:
    """Saturates at the ends of the file's type, which may be narrower than the graph's."""
    integers = p.quantize(x, q.scale, q.zero_point, axis=q.axis, block=q.block)
    if type not in NARROW_BITS:
        return integers
    count = 2 ** NARROW_BITS[type]
    least = -count // 2 if integers.dtype.kind == "i" else 0
    return clip(integers, least, least + count - 1)


def hybrid_weights(x: Value, tensor: Tensor | None) -> Value:
    """Beside float activations, uint8 weights are old files' way of storing symmetric int8."""
    q = tensor.quantization if tensor and tensor.type == "UINT8" else None
    if q is None or q.block or x.array is None:
        return to_real(x, tensor)
    signed = constant(x.array.view(np.int8))
    return p.dequantize(signed, q.scale, np.zeros(q.scale.shape, np.int8), axis=q.axis)


def rearranged(weights: Value, axes: tuple[int, ...]) -> Value:
    """`transpose`, applied to the stored array behind a `dequantize` or a `cast`."""
    if weights.array is not None:
        return constant(weights.array.transpose(axes))
    node = weights.made_by(p.dequantize, p.cast)
    if node is None or any(x.array is None for x in node.inputs):
        return arrays.transpose(weights, axes)
    if node.primitive is p.cast:
        return p.cast(rearranged(node.operands.x, axes), dtype=weights.dtype)
    block = node.attributes["block"]
    stored = (rearranged(x, axes) if block or x is node.operands.x else x for x in node.inputs)
    return p.dequantize(*stored, axis=axes.index(node.attributes["axis"]), block=block)


def side_by_side(matrices: Sequence[Value]) -> Value:
    """Matrices of [outputs, inputs] as one of [inputs, all outputs], stored as they were."""
    stored = [x.array for x in matrices if x.array is not None]
    if len(stored) == len(matrices):
        return constant(np.concatenate([array.T for array in stored], 1))
    if nodes := _decoders(matrices, p.cast):
        return p.cast(side_by_side([node.operands.x for node in nodes]), dtype=matrices[0].dtype)
    nodes = _decoders(matrices, p.dequantize)
    if nodes and not any(node.attributes["axis"] or node.attributes["block"] for node in nodes):
        scale = np.concatenate([_for_each_row(node.operands.scale, node) for node in nodes])
        zero_point = np.concatenate(
            [_for_each_row(node.operands.zero_point, node) for node in nodes]
        )
        integers = side_by_side([node.operands.x for node in nodes])
        return p.dequantize(integers, scale, zero_point, axis=1)
    return arrays.concatenate([rearranged(x, (1, 0)) for x in matrices], 1)


def _decoders(weights: Sequence[Value], primitive: Primitive) -> list[Node]:
    """The nodes that make the weights, if all of them apply `primitive` to constants. Else none."""
    nodes = [node for x in weights if (node := x.made_by(primitive))]
    of_constants = all(x.array is not None for node in nodes for x in node.inputs)
    return nodes if of_constants and len(nodes) == len(weights) else []


def _for_each_row(parameter: Value, node: Node) -> Array:
    return np.broadcast_to(np.asarray(parameter.array), len(np.asarray(node.operands.x.array)))
