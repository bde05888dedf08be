"""Primitives that address elements by index. Opcodes 50 to 59.

Indices are int32 or int64. A negative one counts from the end; one out of range is an error.
"""

from __future__ import annotations

import numpy as np

from edgeflow_converter.errors import OperandError
from edgeflow_converter.ir.dims import Shape
from edgeflow_converter.ir.facts import (
    EVERY_TYPE,
    ONLY_FLOAT32,
    PLAIN,
    AxisMap,
    IntegerForm,
    Kind,
    Layout,
    PreferredLayout,
)
from edgeflow_converter.ir.primitive import Primitive
from edgeflow_converter.ir.signature import (
    Axis,
    Choice,
    Indices,
)
from edgeflow_converter.ir.types import INT64, Array, TensorType, Typed
from edgeflow_converter.ir.value import Node
from edgeflow_converter.primitives import axes
from edgeflow_converter.primitives.checks import (
    ANY,
    FLOATS,
    NUMBERS,
    common_dtype,
    on_contents,
    require,
    require_axis,
    unify_shapes,
)

__all__ = ["Combine", "gather", "gather_nd", "interpolate", "scatter_nd"]


def _require_indices(indices: Typed) -> None:
    require(indices.dtype in (INT64, np.dtype(np.int32)), "indices must be int32 or int64")


def _in_range(indices: Array, size: int) -> Array:
    outside = indices[(indices < -size) | (indices >= size)]
    if outside.size:
        raise OperandError(f"the index {outside.flat[0]} is outside an axis of {size}")
    return indices


def _gather_rule(x: Typed, indices: Indices, *, axis: Axis = 0) -> TensorType:
    require_axis(axis, x)
    _require_indices(indices)
    return TensorType(x.dtype, x.shape[:axis] + indices.shape + x.shape[axis + 1 :])


def _gather(x: Array, indices: Array, *, axis: int) -> Array:
    return x[(slice(None),) * axis + (_in_range(indices, x.shape[axis]),)]


def _gather_axes(node: Node) -> AxisMap:
    axis, end = node.attributes["axis"], node.attributes["axis"] + node.operands.indices.ndim
    return {
        "x": (*range(axis), None, *range(end, node.output.ndim)),
        "indices": tuple(range(axis, end)),
    }


def _table_layout(node: Node) -> PreferredLayout:
    """An embedding that is tied to a product's weights is read from their panels."""
    table = node.operands.x
    fits = table.ndim == 2 and node.attributes["axis"] == 1 and table.dtype.kind == "f"
    return PreferredLayout(Layout.PANELS, reluctant=True) if fits else PLAIN


gather = Primitive(
    "gather",
    50,
    _gather_rule,
    _gather,
    kind=Kind.MOVEMENT,
    axes=_gather_axes,
    native_dtypes=EVERY_TYPE,
    numpy_exact=True,
    integer_form=IntegerForm.SAME_SCALE,
    layouts={"x": _table_layout},
    in_place=(),
    symbolic=on_contents(_gather, 1),
    alike=(),
)


def _addressed_shape(x: Typed, indices: Typed) -> Shape:
    """The last axis of `indices` holds coordinates on the leading axes of x."""
    _require_indices(indices)
    depth = indices.shape[-1] if indices.shape else None
    if not isinstance(depth, int) or not 1 <= depth <= len(x.shape):
        raise OperandError("the last axis of the indices must have a fixed size from 1 to the rank")
    return indices.shape[:-1] + x.shape[depth:]


def _coordinates(x: Array, indices: Array) -> tuple[Array, ...]:
    return tuple(_in_range(indices[..., i], x.shape[i]) for i in range(indices.shape[-1]))


def _gather_nd_rule(x: Typed, indices: Indices) -> TensorType:
    return TensorType(x.dtype, _addressed_shape(x, indices))


gather_nd = Primitive(
    "gather_nd",
    51,
    _gather_nd_rule,
    lambda x, indices: x[_coordinates(x, indices)],
    kind=Kind.INDEXING,
    axes=axes.mixes_all,
    native_dtypes=EVERY_TYPE,
    numpy_exact=True,
    integer_form=IntegerForm.NONE,
    layouts={},
    in_place=(),
    alike=(),
)


class Combine(Choice):
    REPLACE = 0
    ADD = 1
    MULTIPLY = 2
    MINIMUM = 3
    MAXIMUM = 4


def _scatter_nd_rule(
    x: Typed, indices: Indices, updates: Typed, *, combine: Combine = Combine.REPLACE
) -> TensorType:
    """A copy of x with the updates applied one after another."""
    unify_shapes(_addressed_shape(x, indices), updates.shape, "the updates do not fit the indices")
    kinds = ANY if combine == Combine.REPLACE else NUMBERS
    return TensorType(common_dtype(kinds, x, updates), x.shape)


def _scatter_nd(x: Array, indices: Array, updates: Array, *, combine: Combine) -> Array:
    result = x.copy()
    if combine == Combine.REPLACE:
        result[_coordinates(x, indices)] = updates
    else:
        getattr(np, Combine(combine).name.lower()).at(result, _coordinates(x, indices), updates)
    return result


scatter_nd = Primitive(
    "scatter_nd",
    52,
    _scatter_nd_rule,
    _scatter_nd,
    kind=Kind.INDEXING,
    axes=axes.mixes_all,
    native_dtypes=EVERY_TYPE,
    numpy_exact=True,
    integer_form=IntegerForm.NONE,
    layouts={},
    in_place=("x",),
    alike=(0, 2),
)


def _interpolate_rule(x: Typed, indices: Indices, weights: Typed, *, axis: Axis) -> TensorType:
    """Along `axis`, y[i] is the sum over t of weights[i, t] * x[indices[i, t]]: any resize."""
    require_axis(axis, x)
    require(indices.dtype == INT64 and len(indices.shape) == 2, "indices must be an int64 matrix")
    length, _ = unify_shapes(indices.shape, weights.shape, "the weights do not fit the indices")
    shape = (*x.shape[:axis], length, *x.shape[axis + 1 :])
    return TensorType(common_dtype(FLOATS, x, weights), shape)


def _interpolate(x: Array, indices: Array, weights: Array, *, axis: int) -> Array:
    taps = _gather(x, indices, axis=axis)
    return (taps * weights.reshape(weights.shape + (1,) * (x.ndim - axis - 1))).sum(axis + 1)


def _interpolate_axes(node: Node) -> AxisMap:
    return {"x": axes.all_but(node.operands.x, [node.attributes["axis"]])}


interpolate = Primitive(
    "interpolate",
    53,
    _interpolate_rule,
    _interpolate,
    kind=Kind.ALONG_AXES,
    axes=_interpolate_axes,
    native_dtypes=ONLY_FLOAT32,
    numpy_exact=False,
    integer_form=IntegerForm.NONE,
    layouts={},
    in_place=(),
    alike=(0, 2),
)
