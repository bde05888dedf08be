"""The operators of ONNX Runtime's own domain that its quantizers write."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Unpack

import numpy as np
from onnx import TensorProto

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import activations, arrays, products, reductions
from edgeflow_converter.compose.convolution import Geometry
from edgeflow_converter.compose.norms import affine
from edgeflow_converter.compose.quantization import Scope, dynamically_rounded
from edgeflow_converter.errors import ConversionError
from edgeflow_converter.importers.onnx.operands import channels_first, fixed_size, refuse
from edgeflow_converter.importers.onnx.operands import channels_last as to_channels_last
from edgeflow_converter.importers.onnx.operators import convolution, recurrent
from edgeflow_converter.importers.onnx.operators.activations import leaky_relu, over_trailing_axes
from edgeflow_converter.importers.onnx.operators.convolution import (
    ConvAttributes,
    SlidingAttributes,
)
from edgeflow_converter.importers.onnx.operators.fused import embed_layer_norm
from edgeflow_converter.importers.onnx.operators.products import gemm
from edgeflow_converter.importers.onnx.operators.quantized import (
    quantize_dynamically,
    quantized_convolve,
    real,
    whole,
)
from edgeflow_converter.importers.onnx.registry import handles
from edgeflow_converter.importers.onnx.scope import Attribute, Site
from edgeflow_converter.ir import Array, Value, constant, constant_of


def _dequantized(x: Value | None, scale: Value | None, zero_point: Value | None) -> Value:
    if x is None or scale is None:
        raise ConversionError("one of its quantized inputs, or the scale of one, is left out")
    return real(x, scale, zero_point)


def _register_unary(
    name: str, function: Callable[..., Value], *helpers: Callable[..., Geometry]
) -> None:
    """The attributes go to `function`, which may pass some on to its `helpers`."""

    @handles(f"com.microsoft.{name}", passes_to=[function, *helpers])
    def handler(
        x: Value,
        x_scale: Value,
        x_zero: Value | None,
        scale: Value,
        zero_point: Value | None = None,
        *,
        channels_last: int = 0,
        **options: Attribute,
    ) -> Value:
        y = real(x, x_scale, x_zero)
        y = function(channels_first(y) if channels_last else y, **options)
        return whole(to_channels_last(y) if channels_last else y, scale, zero_point, x.dtype)


def _softmax(x: Value, *, opset: int, axis: int = -1) -> Value:
    if opset >= 13:
        return reductions.softmax(x, axis)
    return over_trailing_axes(reductions.softmax, x, axis)


_register_unary("QLinearSigmoid", activations.sigmoid)
_register_unary("QLinearLeakyRelu", leaky_relu)
_register_unary("QLinearSoftmax", _softmax)
_register_unary("QLinearAveragePool", convolution.average_pool, convolution.window)
_register_unary("QLinearGlobalAveragePool", convolution.global_average_pool)


@handles("com.microsoft.QLinearConv", passes_to=[convolution.convolve, convolution.window])
def convolve(
    x: Value, *operands: Value, channels_last: int = 0, **options: Unpack[ConvAttributes]
) -> Value:
    y = quantized_convolve(channels_first(x) if channels_last else x, *operands, **options)
    return to_channels_last(y) if channels_last else y


@handles("com.microsoft.NhwcMaxPool", passes_to=[convolution.window])
def max_pool(
    x: Value, *, kernel_shape: Sequence[int], **sliding: Unpack[SlidingAttributes]
) -> Value:
    y, _ = convolution.max_pool(channels_first(x), kernel_shape=kernel_shape, **sliding)
    return to_channels_last(y)


@handles("com.microsoft.QEmbedLayerNormalization")
def quantized_embed_layer_norm(
    tokens: Value, segments: Value | None, *operands: Value | None, epsilon: float = 1e-12
) -> tuple[Value, Value, Value]:
    """`operands`: three tables, the gain and the shift; the mask; five scales; five zero points."""
    integers, mask, scales, zero_points = operands[:5], operands[5], operands[6:11], operands[11:]
    token_table, place_table, segment_table, gain, shift = zip(
        integers, scales, zero_points, strict=True
    )
    return embed_layer_norm(
        tokens,
        segments,
        _dequantized(*token_table),
        _dequantized(*place_table),
        None if segment_table[0] is None else _dequantized(*segment_table),
        _dequantized(*gain),
        _dequantized(*shift),
        mask,
        epsilon=epsilon,
    )


def _combined(function: Callable[[Value, Value], Value], *operands: Value) -> Value:
    """A function of two (integers, scale, zero point), then the result's scale and zero point."""
    a, a_scale, a_zero, b, b_scale, b_zero, scale, *zero_point = operands
    y = function(real(a, a_scale, a_zero), real(b, b_scale, b_zero))
    return whole(y, scale, zero_point[0] if zero_point else None, a.dtype)


@handles("com.microsoft.QLinearAdd")
def add(*operands: Value) -> Value:
    return _combined(p.add, *operands)


@handles("com.microsoft.QLinearMul")
def multiply(*operands: Value) -> Value:
    return _combined(p.multiply, *operands)


@handles("com.microsoft.QLinearWhere")
def where(condition: Value, *operands: Value) -> Value:
    return _combined(lambda x, y: p.select(condition, x, y), *operands)


@handles("com.microsoft.QLinearConcat")
def concatenate(scale: Value, zero_point: Value, *operands: Value, axis: int) -> Value:
    parts = [_dequantized(*operands[i : i + 3]) for i in range(0, len(operands), 3)]
    return whole(arrays.concatenate(parts, axis), scale, zero_point, zero_point.dtype)


@handles("com.microsoft.QGemm")
def quantized_gemm(
    a: Value,
    a_scale: Value,
    a_zero: Value,
    b: Value,
    b_scale: Value,
    b_zero: Value,
    c: Value | None = None,
    scale: Value | None = None,
    zero_point: Value | None = None,
    *,
    alpha: float = 1.0,
    transA: int = 0,
    transB: int = 0,
) -> Value:
    addend = None if c is None else real(c, a_scale * b_scale * alpha, None, -1)
    matrices = real(a, a_scale, a_zero), real(b, b_scale, b_zero, 0 if transB else 1)
    y = gemm(*matrices, addend, alpha=alpha, transA=transA, transB=transB)
    return y if scale is None else whole(y, scale, zero_point, a.dtype)


@handles("com.microsoft.MatMulIntegerToFloat")
def matmul_to_float(
    a: Value,
    b: Value,
    a_scale: Value,
    b_scale: Value,
    a_zero: Value | None = None,
    b_zero: Value | None = None,
    bias: Value | None = None,
) -> Value:
    y = products.matmul(real(a, a_scale, a_zero, -1), real(b, b_scale, b_zero, -1))
    return affine(arrays.cast(y, a_scale.dtype), None, bias)


@handles("com.microsoft.DynamicQuantizeMatMul")
def dynamic_matmul(
    a: Value, b: Value, b_scale: Value, b_zero: Value | None = None, bias: Value | None = None
) -> Value:
    integers, scale, zero_point = quantize_dynamically(a)
    return matmul_to_float(integers, b, scale, b_scale, zero_point, b_zero, bias)


@handles("com.microsoft.DynamicQuantizeLSTM", passes_to=[recurrent.lstm, recurrent.layer])
def dynamic_lstm(
    x: Value,
    kernel: Value,
    weights: Value,
    biases: Value | None,
    lengths: Value | None,
    h: Value | None,
    c: Value | None,
    peepholes: Value | None,
    kernel_scale: Value,
    kernel_zero: Value,
    weights_scale: Value,
    weights_zero: Value,
    **options: Unpack[recurrent.LstmAttributes],
) -> tuple[Value, ...]:
    """The weights are quantized. The activations stay float, which is the more exact."""

    def restored(integers: Value, scale: Value, zero_point: Value) -> Value:
        directions = (
            real(p.gather(integers, i), p.gather(scale, i), p.gather(zero_point, i))
            for i in range(fixed_size(integers, 0, "the number of its directions"))
        )
        return arrays.move_axis(arrays.stack(list(directions)), 1, 2)

    kernel = restored(kernel, kernel_scale, kernel_zero)
    weights = restored(weights, weights_scale, weights_zero)
    return recurrent.lstm(x, kernel, weights, biases, lengths, h, c, peepholes, **options)


def _stored(x: Value, what: str) -> Array:
    array = constant_of(x)
    if array is None:
        raise ConversionError(f"its {what} must be constants")
    return array


def _unpacked(packed: Array, bits: int, count: int) -> Array:
    """The first `count` fields of each row of bytes, low bits first, as int8 about their middle."""
    if bits not in (2, 4, 8):
        raise ConversionError(f"{bits} bits are not supported")
    fields = (packed[..., None] >> np.arange(0, 8, bits, dtype=np.uint8)) & np.uint8(2**bits - 1)
    rows = fields.reshape(*packed.shape[:-1], -1)[..., :count]
    return (rows - np.uint8(2 ** (bits - 1))).view(np.int8)


@handles("com.microsoft.MatMulNBits")
def matmul_blocks(
    a: Value,
    b: Value,
    scales: Value,
    zero_points: Value | None = None,
    groups: Value | None = None,
    bias: Value | None = None,
    *,
    K: int,
    N: int,
    block_size: int,
    bits: int = 4,
    accuracy_level: int = 0,
    weight_prepacked: int = 0,
) -> Value:
    """An `accuracy_level` of 4 allows int8 activations. With the others they stay float."""
    refuse(weight_prepacked=weight_prepacked)
    blocks = (K + block_size - 1) // block_size
    if groups is not None and np.any(_stored(groups, "groups")[:K] != np.arange(K) // block_size):
        raise ConversionError("weights whose blocks are reordered (g_idx) are not supported")
    integers = constant(_unpacked(_stored(b, "weights").reshape(N, -1), bits, K).T)
    scale, zeros, offsets = constant(_stored(scales, "scales").reshape(N, blocks).T), None, None
    if zero_points is not None:
        stored = _stored(zero_points, "zero points").reshape(N, -1)
        if stored.dtype.kind == "f":
            offsets = constant((2 ** (bits - 1) - stored.T).astype(np.float32))
        else:
            zeros = constant(_unpacked(stored, bits, blocks).T)
    weights = real(integers, scale, zeros, 0, block_size)
    if offsets is not None:
        shifts = offsets * arrays.cast(scale, np.float32)
        weights = weights + p.gather(shifts, np.arange(K) // block_size)
    x = arrays.cast(a, np.float32)
    if (
        accuracy_level == 4
        and bits <= 4
        and offsets is None
        and block_size % 32 == 0
        and K % block_size == 0
    ):
        x = dynamically_rounded(x, Scope.BLOCKS, block_size)
    y = products.matmul(x, weights)
    return affine(arrays.cast(y, a.dtype), None, bias)


@handles("com.microsoft.GatherBlockQuantized")
def gather_blocks(
    data: Value,
    indices: Value,
    scales: Value,
    zero_points: Value | None = None,
    *,
    bits: int = 4,
    block_size: int = 128,
    gather_axis: int = 0,
    quantize_axis: int = 1,
    site: Site,
) -> Value:
    if site.element_type(data) == TensorProto.UINT8:
        packed = _stored(data, "weights")
        data = constant(_unpacked(packed, bits, packed.shape[-1] * 8 // bits))
        if zero_points is not None:
            count = fixed_size(scales, -1, "the number of its scales")
            zero_points = constant(_unpacked(_stored(zero_points, "zero points"), bits, count))
    table = real(data, scales, zero_points, quantize_axis, block_size)
    return arrays.cast(arrays.take(table, indices, gather_axis), scales.dtype)
