"""The fusions that ONNX Runtime's optimizers write, taken apart again."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Unpack

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import activations, arrays, math, norms, products
from edgeflow_converter.errors import ConversionError
from edgeflow_converter.importers.onnx.operands import choose
from edgeflow_converter.importers.onnx.operators import activations as named
from edgeflow_converter.importers.onnx.operators.convolution import ConvAttributes, convolve, window
from edgeflow_converter.importers.onnx.operators.norms import layer_norm, rms_norm
from edgeflow_converter.importers.onnx.operators.products import GemmAttributes, gemm
from edgeflow_converter.importers.onnx.registry import handles
from edgeflow_converter.ir import Value

# Each with the names of its parameters, in the order in which FusedConv lists them.
_ACTIVATIONS: dict[str, tuple[Callable[..., Value], Sequence[str]]] = {
    "": (lambda x: x, ()),
    "Clip": (math.clip, ("low", "high")),
    "Elu": (named.elu, ("alpha",)),
    "HardSigmoid": (named.hard_sigmoid, ("alpha", "beta")),
    "HardSwish": (activations.hard_swish, ()),
    "LeakyRelu": (named.leaky_relu, ("alpha",)),
    "Relu": (activations.relu, ()),
    "Selu": (named.selu, ("alpha", "gamma")),
    "Sigmoid": (activations.sigmoid, ()),
    "Softplus": (activations.softplus, ()),
    "Softsign": (activations.softsign, ()),
    "Tanh": (math.tanh, ()),
    "ThresholdedRelu": (named.thresholded_relu, ("alpha",)),
}


@handles("com.microsoft.FusedConv", passes_to=[convolve, window])
def fused_convolve(
    x: Value,
    weights: Value,
    bias: Value | None = None,
    residual: Value | None = None,
    *,
    activation: str = "",
    activation_params: Sequence[float] = (),
    **options: Unpack[ConvAttributes],
) -> Value:
    activate, names = choose(activation, _ACTIVATIONS, "activation")
    if len(activation_params) != len(names):
        raise ConversionError(
            f'"{activation}" takes {len(names)} activation_params, not {len(activation_params)}'
        )
    y = norms.affine(convolve(x, weights, bias, **options), None, residual)
    return activate(y, **dict(zip(names, activation_params, strict=True)))


@handles("com.microsoft.FusedGemm", passes_to=[gemm])
def fused_gemm(
    a: Value,
    b: Value,
    c: Value | None = None,
    *,
    activation: str = "",
    activation_alpha: float | None = None,
    activation_beta: float | None = None,
    activation_gamma: float | None = None,
    **options: Unpack[GemmAttributes],
) -> Value:
    activate, names = choose(activation, _ACTIVATIONS, "activation")
    parameters = {"alpha": activation_alpha, "beta": activation_beta, "gamma": activation_gamma}
    given = {name: value for name, value in parameters.items() if value is not None}
    if extra := given.keys() - names:
        raise ConversionError(f'"{activation}" has no {min(extra)}')
    return activate(gemm(a, b, c, **options), **given)


@handles("com.microsoft.Gelu", "com.microsoft.BiasGelu")
def gelu(x: Value, bias: Value | None = None) -> Value:
    return activations.gelu(norms.affine(x, None, bias))


@handles("com.microsoft.FastGelu")
def fast_gelu(x: Value, bias: Value | None = None) -> Value:
    return activations.gelu(norms.affine(x, None, bias), approximate=True)


@handles("com.microsoft.QuickGelu")
def quick_gelu(x: Value, *, alpha: float = 1.702) -> Value:
    return named.swish(x, alpha=alpha)


@handles("com.microsoft.SkipLayerNormalization")
def skip_layer_norm(
    x: Value,
    skip: Value,
    gain: Value,
    shift: Value | None = None,
    bias: Value | None = None,
    *,
    epsilon: float = 1e-12,
) -> tuple[Value, ...]:
    total = norms.affine(x, None, bias) + skip
    return *layer_norm(total, gain, shift, epsilon=epsilon), total


@handles("com.microsoft.SkipSimplifiedLayerNormalization")
def skip_rms_norm(
    x: Value, skip: Value, gain: Value, bias: Value | None = None, *, epsilon: float = 1e-12
) -> tuple[Value, ...]:
    """The second result is the mean that was subtracted, which here is none."""
    total = norms.affine(x, None, bias) + skip
    y, inverse_deviation = rms_norm(total, gain, epsilon=epsilon)
    return y, arrays.full_like(inverse_deviation, 0), inverse_deviation, total


@handles(
    "com.microsoft.EmbedLayerNormalization",
    ignores={"mask_index_type": "it only tells shape inference whether there is a second result"},
)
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
) -> tuple[Value, Value, Value]:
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


@handles("com.microsoft.FusedMatMul", "com.microsoft.TransposeMatMul")
def fused_matmul(
    a: Value,
    b: Value,
    *,
    alpha: float = 1.0,
    transA: int = 0,
    transB: int = 0,
    transBatchA: int = 0,
    transBatchB: int = 0,
) -> Value:
    def arranged(x: Value, transposed: int, rows_first: int) -> Value:
        x = arrays.move_axis(x, 0, -2) if rows_first else x
        return arrays.move_axis(x, -1, -2) if transposed and x.ndim > 1 else x

    y = products.matmul(arranged(a, transA, transBatchA), arranged(b, transB, transBatchB))
    return y if alpha == 1 else y * alpha
