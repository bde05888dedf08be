"""Reading a matrix of weights that stays in float16, int8 or int4. Opcodes 150 to 159.

The weights are a constant of [depth, columns]. int8 ones stand for (weight - zero point) * scale,
and a file holds them in four bits each if all fit. Their scales (float16 or float32) and zero
points (float16, or None for zeros) are constants with a row for each `block` rows of the weights.
`block` is a multiple of 8, or 0 for all rows. float16 weights have neither.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from edgeflow_converter.errors import OperandError
from edgeflow_converter.ir import dims
from edgeflow_converter.ir.facts import (
    EVERY_TYPE,
    PANEL_WIDTH,
    Axes,
    AxisMap,
    IntegerForm,
    Kind,
    Layout,
    PreferredLayout,
)
from edgeflow_converter.ir.primitive import Primitive
from edgeflow_converter.ir.signature import (
    Indices,
    Ints,
)
from edgeflow_converter.ir.types import FLOAT32, Array, TensorType, Typed
from edgeflow_converter.ir.value import Node
from edgeflow_converter.primitives import axes
from edgeflow_converter.primitives.activations import Activation, activate
from edgeflow_converter.primitives.checks import require, unify, unify_shapes
from edgeflow_converter.primitives.products import epilogue, epilogue_shape
from edgeflow_converter.primitives.quantization import Scope, quantize_dynamically, spread
from edgeflow_converter.primitives.reductions import layer_norm

__all__ = ["block_product", "compressed_gather", "compressed_product", "rounded_product"]

# The blocks of `block_product` and `rounded_product` are a multiple of this.
GROUP_SIZE = 32


def fits_four_bits(weights: Array) -> bool:
    return bool(weights.min(initial=0) >= -8 and weights.max(initial=0) <= 7)


def _matrix_size(
    weights: Typed, scales: Typed | None, zero_points: Typed | None, block: int
) -> Ints:
    sizes = dims.static(weights.shape)
    if sizes is None or len(sizes) != 2 or 0 in sizes:
        raise OperandError("the weights must be a matrix of a fixed size")
    if scales is None:
        require(weights.dtype == np.float16 and zero_points is None, "integer weights need scales")
        return sizes
    require(weights.dtype == np.int8, "weights with scales must be int8")
    require(block >= 0 and block % 8 == 0, "a block must be a multiple of 8")
    require(scales.dtype in (np.float16, FLOAT32), "the scales must be float16 or float32")
    blocks = -(-sizes[0] // block) if block else 1
    unify_shapes(scales.shape, (blocks, sizes[1]), "the scales do not fit the weights")
    if zero_points is not None:
        require(zero_points.dtype == np.float16, "the zero points must be float16")
        unify_shapes(zero_points.shape, scales.shape, "the zero points do not fit the scales")
    return sizes


def _widened(weights: Array, scales: Array | None, zero_points: Array | None, block: int) -> Array:
    y = weights.astype(FLOAT32)
    block = block or len(weights)
    if zero_points is not None:
        y = y - spread(zero_points, weights.shape, 0, block)
    return y if scales is None else y * spread(scales, weights.shape, 0, block)


def _product_type(x: Typed, size: Ints, bias: Typed | None, residual: Typed | None) -> TensorType:
    require(x.shape, "it takes a tensor with axes")
    unify(x.shape[-1], size[0], "the inner sizes differ")
    floats = all(each is None or each.dtype == FLOAT32 for each in (bias, residual))
    require(floats, "the bias and the residual must be float32")
    return TensorType(FLOAT32, epilogue_shape((*x.shape[:-1], size[1]), bias, residual))


def _compressed_rule(
    x: Typed,
    weights: Typed,
    scales: Typed | None,
    zero_points: Typed | None,
    bias: Typed | None,
    residual: Typed | None,
    *,
    block: int = 0,
    activation: Activation = Activation.NONE,
    alpha: float = 0.0,
    beta: float = 0.0,
) -> TensorType:
    """What `matmul` gives with the weights in float32."""
    require(x.dtype == FLOAT32, "it takes float32")
    return _product_type(x, _matrix_size(weights, scales, zero_points, block), bias, residual)


def _compressed_product(
    x: Array,
    weights: Array,
    scales: Array | None,
    zero_points: Array | None,
    bias: Array | None,
    residual: Array | None,
    *,
    block: int,
    **finish: Any,
) -> Array:
    return epilogue(x @ _widened(weights, scales, zero_points, block), bias, residual, **finish)


def _compressed_axes(node: Node) -> dict[str, Axes]:
    return {
        "x": axes.all_but(node.operands.x, [-1]),
        "residual": axes.all_but(node.operands.residual, [-1]),
    }


def _in_panels(node: Node) -> PreferredLayout:
    return PreferredLayout(Layout.PANELS, required=True)


def _weights_layout(node: Node) -> PreferredLayout:
    weights = node.operands.weights
    if weights.dtype.kind == "f":
        return _in_panels(node)
    narrow = weights.array is not None and fits_four_bits(weights.array)
    return PreferredLayout(Layout.INT4_PANELS if narrow else Layout.INT8_PANELS, required=True)


_LAYOUTS = {"weights": _weights_layout, "scales": _in_panels, "zero_points": _in_panels}


compressed_product = Primitive(
    "compressed_product",
    150,
    _compressed_rule,
    _compressed_product,
    kind=Kind.PRODUCT,
    axes=_compressed_axes,
    native_dtypes=EVERY_TYPE,
    numpy_exact=False,
    integer_form=IntegerForm.NONE,
    layouts=_LAYOUTS,
    in_place=(),
    alike=(),
    traced=False,
)


def _block_rule(
    x: Typed,
    weights: Typed,
    scales: Typed,
    zero_points: Typed | None,
    bias: Typed | None,
    residual: Typed | None,
    x_scales: Typed,
    *,
    block: int,
    activation: Activation = Activation.NONE,
    alpha: float = 0.0,
    beta: float = 0.0,
) -> TensorType:
    """`compressed_product` of weights that fit four bits, and an input of Scope.BLOCKS.

    The products of each 32 elements are summed exactly, and then scaled.
    """
    require(x.dtype == np.int8 and x_scales.dtype == FLOAT32, "it takes int8 and float32 scales")
    size = _matrix_size(weights, scales, zero_points, block)
    whole = block > 0 and block % GROUP_SIZE == 0 and size[0] % block == 0
    require(whole, f"it takes whole blocks of a multiple of {GROUP_SIZE}")
    expected = (*x.shape[:-1], size[0] // block)
    unify_shapes(x_scales.shape, expected, "the input's scales do not fit it")
    return _product_type(x, size, bias, residual)


def _block_product(x: Array, *operands: Any, block: int, **finish: Any) -> Array:
    *others, x_scales = operands
    real = x * spread(x_scales, x.shape, x.ndim - 1, block)
    return _compressed_product(real, *others, block=block, **finish)


def _block_axes(node: Node) -> AxisMap:
    return _compressed_axes(node) | {"x_scales": axes.all_but(node.operands.x_scales, [-1])}


block_product = Primitive(
    "block_product",
    151,
    _block_rule,
    _block_product,
    kind=Kind.PRODUCT,
    axes=_block_axes,
    native_dtypes=EVERY_TYPE,
    numpy_exact=False,
    integer_form=IntegerForm.NONE,
    layouts=_LAYOUTS,
    in_place=(),
    alike=(),
    traced=False,
)


def _rounded_rule(
    x: Typed,
    weights: Typed,
    scales: Typed,
    zero_points: Typed | None,
    bias: Typed | None,
    residual: Typed | None,
    gain: Typed | None,
    offset: Typed | None,
    *,
    block: int = 0,
    epsilon: float = 0.0,
    center: bool = False,
    gated: bool = False,
    activation: Activation = Activation.NONE,
    alpha: float = 0.0,
    beta: float = 0.0,
) -> TensorType:
    """A transformer's projection: `block_product` with the steps around it, for int8 weights too.

    1. If there is a `gain`, x goes through `layer_norm`, with `offset` as its bias.
    2. It is rounded as by Scope.BLOCKS, in blocks of 32 whatever the weights' `block` is.
    3. The products of each 32 elements are summed exactly, and then scaled.
    4. If it is `gated`, the result is the activation of the first half of the columns, times the
       second half, as in SwiGLU. The bias then has both halves, and there is no residual.
    """
    floats = all(each is None or each.dtype == FLOAT32 for each in (x, gain, offset))
    require(floats, "it takes float32")
    depth, columns = _matrix_size(weights, scales, zero_points, block)
    whole = (block or depth) % GROUP_SIZE == 0 and depth % (block or depth) == 0
    require(whole, f"it takes whole blocks of a multiple of {GROUP_SIZE}")
    require(gain is not None or offset is None, "an offset needs a gain")
    for vector in gain, offset:
        if vector is not None:
            unify_shapes(vector.shape, (depth,), "the gain and offset must fit the last axis")
    product = _product_type(x, (depth, columns), bias, residual)
    if not gated:
        return product
    fits = columns % (2 * PANEL_WIDTH) == 0 and residual is None
    require(fits, "a gated product has two halves of whole panels, and no residual")
    return TensorType(FLOAT32, (*product.shape[:-1], columns // 2))


def _rounded_product(
    x: Array,
    weights: Array,
    scales: Array,
    zero_points: Array | None,
    bias: Array | None,
    residual: Array | None,
    gain: Array | None,
    offset: Array | None,
    *,
    block: int,
    epsilon: float,
    center: bool,
    gated: bool,
    activation: Activation,
    alpha: float,
    beta: float,
) -> Array:
    if gain is not None:
        x = layer_norm.reference(x, gain, offset, epsilon=epsilon, center=center)
    integers, steps, _ = quantize_dynamically.reference(
        x.astype(FLOAT32), scope=Scope.BLOCKS, block=GROUP_SIZE
    )
    rounded = integers * spread(steps, x.shape, x.ndim - 1, GROUP_SIZE)
    y = rounded @ _widened(weights, scales, zero_points, block)
    if not gated:
        return epilogue(y, bias, residual, activation, alpha, beta)
    gates, ups = np.split(y if bias is None else y + bias, 2, axis=-1)
    return activate(gates, activation, alpha, beta) * ups


rounded_product = Primitive(
    "rounded_product",
    153,
    _rounded_rule,
    _rounded_product,
    kind=Kind.PRODUCT,
    axes=_compressed_axes,
    native_dtypes=EVERY_TYPE,
    numpy_exact=False,
    integer_form=IntegerForm.NONE,
    layouts=_LAYOUTS,
    in_place=("residual",),
    alike=(),
    traced=False,
)


def _gather_rule(
    indices: Indices,
    weights: Typed,
    scales: Typed | None,
    zero_points: Typed | None,
    *,
    block: int = 0,
) -> TensorType:
    """The columns that the indices name, each along a new last axis. Negative ones count back."""
    require(indices.dtype in (np.int32, np.int64), "indices must be int32 or int64")
    depth, _ = _matrix_size(weights, scales, zero_points, block)
    return TensorType(FLOAT32, (*indices.shape, depth))


def _gather(indices: Array, *stored: Any, block: int) -> Array:
    columns = stored[0].shape[1]
    require(
        np.all((indices >= -columns) & (indices < columns)),
        f"an index is outside an axis of {columns}",
    )
    picked: list[Any] = [x if x is None else x[:, indices.ravel()] for x in stored]
    weights, scales, zero_points = picked
    return _widened(weights, scales, zero_points, block).T.reshape(*indices.shape, len(weights))


compressed_gather = Primitive(
    "compressed_gather",
    152,
    _gather_rule,
    _gather,
    kind=Kind.INDEXING,
    axes=axes.keeps_all,
    native_dtypes=EVERY_TYPE,
    numpy_exact=True,
    integer_form=IntegerForm.NONE,
    layouts=_LAYOUTS,
    in_place=(),
    alike=(),
    traced=False,
)
