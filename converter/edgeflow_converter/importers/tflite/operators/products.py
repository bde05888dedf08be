"""Fully connected layers and matrix products."""

from __future__ import annotations

from collections.abc import Sequence

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays
from edgeflow_converter.compose.quantization import Scope, dynamically_rounded
from edgeflow_converter.compose.value_sizes import ValueSize
from edgeflow_converter.importers.tflite.handlers import ROUNDING_OPTIONS, Operands, handles
from edgeflow_converter.importers.tflite.operators.activations import fused
from edgeflow_converter.importers.tflite.quantized import rearranged
from edgeflow_converter.importers.tflite.steps import Site
from edgeflow_converter.ir import Value


def biased(y: Value, bias: Value | None) -> Value:
    return y if bias is None else y + bias


def hybrid_input(x: Value, site: Site, scope: Scope) -> Value:
    """A layer of int8 weights and float activations quantizes those as they arrive."""
    tensor, weights = site.inputs[:2]
    hybrid = tensor and tensor.type == "FLOAT32" and weights and weights.type in ("INT8", "UINT8")
    if not (hybrid and weights and weights.quantization) or weights.quantization.block:
        return x
    return dynamically_rounded(x, scope) if isinstance(x.shape[-1], int) else x


def dense(x: Value, weights: Value, bias: Value | None = None) -> Value:
    """TFLite's weights are [outputs, inputs]."""
    return biased(p.matmul(x, rearranged(weights, (1, 0))), bias)


def reshaped(x: Value, shape: Sequence[ValueSize]) -> Value:
    """`reshape`, done on the integers behind a `dequantize` so that it stays beside its user."""
    node = x.made_by(p.dequantize)
    if node is None or node.operands.scale.ndim:
        return arrays.reshape(x, shape)
    return p.dequantize(*node.operands.replaced(x=arrays.reshape(node.operands.x, shape)))


@handles("FULLY_CONNECTED", operands=Operands.WEIGHTED, ignores=ROUNDING_OPTIONS)
def fully_connected(
    x: Value,
    weights: Value,
    bias: Value | None = None,
    *,
    fused_activation_function: int = 0,
    keep_num_dims: bool = False,
    site: Site,
) -> Value:
    if not keep_num_dims and x.shape[1:] != weights.shape[1:]:
        x = reshaped(x, [-1, arrays.size(weights, 1)])
    if x.ndim == 1:
        y = arrays.squeeze(dense(arrays.expand_dims(x, 0), weights, bias), 0)
    else:
        y = dense(hybrid_input(x, site, Scope.ROWS), weights, bias)
    return fused(y, fused_activation_function)


@handles("BATCH_MATMUL", ignores=ROUNDING_OPTIONS)
def batch_matmul(x: Value, y: Value, *, adj_x: bool = False, adj_y: bool = False) -> Value:
    return p.matmul(x, y, transpose_a=bool(adj_x), transpose_b=bool(adj_y))
