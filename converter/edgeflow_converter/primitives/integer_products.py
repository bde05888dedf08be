"""Convolutions and matrix products of uint8 activations and int8 weights. Opcodes 130 to 139.

The sums of (activation - zero point) * (weight - zero point) are exact, and must fit an int32. The
weights, their zero points (None for zeros) and the `scales` are constants; the last two have an
element for each column. See integer_arithmetic.py for `output`.

A matrix product is a convolution with the default window, and then takes any number of axes. The
weights of both are [runs, length, columns]: see `in_runs`. With several groups, each has a multiple
of 16 columns.
"""

from __future__ import annotations

from dataclasses import fields
from typing import Any

import numpy as np

from edgeflow_converter.errors import OperandError
from edgeflow_converter.ir import dims
from edgeflow_converter.ir.dims import Shape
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
    Count,
    Ints,
)
from edgeflow_converter.ir.types import FLOAT32, Array, TensorType, Typed
from edgeflow_converter.ir.value import Node
from edgeflow_converter.primitives import axes
from edgeflow_converter.primitives.activations import Activation
from edgeflow_converter.primitives.checks import require, unify, unify_shapes
from edgeflow_converter.primitives.integer_arithmetic import (
    FULL_RANGE,
    UINT8,
    Byte,
    ByteRange,
    Scale,
    require_bytes,
    rounded,
    steps,
)
from edgeflow_converter.primitives.products import convolve, epilogue, epilogue_shape
from edgeflow_converter.primitives.windows import Padding, Pads, Pair, Window

__all__ = ["dynamic_product", "integer_depthwise", "integer_product"]

MOST_DEPTHWISE_TAPS = 8192
LARGEST_DEPTHWISE_BIAS = 2.0**30


def _taps_in_run(width: int, dilations: Ints, groups: int) -> int:
    return width if dilations[1] == 1 and groups == 1 else 1


def in_runs(weights: Array, zero_points: Array | None, dilations: Ints, groups: int) -> Array:
    """A convolution's weights as [runs, length, columns].

    A run is what lies side by side in the image: a row of the window, or one tap where there are
    gaps or other groups between. The zero point pads its length to a multiple of 4.
    """
    _, width, inputs, columns = weights.shape
    runs = weights.reshape(-1, _taps_in_run(width, dilations, groups) * inputs, columns)
    if runs.shape[1] % 4 == 0:
        return runs
    shape = len(runs), -runs.shape[1] % 4, columns
    return np.concatenate(
        [runs, np.full(shape, 0 if zero_points is None else zero_points, np.int8)], 1
    )


def is_pointwise(window: Window) -> bool:
    same = window.padding in (Padding.SAME_UPPER, Padding.SAME_LOWER)
    return window.size == window.strides == (1, 1) and (same or not any(window.pads))


def _require_weights(weights: Typed, zero_points: Typed | None, scales: Typed) -> Ints:
    sizes = dims.static(weights.shape)
    if sizes is None or len(sizes) != 3 or weights.dtype != np.int8 or 0 in sizes:
        raise OperandError("the weights must be int8, with three fixed axes")
    require(scales.dtype == FLOAT32, "the scales must be float32")
    require(zero_points is None or zero_points.dtype == np.int8, "the zero points must be int8")
    for vector in scales, scales if zero_points is None else zero_points:
        unify_shapes(vector.shape, sizes[2:], "a parameter does not fit the columns")
    return sizes


def _product_shape(x: Typed, weights: Ints, groups: int, window: Window) -> Shape:
    require_bytes(x)
    require(x.shape, "it takes a tensor with axes")
    runs, length, columns = weights
    together = _taps_in_run(window.size[1], window.dilations, groups)
    require(
        groups == 1 or (groups > 1 and columns % (PANEL_WIDTH * groups) == 0),
        "the groups are not whole panels",
    )
    fits = runs * together == window.size[0] * window.size[1]
    if isinstance(channels := x.shape[-1], int):
        used = together * channels // groups
        fits = fits and channels % groups == 0 and length == used + -used % 4
    require(fits, "the input does not fit the weights")
    if is_pointwise(window):
        return (*x.shape[:-1], columns)
    return (x.shape[0], *window.counts(x.shape), columns)


def _sums(
    centered: Array,
    weights: Array,
    zero_points: Array | None,
    size: Ints,
    groups: int,
    **geometry: Any,
) -> Array:
    """In float64, which holds them exactly."""
    inputs, columns = centered.shape[-1] // groups, weights.shape[-1]
    used = _taps_in_run(size[1], geometry["dilations"], groups) * inputs
    kernel = weights[:, :used].reshape(*size, inputs, columns).astype(np.float64)
    images = centered if centered.ndim == 4 else centered.reshape(-1, 1, 1, centered.shape[-1])
    sums = convolve(
        images, kernel - (0 if zero_points is None else zero_points), groups, **geometry
    )
    return sums if centered.ndim == 4 else sums.reshape(*centered.shape[:-1], columns)


def _integer_rule(
    x: Typed,
    weights: Typed,
    zero_points: Typed | None,
    scales: Typed,
    bias: Typed | None,
    residual: Typed | None,
    *,
    size: Pair = (1, 1),
    strides: Pair = (1, 1),
    dilations: Pair = (1, 1),
    padding: Padding = Padding.EXPLICIT,
    pads: Pads = (0, 0, 0, 0),
    groups: Count = 1,
    zero_point: Byte,
    output: ByteRange,
    residual_zero_point: Byte = 0,
    residual_scale: Scale = 0.0,
    first_output: ByteRange = FULL_RANGE,
    first_scale: Scale = 0.0,
) -> TensorType:
    """float32(sum + bias) * scale + (residual - its zero point) * residual_scale, as uint8.

    The bias is an int32 constant, and every scale is below 1 in size. With a residual and a
    `first_scale` other than 0, the first term is itself rounded into `first_output`, and goes on
    from there as the `a` of `integer_add`.
    """
    window = Window(size, strides, dilations, padding, pads)
    shape = _product_shape(x, _require_weights(weights, zero_points, scales), groups, window)
    require_bytes(residual)
    require(bias is None or bias.dtype == np.int32, "the bias must be int32")
    return TensorType(UINT8, epilogue_shape(shape, bias, residual))


def _integer_product(
    x: Array,
    weights: Array,
    zero_points: Array | None,
    scales: Array,
    bias: Array | None,
    residual: Array | None,
    *,
    zero_point: int,
    output: Ints,
    residual_zero_point: int,
    residual_scale: float,
    first_output: Ints,
    first_scale: float,
    **window: Any,
) -> Array:
    sums = _sums(x.astype(np.float64) - zero_point, weights, zero_points, **window)
    y = (sums if bias is None else sums + bias).astype(FLOAT32) * scales
    if residual is not None:
        if first_scale:
            y = steps(rounded(y, first_output), first_output[0]) * np.float32(first_scale)
        y = y + steps(residual, residual_zero_point) * np.float32(residual_scale)
    return rounded(y, output)


def _integer_axes(node: Node) -> dict[str, Axes]:
    """Without a window it is a matrix product, of any rank."""
    x, window = node.operands.x, Window(*(node.attributes[each.name] for each in fields(Window)))
    mixed = [-1] if is_pointwise(window) else [1, 2, 3]
    return {"x": axes.all_but(x, mixed), "residual": axes.all_but(node.operands.residual, mixed)}


def _in_int8_panels(node: Node) -> PreferredLayout:
    return PreferredLayout(Layout.INT8_PANELS, required=True)


integer_product = Primitive(
    "integer_product",
    130,
    _integer_rule,
    _integer_product,
    kind=Kind.CONVOLUTION,
    axes=_integer_axes,
    native_dtypes=EVERY_TYPE,
    numpy_exact=True,
    integer_form=IntegerForm.NONE,
    layouts={"weights": _in_int8_panels},
    in_place=("residual",),
    alike=(),
    traced=False,
)


def _dynamic_rule(
    x: Typed,
    weights: Typed,
    zero_points: Typed | None,
    scales: Typed,
    bias: Typed | None,
    residual: Typed | None,
    x_scale: Typed,
    x_zero_point: Typed,
    *,
    size: Pair = (1, 1),
    strides: Pair = (1, 1),
    dilations: Pair = (1, 1),
    padding: Padding = Padding.EXPLICIT,
    pads: Pads = (0, 0, 0, 0),
    groups: Count = 1,
    activation: Activation = Activation.NONE,
    alpha: float = 0.0,
    beta: float = 0.0,
) -> TensorType:
    """float32(sum) * (scale * x_scale), and then a float product's epilogue.

    The input's parameters need not be constant. They are shaped as for Scope.TENSOR or IMAGES, or,
    where the window is one pixel that skips none, ROWS.
    """
    window = Window(size, strides, dilations, padding, pads)
    shape = _product_shape(x, _require_weights(weights, zero_points, scales), groups, window)
    floats = all(each is None or each.dtype == FLOAT32 for each in (bias, residual, x_scale))
    require(floats, "the bias, the residual and the input's scale must be float32")
    require_bytes(x_zero_point)
    unify_shapes(x_scale.shape, x_zero_point.shape, "the zero point does not fit the scale")
    if len(x_scale.shape) == len(shape):
        require(is_pointwise(window), "the rows of a window have one scale")
        unify_shapes(x_scale.shape, (*shape[:-1], 1), "the scale does not fit the rows")
    elif x_scale.shape:
        unify_shapes(x_scale.shape, shape[:1], "the scale does not fit the images")
    return TensorType(FLOAT32, epilogue_shape(shape, bias, residual))


def _dynamic_product(
    x: Array,
    weights: Array,
    zero_points: Array | None,
    scales: Array,
    bias: Array | None,
    residual: Array | None,
    x_scale: Array,
    x_zero_point: Array,
    *,
    activation: Activation,
    alpha: float,
    beta: float,
    **window: Any,
) -> Array:
    shape = (*x_scale.shape, *[1] * (x.ndim - x_scale.ndim))
    centered = x.astype(np.float64) - x_zero_point.reshape(shape)
    sums = _sums(centered, weights, zero_points, **window).astype(scales.dtype)
    y = sums * (scales * x_scale.reshape(shape))
    return epilogue(y, bias, residual, activation, alpha, beta)


def _dynamic_axes(node: Node) -> AxisMap:
    scale = node.operands.x_scale
    by_rows = scale.ndim == node.output.ndim
    along = axes.all_but(scale, [-1] if by_rows else [])
    return _integer_axes(node) | {"x_scale": along, "x_zero_point": along}


dynamic_product = Primitive(
    "dynamic_product",
    131,
    _dynamic_rule,
    _dynamic_product,
    kind=Kind.CONVOLUTION,
    axes=_dynamic_axes,
    native_dtypes=EVERY_TYPE,
    numpy_exact=False,
    integer_form=IntegerForm.NONE,
    layouts={"weights": _in_int8_panels},
    in_place=("residual",),
    alike=(),
    traced=False,
)


def _depthwise_rule(
    x: Typed,
    weights: Typed,
    zero_points: Typed | None,
    scales: Typed,
    bias: Typed,
    *,
    strides: Pair = (1, 1),
    dilations: Pair = (1, 1),
    padding: Padding = Padding.EXPLICIT,
    pads: Pads = (0, 0, 0, 0),
    zero_point: Byte,
    output: ByteRange,
) -> TensorType:
    """(float32(sum) + bias) * scale, as uint8, with weights of [height, width, channels].

    The bias is a float32 constant, and every scale is below 1 in size.
    """
    require_bytes(x)
    *size, channels = _require_weights(weights, zero_points, scales)
    counts = Window(tuple(size), strides, dilations, padding, pads).counts(x.shape)
    unify(x.shape[3], channels, "the input's channels do not fit the weights")
    require(bias.dtype == FLOAT32, "the bias must be float32")
    return TensorType(UINT8, epilogue_shape((x.shape[0], *counts, channels), bias, None))


def _depthwise(
    x: Array,
    weights: Array,
    zero_points: Array | None,
    scales: Array,
    bias: Array,
    *,
    zero_point: int,
    output: Ints,
    **geometry: Any,
) -> Array:
    kernel = weights[:, :, None].astype(np.int32) - (0 if zero_points is None else zero_points)
    sums = convolve(x.astype(np.int32) - zero_point, kernel, len(scales), **geometry)
    return rounded((sums.astype(FLOAT32) + bias) * scales, output)


integer_depthwise = Primitive(
    "integer_depthwise",
    132,
    _depthwise_rule,
    _depthwise,
    kind=Kind.CONVOLUTION,
    axes=axes.keeps_batch,
    native_dtypes=EVERY_TYPE,
    numpy_exact=True,
    integer_form=IntegerForm.NONE,
    layouts={},
    in_place=(),
    alike=(),
    traced=False,
)
