"""Between a quantized tensor's integers and the real numbers that handlers compute on."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays
from edgeflow_converter.compose.math import clip
from edgeflow_converter.importers.tflite.model import NARROW_BITS, Quantization, Tensor
from edgeflow_converter.ir import Value, constant
from edgeflow_converter.primitives.quantization import spread


def to_real(x: Value, tensor: Tensor | None) -> Any:
    if tensor is None or (q := tensor.quantization) is None:
        return x
    if x.dtype == np.int64 and x.array is not None:  # the bias of a 16-bit layer
        scale, zero = (spread(a, x.array.shape, q.axis, q.block) for a in (q.scale, q.zero_point))
        return constant(((x.array - zero) * scale.astype(np.float64)).astype(np.float32))
    return p.dequantize(x, q.scale, q.zero_point, axis=q.axis, block=q.block)


def to_integers(x: Value, q: Quantization, type: str) -> Any:
    """Saturates at the ends of the file's type, which may be narrower than the graph's."""
    integers = p.quantize(x, q.scale, q.zero_point, axis=q.axis, block=q.block)
    if type not in NARROW_BITS:
        return integers
    count = 2 ** NARROW_BITS[type]
    least = -count // 2 if integers.dtype.kind == "i" else 0
    return clip(integers, least, least + count - 1)


def hybrid_weights(x: Value, tensor: Tensor | None) -> Any:
    """Beside float activations, uint8 weights are old files' way of storing symmetric int8."""
    q = tensor.quantization if tensor and tensor.type == "UINT8" else None
    if q is None or q.block or x.array is None:
        return to_real(x, tensor)
    signed = constant(x.array.view(np.int8))
    return p.dequantize(signed, q.scale, np.zeros(q.scale.shape, np.int8), axis=q.axis)


def rearranged(weights: Value, axes: tuple[int, ...]) -> Any:
    """`transpose`, applied to the stored array behind a `dequantize` or a `cast`."""
    if weights.array is not None:
        return constant(weights.array.transpose(axes))
    node = weights.made_by(p.dequantize, p.cast)
    if node is None or any(x.array is None for x in node.inputs):
        return arrays.transpose(weights, axes)
    if node.primitive is p.cast:
        return p.cast(rearranged(node.inputs[0], axes), dtype=weights.dtype)
    block = node.attributes["block"]
    stored = (rearranged(x, axes) if block or x is node.inputs[0] else x for x in node.inputs)
    return p.dequantize(*stored, axis=axes.index(node.attributes["axis"]), block=block)


def side_by_side(matrices: Sequence[Value]) -> Any:
    """Matrices of [outputs, inputs] as one of [inputs, all outputs], stored as they were."""
    if all(x.array is not None for x in matrices):
        return constant(np.concatenate([np.transpose(x.array) for x in matrices], 1))  # type: ignore[arg-type]
    nodes = [node for x in matrices if (node := x.made_by(p.dequantize, p.cast))]
    stored = all(x.array is not None for node in nodes for x in node.inputs)
    kinds = {
        (n.primitive, n.attributes.get("axis", 0), n.attributes.get("block", 0)) for n in nodes
    }
    if stored and len(nodes) == len(matrices) and kinds == {(p.cast, 0, 0)}:
        return p.cast(side_by_side([node.inputs[0] for node in nodes]), dtype=matrices[0].dtype)
    if stored and len(nodes) == len(matrices) and kinds == {(p.dequantize, 0, 0)}:
        scale, zero_point = (
            np.concatenate([np.broadcast_to(n.inputs[i].array, n.output.shape[:1]) for n in nodes])  # type: ignore[arg-type]
            for i in (1, 2)
        )
        return p.dequantize(side_by_side([n.inputs[0] for n in nodes]), scale, zero_point, axis=1)
    return arrays.concatenate([rearranged(x, (1, 0)) for x in matrices], 1)
