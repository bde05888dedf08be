"""Matrix products, convolution and attention. Opcodes 90 to 99.

A product's epilogue is activation(product + bias + residual). The bias is a vector over the last
axis, and the residual has the result's shape. Passes fill these in; other code leaves them out.
"""

from __future__ import annotations

from typing import Annotated, Any

import numpy as np

from edgeflow_converter.errors import OperandError
from edgeflow_converter.ir import dims
from edgeflow_converter.ir.dims import Shape
from edgeflow_converter.ir.facts import (
    EVERY_TYPE,
    ONLY_FLOAT32,
    PANEL_WIDTH,
    PLAIN,
    AxisMap,
    IntegerForm,
    Kind,
    Layout,
    PreferredLayout,
)
from edgeflow_converter.ir.primitive import Primitive
from edgeflow_converter.ir.signature import (
    Choice,
    Count,
    Ints,
    Length,
    Range,
)
from edgeflow_converter.ir.types import FLOAT32, Array, TensorType, Typed
from edgeflow_converter.ir.value import Node
from edgeflow_converter.primitives import axes
from edgeflow_converter.primitives.activations import Activation, activate
from edgeflow_converter.primitives.checks import (
    FLOATS,
    NUMBERS,
    broadcast_shapes,
    common_dtype,
    require,
    unify,
    unify_shapes,
)
from edgeflow_converter.primitives.reductions import softmax_of, widened
from edgeflow_converter.primitives.windows import Padding, Pads, Pair, Window

__all__ = ["Algorithm", "attention", "convolution", "matmul"]


def epilogue_shape(shape: Shape, bias: Typed | None, residual: Typed | None) -> Shape:
    if bias is not None:
        unify_shapes(bias.shape, shape[-1:], "the bias does not fit the last axis")
    if residual is not None:
        unify_shapes(residual.shape, shape, "the residual does not fit the result")
    return shape


def epilogue(
    y: Array,
    bias: Array | None,
    residual: Array | None,
    activation: Activation,
    alpha: float,
    beta: float,
) -> Array:
    for addend in bias, residual:
        y = y if addend is None else y + addend
    return activate(y, activation, alpha, beta)


def _matmul_rule(
    x: Typed,
    weights: Typed,
    bias: Typed | None,
    residual: Typed | None,
    *,
    transpose_a: bool = False,
    transpose_b: bool = False,
    activation: Activation = Activation.NONE,
    alpha: float = 0.0,
    beta: float = 0.0,
) -> TensorType:
    """x @ weights, which need not be constant. `transpose_a` is for x, `transpose_b` for them.

    Both operands have two axes or more, and the leading ones broadcast.
    """
    a, b = x.shape, weights.shape
    require(min(len(a), len(b)) >= 2, "both operands need two axes or more")
    rows, depth = (a[-1], a[-2]) if transpose_a else (a[-2], a[-1])
    other_depth, columns = (b[-1], b[-2]) if transpose_b else (b[-2], b[-1])
    unify(depth, other_depth, "the inner sizes differ")
    shape = (*broadcast_shapes(a[:-2], b[:-2]), rows, columns)
    kinds = NUMBERS if activation == Activation.NONE else FLOATS
    dtype = common_dtype(kinds, x, weights, bias, residual)
    return TensorType(dtype, epilogue_shape(shape, bias, residual))


def _matmul(
    a: Array,
    b: Array,
    bias: Array | None,
    residual: Array | None,
    *,
    transpose_a: bool,
    transpose_b: bool,
    **finish: Any,
) -> Array:
    left, right = widened(a), widened(b)
    y = (left.swapaxes(-1, -2) if transpose_a else left) @ (
        right.swapaxes(-1, -2) if transpose_b else right
    )
    return epilogue(y, bias, residual, **finish).astype(a.dtype, copy=False)


def _matmul_axes(node: Node) -> AxisMap:
    x, weights, y = node.operands.x, node.operands.weights, node.output
    rows = (None, y.ndim - 2) if node.attributes["transpose_a"] else (y.ndim - 2, None)
    return {
        "x": (*axes.broadcast_to(x.shape[:-2], y.shape[:-2]), *rows),
        "weights": (*axes.broadcast_to(weights.shape[:-2], y.shape[:-2]), None, None),
        "residual": axes.all_but(node.operands.residual, [-1]),
    }


def _matmul_layout(node: Node) -> PreferredLayout:
    fits = node.operands.weights.ndim == 2 and not node.attributes["transpose_b"]
    return PreferredLayout(Layout.PANELS) if fits and node.output.dtype == FLOAT32 else PLAIN


matmul = Primitive(
    "matmul",
    90,
    _matmul_rule,
    _matmul,
    kind=Kind.PRODUCT,
    axes=_matmul_axes,
    native_dtypes=EVERY_TYPE - {np.dtype(np.float16)},
    numpy_exact=False,
    integer_form=IntegerForm.WEIGHTED,
    layouts={"weights": _matmul_layout},
    in_place=(),
)


class Algorithm(Choice):
    """How a convolution is computed. It changes the rounding, so the file fixes it."""

    DIRECT = 0
    WINOGRAD = 1  # F(4x4, 3x3): 3x3 windows, one group, no stride or dilation


def convolution_shape(x: Shape, weights: Shape, groups: int, **geometry: Any) -> Shape:
    sizes = dims.static(weights)
    if sizes is None or len(sizes) != 4:
        raise OperandError(
            "the weights must be [height, width, inputs / groups, outputs], all fixed"
        )
    counts = Window(sizes[:2], **geometry).counts(x)
    require(groups >= 1 and sizes[3] % groups == 0, f"the outputs do not make {groups} groups")
    unify(x[3], sizes[2] * groups, "the input's channels do not fit the weights")
    return (x[0], *counts, sizes[3])


def _convolution_rule(
    x: Typed,
    weights: Typed,
    bias: Typed | None,
    residual: Typed | None,
    *,
    strides: Pair = (1, 1),
    dilations: Pair = (1, 1),
    padding: Padding = Padding.EXPLICIT,
    pads: Pads = (0, 0, 0, 0),
    groups: Count = 1,
    algorithm: Algorithm = Algorithm.DIRECT,
    activation: Activation = Activation.NONE,
    alpha: float = 0.0,
    beta: float = 0.0,
) -> TensorType:
    """Channels last. With `groups` equal to the input's channels it is depthwise."""
    shape = convolution_shape(
        x.shape,
        weights.shape,
        groups,
        strides=strides,
        dilations=dilations,
        padding=padding,
        pads=pads,
    )
    plain = weights.shape[:2] == (3, 3) and strides == dilations == (1, 1) and groups == 1
    require(plain or algorithm == Algorithm.DIRECT, "Winograd needs a plain 3x3 convolution")
    dtype = common_dtype(FLOATS, x, weights, bias, residual)
    return TensorType(dtype, epilogue_shape(shape, bias, residual))


def convolve(x: Array, weights: Array, groups: int, **geometry: Any) -> Array:
    """The bare convolution, in the operands' own type."""
    height, width, inputs, outputs = weights.shape
    window = Window((height, width), **geometry)
    if inputs == 1 and outputs == groups:
        taps = zip(
            window.taps(window.padded(x, 0)[0], x.shape), weights.reshape(-1, outputs), strict=True
        )
        return np.asarray(sum(view * tap for view, tap in taps))
    windows = window.patches(x)
    places, depth = int(np.prod(windows.shape[:3])), height * width * inputs
    rows = windows.reshape(places, height * width, groups, inputs).transpose(2, 0, 1, 3)
    columns = weights.reshape(depth, groups, outputs // groups).swapaxes(0, 1)
    y = rows.reshape(groups, places, depth) @ columns
    return np.asarray(y.swapaxes(0, 1).reshape(*windows.shape[:3], outputs))


def _convolution(
    x: Array,
    weights: Array,
    bias: Array | None,
    residual: Array | None,
    *,
    algorithm: Algorithm,
    activation: Activation,
    alpha: float,
    beta: float,
    **geometry: Any,
) -> Array:
    y = convolve(widened(x), widened(weights), **geometry)
    return epilogue(y, bias, residual, activation, alpha, beta).astype(x.dtype, copy=False)


def _convolution_axes(node: Node) -> AxisMap:
    return {
        "x": axes.only_batch(node.operands.x),
        "residual": axes.only_batch(node.operands.residual),
    }


def _convolution_layout(node: Node) -> PreferredLayout:
    groups, (*_, inputs, outputs) = node.attributes["groups"], node.operands.weights.shape
    depthwise = inputs == 1 and (groups > 1 or outputs == 1)
    whole_panels = groups == 1 or (
        isinstance(outputs, int) and outputs // groups % PANEL_WIDTH == 0
    )
    fits = whole_panels and not depthwise and node.output.dtype == FLOAT32
    return PreferredLayout(Layout.PANELS) if fits else PLAIN


convolution = Primitive(
    "convolution",
    91,
    _convolution_rule,
    _convolution,
    kind=Kind.CONVOLUTION,
    axes=_convolution_axes,
    native_dtypes=ONLY_FLOAT32,
    numpy_exact=False,
    integer_form=IntegerForm.WEIGHTED,
    layouts={"weights": _convolution_layout},
    in_place=(),
)


def _heads_first(shape: Shape, already: int) -> Shape:
    require(len(shape) == 4, "queries, keys and values have four axes")
    return shape if already else (shape[0], shape[2], shape[1], shape[3])


def _attention_rule(
    queries: Typed,
    keys: Typed,
    values: Typed,
    mask: Typed | None,
    *,
    scale: float,
    heads_first: Annotated[Ints, Length(4), Range(0, 1)] = (0, 0, 0, 0),
    zero_masked_rows: bool = False,
) -> TensorType:
    """softmax(scale * queries @ keys.T + mask) @ values, for each head.

    `heads_first` has a flag for the queries, keys, values and result: 1 for [batch, heads, length,
    depth] and 0 for [batch, length, heads, depth]. Neighbouring query heads may share a head of
    keys and values. The mask broadcasts to [batch, heads, queries, keys]. A row that is all -inf
    gives NaN, or 0 with `zero_masked_rows`.
    """
    require(len(heads_first) == 4, "heads_first has four flags")
    q, k, v = map(_heads_first, (queries.shape, keys.shape, values.shape), heads_first)
    unify_shapes((q[0], q[3]), (k[0], k[3]), "the keys do not fit the queries")
    unify_shapes(k[:3], v[:3], "the values do not fit the keys")
    if heads := dims.static((q[1], k[1])):
        require(heads[1] and heads[0] % heads[1] == 0, "the heads do not share the keys evenly")
    if mask is not None:
        scores = (*q[:3], k[2])
        unify_shapes(broadcast_shapes(mask.shape, scores), scores, "the mask does not fit")
    dtype = common_dtype(FLOATS, queries, keys, values, mask)
    return TensorType(dtype, _heads_first((*q[:3], v[3]), heads_first[3]))


def _attention(
    queries: Array,
    keys: Array,
    values: Array,
    mask: Array | None,
    *,
    scale: float,
    heads_first: Ints,
    zero_masked_rows: bool,
) -> Array:
    operands = zip((queries, keys, values), heads_first[:3], strict=True)
    q, k, v = (widened(x if first else x.swapaxes(1, 2)) for x, first in operands)
    k, v = (np.repeat(x, q.shape[1] // x.shape[1], 1) for x in (k, v))
    scores = q @ k.swapaxes(2, 3) * scale + (0 if mask is None else mask)
    weights = softmax_of(scores)
    if zero_masked_rows:
        weights[np.isneginf(scores).all(-1)] = 0
    y = (weights @ v).astype(queries.dtype)
    return y if heads_first[3] else y.swapaxes(1, 2)


def _attention_axes(node: Node) -> AxisMap:
    found = dict.fromkeys(["queries", "keys", "values"], axes.only_batch(node.output))
    if (mask := node.operands.mask) is not None and mask.ndim == 4:
        found["mask"] = (
            *axes.broadcast_to(mask.shape[:1], node.output.shape[:1]),
            None,
            None,
            None,
        )
    return found


attention = Primitive(
    "attention",
    92,
    _attention_rule,
    _attention,
    kind=Kind.PRODUCT,
    axes=_attention_axes,
    native_dtypes=ONLY_FLOAT32,
    numpy_exact=False,
    integer_form=IntegerForm.NONE,
    layouts={},
    in_place=(),
)
