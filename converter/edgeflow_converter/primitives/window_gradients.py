"""The gradients of sliding windows that would be slow if composed. Opcodes 161 to 169."""

from __future__ import annotations

from typing import Any

import numpy as np

from edgeflow_converter.ir import dims
from edgeflow_converter.ir.facts import (
    ONLY_FLOAT32,
    AxisMap,
    IntegerForm,
    Kind,
)
from edgeflow_converter.ir.primitive import Primitive
from edgeflow_converter.ir.signature import (
    Count,
)
from edgeflow_converter.ir.types import Array, TensorType, Typed
from edgeflow_converter.ir.value import Node
from edgeflow_converter.primitives import axes
from edgeflow_converter.primitives.checks import FLOATS, common_dtype, require, unify_shapes
from edgeflow_converter.primitives.reductions import widened
from edgeflow_converter.primitives.windows import Padding, Pads, Pair, Window, fold

__all__ = ["max_pool_gradient", "weights_gradient"]


def _weights_gradient_rule(
    x: Typed,
    gradient: Typed,
    *,
    size: Pair,
    strides: Pair = (1, 1),
    dilations: Pair = (1, 1),
    padding: Padding = Padding.EXPLICIT,
    pads: Pads = (0, 0, 0, 0),
    groups: Count = 1,
) -> TensorType:
    """Of a convolution of x, from the gradient of its result."""
    counts = Window(size, strides, dilations, padding, pads).counts(x.shape)
    unify_shapes(gradient.shape[:-1], (x.shape[0], *counts), "the gradient does not fit")
    channels = x.shape[3], gradient.shape[3]
    even = groups >= 1 and all(n % groups == 0 for n in channels if isinstance(n, int))
    require(even, f"the channels do not make {groups} groups")
    shape = (*size, dims.floor_divide(channels[0], groups), channels[1])
    return TensorType(common_dtype(FLOATS, x, gradient), shape)


def _weights_gradient(x: Array, gradient: Array, *, groups: int, **geometry: Any) -> Array:
    window, places = Window(**geometry), int(np.prod(gradient.shape[:3]))
    taps, inputs, outputs = int(np.prod(window.size)), x.shape[3] // groups, gradient.shape[3]
    rows = window.patches(widened(x)).reshape(places, taps, groups, inputs).transpose(2, 1, 3, 0)
    columns = widened(gradient).reshape(places, groups, outputs // groups).swapaxes(0, 1)
    y = rows.reshape(groups, taps * inputs, places) @ columns
    return np.asarray(y.swapaxes(0, 1).reshape(*window.size, inputs, outputs), x.dtype)


weights_gradient = Primitive(
    "weights_gradient",
    161,
    _weights_gradient_rule,
    _weights_gradient,
    kind=Kind.WINDOW,
    axes=axes.mixes_all,
    native_dtypes=ONLY_FLOAT32,
    numpy_exact=False,
    integer_form=IntegerForm.NONE,
    layouts={},
    in_place=(),
)


def _max_pool_gradient_rule(
    x: Typed,
    gradient: Typed,
    *,
    size: Pair,
    strides: Pair = (1, 1),
    dilations: Pair = (1, 1),
    padding: Padding = Padding.EXPLICIT,
    pads: Pads = (0, 0, 0, 0),
) -> TensorType:
    """As in TensorFlow, the first of a window's largest elements takes its gradient."""
    counts = Window(size, strides, dilations, padding, pads).counts(x.shape)
    unify_shapes(gradient.shape, (x.shape[0], *counts, x.shape[3]), "the gradient does not fit")
    return TensorType(common_dtype(FLOATS, x, gradient), x.shape)


def _max_pool_gradient(x: Array, gradient: Array, **geometry: Any) -> Array:
    window = Window(**geometry)
    taps = window.patches(x, -np.inf)
    on_image = window.patches(np.ones((1, *x.shape[1:3], 1), bool))
    largest = ((taps == taps.max(3, keepdims=True)) | np.isnan(taps)) & on_image
    given = np.where(largest & (largest.cumsum(3) == 1), gradient[:, :, :, None], 0)
    return fold.evaluate([given, np.array(x.shape[1:3])], geometry)[0]


def _max_pool_gradient_axes(node: Node) -> AxisMap:
    return dict.fromkeys(["x", "gradient"], axes.only_batch(node.output))


max_pool_gradient = Primitive(
    "max_pool_gradient",
    162,
    _max_pool_gradient_rule,
    _max_pool_gradient,
    kind=Kind.WINDOW,
    axes=_max_pool_gradient_axes,
    native_dtypes=ONLY_FLOAT32,
    numpy_exact=False,
    integer_form=IntegerForm.NONE,
    layouts={},
    in_place=("x",),
)
