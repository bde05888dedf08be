"""Sums, products, means and tables of bytes. Opcodes 140 to 149.

Between layers, quantized tensors are uint8. Every step here is one float32 operation, in the order
written. `output` is (zero point, low, high): a result is rounded to even, added to the zero point
and clamped. No scale is larger in size than LARGEST_SCALE.
"""

from __future__ import annotations

from typing import Annotated, Any, TypeAlias

import numpy as np

from edgeflow_converter.ir.facts import (
    EVERY_TYPE,
    AxisMap,
    IntegerForm,
    Kind,
)
from edgeflow_converter.ir.primitive import Primitive
from edgeflow_converter.ir.signature import (
    Ints,
    Length,
    Range,
)
from edgeflow_converter.ir.types import FLOAT32, Array, TensorType, Typed
from edgeflow_converter.ir.value import Node
from edgeflow_converter.primitives import axes
from edgeflow_converter.primitives.checks import broadcast_shapes, require
from edgeflow_converter.primitives.windows import Padding, Pads, Pair, Window

__all__ = ["integer_add", "integer_average_pool", "integer_mean", "integer_multiply", "look_up"]

UINT8 = np.dtype(np.uint8)
FULL_RANGE = (0, 0, 255)
# Bounds each scale that multiplies bytes, so that every result fits an int32 when it is rounded.
LARGEST_SCALE = 16384

Byte: TypeAlias = Annotated[int, Range(0, 255)]
Scale: TypeAlias = Annotated[float, Range(-LARGEST_SCALE, LARGEST_SCALE)]
ByteRange: TypeAlias = Annotated[Ints, Length(3), Range(0, 255)]
_BytePair: TypeAlias = Annotated[Ints, Length(2), Range(0, 255)]


def require_bytes(*operands: Typed | None) -> None:
    require(all(x is None or x.dtype == UINT8 for x in operands), "it takes uint8")


def steps(x: Array, zero_point: int) -> Array:
    return np.asarray(x.astype(FLOAT32) - zero_point)


def rounded(y: Array, output: Ints) -> Array:
    zero_point, low, high = output
    return np.asarray(np.clip(np.rint(np.nan_to_num(y)) + zero_point, low, high)).astype(UINT8)


def _add_rule(
    a: Typed, b: Typed, *, zero_points: _BytePair, a_scale: Scale, b_scale: Scale, output: ByteRange
) -> TensorType:
    """(a - its zero point) * a_scale + (b - its zero point) * b_scale, broadcast."""
    require_bytes(a, b)
    return TensorType(UINT8, broadcast_shapes(a.shape, b.shape))


def _add(
    a: Array, b: Array, *, zero_points: Ints, a_scale: float, b_scale: float, output: Ints
) -> Array:
    x, y = map(steps, (a, b), zero_points)
    return rounded(x * np.float32(a_scale) + y * np.float32(b_scale), output)


integer_add = Primitive(
    "integer_add",
    140,
    _add_rule,
    _add,
    kind=Kind.FUSED,
    axes=axes.broadcasts,
    native_dtypes=EVERY_TYPE,
    numpy_exact=True,
    integer_form=IntegerForm.NONE,
    layouts={},
    in_place=("a", "b"),
    alike=(),
    traced=False,
)


def _multiply_rule(
    a: Typed, b: Typed, *, zero_points: _BytePair, scale: Scale, output: ByteRange
) -> TensorType:
    """(a - its zero point) * (b - its zero point) * scale, broadcast."""
    require_bytes(a, b)
    return TensorType(UINT8, broadcast_shapes(a.shape, b.shape))


def _multiply(a: Array, b: Array, *, zero_points: Ints, scale: float, output: Ints) -> Array:
    x, y = map(steps, (a, b), zero_points)
    return rounded(x * y * np.float32(scale), output)


integer_multiply = Primitive(
    "integer_multiply",
    141,
    _multiply_rule,
    _multiply,
    kind=Kind.FUSED,
    axes=axes.broadcasts,
    native_dtypes=EVERY_TYPE,
    numpy_exact=True,
    integer_form=IntegerForm.NONE,
    layouts={},
    in_place=("a", "b"),
    alike=(),
    traced=False,
)


def _look_up_rule(x: Typed, table: Typed) -> TensorType:
    """Each element's entry in a table of 256. int8 indexes by its bits: -1 is the last entry."""
    require({x.dtype.name, table.dtype.name} <= {"int8", "uint8"}, "it takes int8 or uint8")
    require(table.shape == (256,), "the table must have 256 entries")
    return TensorType(table.dtype, x.shape)


look_up = Primitive(
    "look_up",
    142,
    _look_up_rule,
    lambda x, table: table[x],
    kind=Kind.FUSED,
    axes=axes.keeps_all,
    native_dtypes=EVERY_TYPE,
    numpy_exact=True,
    integer_form=IntegerForm.NONE,
    layouts={},
    in_place=("x",),
    alike=(),
    traced=False,
)


def _pool_rule(
    x: Typed,
    *,
    size: Pair,
    strides: Pair = (1, 1),
    dilations: Pair = (1, 1),
    padding: Padding = Padding.EXPLICIT,
    pads: Pads = (0, 0, 0, 0),
    count_padding: bool = False,
    zero_point: Byte,
    scale: Scale,
    output: ByteRange,
) -> TensorType:
    """The sum of (x - zero_point), times the scale, over the count that `average_pool` has."""
    require_bytes(x)
    counts = Window(size, strides, dilations, padding, pads).counts(x.shape)
    return TensorType(UINT8, (x.shape[0], *counts, x.shape[3]))


def _pool(
    x: Array, *, count_padding: bool, zero_point: int, scale: float, output: Ints, **geometry: Any
) -> Array:
    window = Window(**geometry)
    sums = window.patches(x.astype(np.int32) - zero_point).sum(3).astype(FLOAT32)
    return rounded(sums * np.float32(scale) / window.divisors(x.shape, count_padding), output)


integer_average_pool = Primitive(
    "integer_average_pool",
    143,
    _pool_rule,
    _pool,
    kind=Kind.WINDOW,
    axes=axes.keeps_batch,
    native_dtypes=EVERY_TYPE,
    numpy_exact=True,
    integer_form=IntegerForm.NONE,
    layouts={},
    in_place=(),
    alike=(),
    traced=False,
)


def _mean_rule(
    x: Typed, *, first: int, end: int, zero_point: Byte, scale: Scale, output: ByteRange
) -> TensorType:
    """As `integer_average_pool`, over the axes from `first` up to `end`, which stay with size 1."""
    require_bytes(x)
    require(0 <= first <= end <= len(x.shape), f"there are no axes from {first} up to {end}")
    return TensorType(UINT8, (*x.shape[:first], *[1] * (end - first), *x.shape[end:]))


def _mean(x: Array, *, first: int, end: int, zero_point: int, scale: float, output: Ints) -> Array:
    sums = (x.astype(np.int64) - zero_point).sum(tuple(range(first, end)), keepdims=True)
    count = np.prod(x.shape[first:end]).astype(FLOAT32)
    return rounded(sums.astype(FLOAT32) * np.float32(scale) / count, output)


def _mean_axes(node: Node) -> AxisMap:
    averaged = range(node.attributes["first"], node.attributes["end"])
    return {"x": axes.all_but(node.operands.x, averaged)}


integer_mean = Primitive(
    "integer_mean",
    144,
    _mean_rule,
    _mean,
    kind=Kind.ALONG_AXES,
    axes=_mean_axes,
    native_dtypes=EVERY_TYPE,
    numpy_exact=True,
    integer_form=IntegerForm.NONE,
    layouts={},
    in_place=(),
    alike=(),
    traced=False,
)
