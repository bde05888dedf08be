"""Fusions of ONNX Runtime's own domain that published models hold, taken apart again."""

from __future__ import annotations

from typing import Any

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import activations, arrays, norms, products
from edgeflow_converter.ir import Value
from edgeflow_converter.onnx.operators.activations import swish
from edgeflow_converter.onnx.operators.norms import layer_norm
from edgeflow_converter.onnx.registry import handles


@handles("com.microsoft.Gelu", "com.microsoft.BiasGelu")
def gelu(x: Value, bias: Value | None = None) -> Any:
    return activations.gelu(norms.affine(x, None, bias))


@handles("com.microsoft.FastGelu")
def fast_gelu(x: Value, bias: Value | None = None) -> Any:
    return activations.gelu(norms.affine(x, None, bias), approximate=True)


@handles("com.microsoft.QuickGelu")
def quick_gelu(x: Value, *, alpha: float = 1.702) -> Any:
    return swish(x, alpha=alpha)


@handles("com.microsoft.SkipLayerNormalization")
def skip_layer_norm(
    x: Value,
    skip: Value,
    gain: Value,
    shift: Value | None = None,
    bias: Value | None = None,
    *,
    epsilon: float = 1e-12,
) -> Any:
    total = norms.affine(x, None, bias) + skip
    return *layer_norm(total, gain, shift, epsilon=epsilon), total


@handles("com.microsoft.SkipSimplifiedLayerNormalization")
def skip_rms_norm(
    x: Value, skip: Value, gain: Value, bias: Value | None = None, *, epsilon: float = 1e-12
) -> Any:
    """The second and third results are statistics for training, which are left out."""
    total = norms.affine(x, None, bias) + skip
    return p.layer_norm(total, gain, epsilon=epsilon, center=False), None, None, total


@handles("com.microsoft.EmbedLayerNormalization")
def embed_layer_norm(
    tokens: Value,
    segments: Value | None,
    token_table: Value,
    place_table: Value,
    segment_table: Value | None,
    gain: Value,
    shift: Value,
    mask: Value | None = None,
    places: Value | None = None,
    *,
    epsilon: float = 1e-12,
    mask_index_type: int = 1,
) -> Any:
    """The second result is the number of each row's tokens that the mask keeps."""
    batch, length = arrays.sizes(tokens)
    total = p.gather(token_table, tokens)
    total = total + p.gather(place_table, p.iota(length) if places is None else places)
    if segments is not None:
        total = total + p.gather(segment_table, segments)
    if mask is None:
        counts = arrays.full([batch], 0, np.int32)
    else:
        counts = arrays.reduce(p.reduce_sum, arrays.cast(p.equal(mask, 1), np.int32), 1)
    return p.layer_norm(total, gain, shift, epsilon=epsilon), counts, total


@handles("com.microsoft.FusedMatMul")
def fused_matmul(
    a: Value,
    b: Value,
    *,
    alpha: float = 1.0,
    transA: int = 0,
    transB: int = 0,
    transBatchA: int = 0,
    transBatchB: int = 0,
) -> Any:
    def arranged(x: Value, transposed: int, rows_first: int) -> Any:
        x = arrays.move_axis(x, 0, -2) if rows_first else x
        return arrays.move_axis(x, -1, -2) if transposed and x.ndim > 1 else x

    y = products.matmul(arranged(a, transA, transBatchA), arranged(b, transB, transBatchB))
    return y if alpha == 1 else y * alpha
