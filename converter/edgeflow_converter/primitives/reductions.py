"""Primitives that combine the elements along axes. Opcodes 60 to 69."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from edgeflow_converter.ir import dims
from edgeflow_converter.ir.facts import (
    EVERY_TYPE,
    ONLY_FLOAT32,
    AxisMap,
    IntegerForm,
    Kind,
)
from edgeflow_converter.ir.operand import Operand
from edgeflow_converter.ir.primitive import Primitive
from edgeflow_converter.ir.signature import (
    Count,
    Sizes,
)
from edgeflow_converter.ir.types import FLOAT32, Array, DType, TensorType, Typed
from edgeflow_converter.ir.value import Node
from edgeflow_converter.primitives import axes
from edgeflow_converter.primitives.activations import Activation, activate
from edgeflow_converter.primitives.checks import (
    ANY,
    FLOATS,
    NUMBERS,
    common_dtype,
    on_contents,
    require,
    sizes_in,
    unify_shapes,
)
from edgeflow_converter.primitives.elementwise import exp, sqrt

__all__ = [
    "cumulate", "group_norm", "layer_norm", "reduce_max", "reduce_mean", "reduce_min",
    "reduce_product", "reduce_sum", "softmax",
]  # fmt: skip


def widened(x: Array) -> Array:
    """float16 is accumulated in float32."""
    return x.astype(np.float32) if x.dtype == np.float16 else x


def extreme(dtype: DType, *, largest: bool) -> float:
    if dtype.kind in "iu":
        return np.iinfo(dtype).max if largest else np.iinfo(dtype).min
    return largest if dtype.kind == "b" else np.inf if largest else -np.inf


def _reduction_axes(node: Node) -> AxisMap:
    x, listed = node.operands.x, node.operands.axes.array
    return {"x": axes.all_but(x, range(x.ndim) if listed is None else listed.tolist())}


def _reduction(
    name: str,
    opcode: int,
    kinds: str,
    function: Callable[..., Any],
    *,
    numpy_exact: bool,
    integer_form: IntegerForm = IntegerForm.NONE,
    symbolic: bool = False,
) -> Primitive:
    def rule(x: Typed, axes: Sizes) -> TensorType:
        """Reduced axes stay, with size 1. Axes may be negative or repeat; none reduces nothing."""
        dtype, rank = common_dtype(kinds, x), len(x.shape)
        listed = dims.static(sizes_in(axes, "the axes"))
        if listed is None:
            return TensorType(dtype, tuple(1 if size == 1 else dims.unknown() for size in x.shape))
        require(all(-rank <= axis < rank for axis in listed), f"{listed} are not all axes")
        reduced = {axis % rank for axis in listed}
        return TensorType(dtype, tuple(1 if a in reduced else s for a, s in enumerate(x.shape)))

    def reference(x: Array, axes: Array) -> Array:
        listed = tuple({axis % x.ndim for axis in axes.tolist()})
        return np.asarray(function(widened(x), axis=listed, keepdims=True)).astype(x.dtype)

    return Primitive(
        name,
        opcode,
        rule,
        reference,
        kind=Kind.REDUCTION,
        axes=_reduction_axes,
        native_dtypes=EVERY_TYPE,
        numpy_exact=numpy_exact,
        integer_form=integer_form,
        layouts={},
        in_place=(),
        symbolic=on_contents(reference, 1) if symbolic else None,
        alike=(),
    )


def _mean(x: Array, *, axis: tuple[int, ...], keepdims: bool) -> Array:
    return x.sum(axis, keepdims=keepdims) / x.dtype.type(np.prod([x.shape[a] for a in axis]))


def _min(x: Array, **options: Any) -> Array:
    return x.min(initial=extreme(x.dtype, largest=True), **options)


def _max(x: Array, **options: Any) -> Array:
    return x.max(initial=extreme(x.dtype, largest=False), **options)


reduce_sum = _reduction("reduce_sum", 60, NUMBERS, np.sum, numpy_exact=False, symbolic=True)
reduce_mean = _reduction(
    "reduce_mean", 61, FLOATS, _mean, numpy_exact=False, integer_form=IntegerForm.RESCALED
)
reduce_product = _reduction(
    "reduce_product", 62, NUMBERS, np.prod, numpy_exact=False, symbolic=True
)
reduce_min = _reduction("reduce_min", 63, ANY, _min, numpy_exact=True)
reduce_max = _reduction("reduce_max", 64, ANY, _max, numpy_exact=True)


def _cumulate_rule(x: Typed, *, product: bool = False) -> TensorType:
    """Running sums or products along the last axis, each including its own element."""
    require(x.shape, "a scalar has no axis")
    return TensorType(common_dtype(NUMBERS, x), x.shape)


def _cumulate(x: Array, *, product: bool) -> Array:
    return (np.cumprod if product else np.cumsum)(widened(x), -1).astype(x.dtype)


cumulate = Primitive(
    "cumulate",
    65,
    _cumulate_rule,
    _cumulate,
    kind=Kind.ALONG_AXES,
    axes=axes.mixes_last,
    native_dtypes=EVERY_TYPE,
    numpy_exact=False,
    integer_form=IntegerForm.NONE,
    layouts={},
    in_place=(),
)


def _softmax_rule(x: Typed) -> TensorType:
    """Along the last axis."""
    require(x.shape, "a scalar has no axis")
    return TensorType(common_dtype(FLOATS, x), x.shape)


def softmax_of(x: Array) -> Array:
    powers = np.exp(widened(x) - x.max(-1, keepdims=True, initial=-np.inf))
    return np.asarray(powers / powers.sum(-1, keepdims=True), x.dtype)


def _softmax_formula(x: Operand) -> Operand:
    powers = exp(x - reduce_max(x, [-1]))
    return powers / reduce_sum(powers, [-1])


softmax = Primitive(
    "softmax",
    66,
    _softmax_rule,
    softmax_of,
    kind=Kind.ALONG_AXES,
    axes=axes.mixes_last,
    native_dtypes=ONLY_FLOAT32,
    numpy_exact=False,
    integer_form=IntegerForm.NONE,
    layouts={},
    in_place=("x",),
    formula=_softmax_formula,
)


def _layer_norm_rule(
    x: Typed,
    gain: Typed | None,
    bias: Typed | None,
    *,
    epsilon: float = 1e-5,
    center: bool = True,
) -> TensorType:
    """Along the last axis. Without `center` it is RMS normalization."""
    require(x.shape, "a scalar has no axis")
    for vector in gain, bias:
        if vector is not None:
            unify_shapes(vector.shape, x.shape[-1:], "the gain and bias must fit the last axis")
    return TensorType(common_dtype(FLOATS, x, gain, bias), x.shape)


def _layer_norm(
    x: Array, gain: Array | None, bias: Array | None, *, epsilon: float, center: bool
) -> Array:
    y = widened(x)
    if center:
        y = y - _mean(y, axis=(-1,), keepdims=True)
    y = y / np.sqrt(_mean(y * y, axis=(-1,), keepdims=True) + epsilon)
    return np.asarray(y * (1 if gain is None else gain) + (0 if bias is None else bias), x.dtype)


def _layer_norm_formula(
    x: Operand, gain: Operand | None, bias: Operand | None, *, epsilon: float, center: bool
) -> Operand:
    if center:
        x = x - reduce_mean(x, [-1])
    y = x / sqrt(reduce_mean(x * x, [-1]) + epsilon)
    y = y if gain is None else y * gain
    return y if bias is None else y + bias


layer_norm = Primitive(
    "layer_norm",
    67,
    _layer_norm_rule,
    _layer_norm,
    kind=Kind.ALONG_AXES,
    axes=axes.mixes_last,
    native_dtypes=ONLY_FLOAT32,
    numpy_exact=False,
    integer_form=IntegerForm.NONE,
    layouts={},
    in_place=("x",),
    formula=_layer_norm_formula,
)


def _group_norm_rule(
    x: Typed,
    gain: Typed | None,
    bias: Typed | None,
    *,
    groups: Count,
    epsilon: float = 1e-5,
    activation: Activation = Activation.NONE,
    alpha: float = 0.0,
    beta: float = 0.0,
) -> TensorType:
    """Of [batch, ..., channels], over each sample's runs of neighbouring channels."""
    require(len(x.shape) >= 2 and x.dtype == FLOAT32, "it takes float32 [batch, ..., channels]")
    channels = x.shape[-1]
    even = groups >= 1 and not (isinstance(channels, int) and channels % groups)
    require(even, f"the channels do not make {groups} equal groups")
    return _layer_norm_rule(x, gain, bias)


def _group_norm(
    x: Array, gain: Array | None, bias: Array | None, *, groups: int, epsilon: float, **finish: Any
) -> Array:
    shape = len(x), math.prod(x.shape[1:-1]), groups, x.shape[-1] // groups
    y = x.reshape(shape).astype(np.float64)
    y = y - _mean(y, axis=(1, 3), keepdims=True)
    y = (y / np.sqrt(_mean(y * y, axis=(1, 3), keepdims=True) + epsilon)).reshape(x.shape)
    y = y * (1 if gain is None else gain) + (0 if bias is None else bias)
    return activate(y.astype(x.dtype), **finish)


group_norm = Primitive(
    "group_norm",
    68,
    _group_norm_rule,
    _group_norm,
    kind=Kind.ALONG_AXES,
    axes=axes.keeps_batch,
    native_dtypes=ONLY_FLOAT32,
    numpy_exact=False,
    integer_form=IntegerForm.NONE,
    layouts={},
    in_place=("x",),
    traced=False,
)
