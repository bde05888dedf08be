"""Between a quantized tensor's integers and the real numbers that handlers compute on."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays
from edgeflow_converter.ir import Value, constant
from edgeflow_converter.primitives.quantization import spread
from edgeflow_converter.tflite.model import Quantization


def to_real(x: Value, q: Quantization | None) -> Any:
    if q is None:
        return x
    if x.dtype == np.int64 and x.array is not None:  # the bias of a 16-bit layer
        scale = spread(q.scale, x.array.shape, q.axis, q.block)
        return constant((x.array * scale.astype(np.float64)).astype(np.float32))
    return p.dequantize(x, q.scale, q.zero_point, axis=q.axis, block=q.block)


def to_integers(x: Value, q: Quantization) -> Any:
    return p.quantize(x, q.scale, q.zero_point, axis=q.axis, block=q.block)


def hybrid_weights(x: Value, q: Quantization | None) -> Any:
    """Beside float activations, uint8 weights are old files' way of storing symmetric int8."""
    if q is None or x.array is None or x.dtype != np.uint8 or q.block:
        return to_real(x, q)
    signed = replace(q, zero_point=np.zeros(q.scale.shape, np.int8))
    return to_real(constant(x.array.view(np.int8)), signed)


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
