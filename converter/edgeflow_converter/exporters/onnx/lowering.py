"""Primitives that ONNX lacks, or has in a narrower form, in terms of those that it has."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeAlias, Unpack

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays, control, math, norms, rearranging, selection
from edgeflow_converter.compose.arrays import OperandLike
from edgeflow_converter.compose.convolution import WindowGeometry
from edgeflow_converter.compose.expansions import EXPANSIONS
from edgeflow_converter.compose.value_sizes import ValueSize, larger, pad_or_crop
from edgeflow_converter.exporters.onnx.nodes import has_onnx_form
from edgeflow_converter.ir import Graph, Node, Primitive, Value, dims
from edgeflow_converter.ir.rewrite import apply, everywhere, rewrite
from edgeflow_converter.primitives.reductions import extreme
from edgeflow_converter.primitives.windows import Window

_SAME = p.Padding.SAME_UPPER, p.Padding.SAME_LOWER

# It takes the operands and attributes, and gives the result, or None to keep the node.
_Rule: TypeAlias = Callable[..., Value | None]
_RULES: dict[Primitive, _Rule] = {}


def _lowers(primitive: Primitive) -> Callable[[_Rule], _Rule]:
    return lambda rule: _RULES.setdefault(primitive, rule)


def _unfused(node: Node, operands: list[Value]) -> Value | Sequence[Value] | None:
    if node.primitive in EXPANSIONS:
        return EXPANSIONS[node.primitive](*operands, **node.attributes)
    if node.primitive not in (p.matmul, p.convolution):
        return None
    *factors, bias, residual = operands
    finish = {name: node.attributes[name] for name in ("activation", "alpha", "beta")}
    if bias is None and residual is None and finish["activation"] == p.Activation.NONE:
        return None
    (y,) = apply(node, factors, activation=p.Activation.NONE)
    y = norms.affine(norms.affine(y, None, bias), None, residual)
    return y if finish["activation"] == p.Activation.NONE else p.activation(y, **finish)


def _margins(
    window: Window, axis: int, length: ValueSize, count: ValueSize
) -> tuple[ValueSize, ValueSize]:
    """The padding before and after an axis that `count` windows fill. Negative means cropping."""
    total = (count - 1) * window.strides[axis] + window.extent(axis) - length
    before: ValueSize = window.pads[axis]
    if window.padding in _SAME:
        round_up = 1 if window.padding == p.Padding.SAME_LOWER else 0
        before = rearranging.quotient(larger(total, 0) + round_up, 2)
    return before, total - before


def _filled(x: Value, window: Window, fill: OperandLike = 0) -> tuple[Value, list[ValueSize]]:
    """x padded so that the windows fill it, and how many those are on each axis."""
    counts, margins = [], []
    for axis, length in enumerate(arrays.sizes(x)[1:3]):
        stride, start = window.strides[axis], window.pads[axis]
        room = length + (start + window.pads[axis + 2] - window.extent(axis) + stride)
        if window.padding in _SAME:
            room = length + (stride - 1)
        elif window.padding == p.Padding.CEIL:
            # The smaller of the two, since no window may start in the padding at the end.
            room = -larger(-room, -length - start) + (stride - 1)
        counts.append(rearranging.quotient(room, stride))
        margins.append(_margins(window, axis, length, counts[-1]))
    before, after = ([0, *side, 0] for side in zip(*margins, strict=True))
    return pad_or_crop(x, before, after, fill), counts


@_lowers(p.convolution)
def _convolution(x: Value, weights: Value, *_: None, **attributes: Any) -> Value | None:
    """ONNX Runtime has no automatic padding with dilations."""
    geometry = {name: attributes[name] for name in ("strides", "dilations", "padding", "pads")}
    window = Window(dims.static(weights.shape[:2]) or (), **geometry)
    if window.padding == p.Padding.EXPLICIT or (
        window.padding in _SAME and max(window.dilations) == 1
    ):
        return None
    return p.convolution(
        _filled(x, window)[0],
        weights,
        **attributes | {"padding": p.Padding.EXPLICIT, "pads": (0, 0, 0, 0)},
    )


def _unpadded(window: Window) -> WindowGeometry:
    return WindowGeometry(
        size=window.size,
        strides=window.strides,
        dilations=window.dilations,
        padding=p.Padding.EXPLICIT,
        pads=(0, 0, 0, 0),
    )


def _needs_explicit_padding(window: Window) -> bool:
    """ONNX Runtime pads a pool as if it had no dilation, and by less than its window."""
    automatic = window.padding in _SAME and max(window.dilations) > 1
    return automatic or any(map(operator.ge, window.pads, window.size * 2))


@_lowers(p.max_pool)
def _max_pool(x: Value, **geometry: Unpack[WindowGeometry]) -> Value | None:
    if not _needs_explicit_padding(window := Window(**geometry)):
        return None
    y, _ = _filled(x, window, extreme(x.dtype, largest=False))
    return p.max_pool(y, **_unpadded(window))


@_lowers(p.average_pool)
def _average_pool(
    x: Value, *, count_padding: bool, **geometry: Unpack[WindowGeometry]
) -> Value | None:
    if not _needs_explicit_padding(window := Window(**geometry)):
        return None
    y = p.average_pool(_filled(x, window)[0], **_unpadded(window))
    if count_padding and window.padding != p.Padding.CEIL:
        return y
    counted = arrays.full([1, *arrays.sizes(x)[1:3], 1], 1, x.dtype)
    if count_padding:
        top, left, bottom, right = window.pads
        counted = arrays.pad(counted, [0, top, left, 0], [0, bottom, right, 0], 1)
        window = replace(window, pads=(0, 0, 0, 0))
    shares = p.average_pool(_filled(counted, window)[0], **_unpadded(window))
    for axis in 1, 2:
        shares = arrays.slice_axis(shares, axis, 0, arrays.size(y, axis))
    return y / shares


@_lowers(p.patches)
def _patches(x: Value, **geometry: Unpack[WindowGeometry]) -> Value:
    window = Window(**geometry)
    y, counts = _filled(x, window)
    for axis in 1, 0:
        starts = arrays.expand_dims(p.iota(counts[axis]) * window.strides[axis], 1)
        y = p.gather(
            y, starts + np.arange(window.size[axis]) * window.dilations[axis], axis=axis + 1
        )
    batch, *_, channels = arrays.sizes(x)
    return arrays.reshape(
        arrays.move_axis(y, 2, 3), [batch, *counts, window.size[0] * window.size[1], channels]
    )


@_lowers(p.fold)
def _fold(windows: Value, image_size: Value, **geometry: Unpack[WindowGeometry]) -> Value | None:
    window = Window(**geometry)
    if window.padding == p.Padding.EXPLICIT:
        return None
    lengths, counts = [p.gather(image_size, axis) for axis in (0, 1)], arrays.sizes(windows)[1:3]
    margins = [_margins(window, axis, lengths[axis], counts[axis]) for axis in (0, 1)]
    canvas = arrays.size_vector([length + sum(margins[a]) for a, length in enumerate(lengths)])
    y = p.fold(
        windows, canvas, size=window.size, strides=window.strides, dilations=window.dilations
    )
    (top, bottom), (left, right) = margins
    return pad_or_crop(y, [0, -top, -left, 0], [0, -bottom, -right, 0])


@_lowers(p.interpolate)
def _interpolate(x: Value, indices: Value, weights: Value, *, axis: int) -> Value:
    weights = arrays.expand_dims(weights, *range(2, x.ndim - axis + 1))
    return arrays.reduce(p.reduce_sum, p.gather(x, indices, axis=axis) * weights, axis + 1)


@_lowers(p.pad)
def _pad(x: Value, before: Value, after: Value, value: Value, *, mode: p.PadMode) -> Value | None:
    if mode != p.PadMode.SYMMETRIC:
        return None
    for axis, length in enumerate(arrays.sizes(x)):
        low, high = p.gather(before, axis), p.gather(after, axis)
        if any(side.contents is None or side.contents.item() != 0 for side in (low, high)):
            phase = math.floor_modulo(p.iota(low + high + length) - low, length * 2)
            x = p.gather(x, p.minimum(phase, length * 2 - 1 - phase), axis=axis)
    return x


@_lowers(p.cumulate)
def _cumulate(x: Value, *, product: bool) -> Value | None:
    if not product:
        return None
    ones = arrays.full(arrays.sizes(x)[:-1], 1, x.dtype)
    _, y = control.scan(lambda total, x: [total * x] * 2, [ones], [arrays.move_axis(x, -1, 0)])
    return arrays.move_axis(y, 0, -1)


@_lowers(p.layer_norm)
def _layer_norm(
    x: Value, gain: Value | None, bias: Value | None, *, epsilon: float, center: bool
) -> Value | None:
    if center:
        ones = arrays.full([arrays.size(x, -1)], 1, x.dtype)
        return p.layer_norm(x, ones, bias, epsilon=epsilon) if gain is None else None
    wide = arrays.cast(x, np.promote_types(x.dtype, np.float32))
    y = wide / p.sqrt(p.reduce_mean(wide * wide, [-1]) + epsilon)
    return norms.affine(arrays.cast(y, x.dtype), gain, bias)


@_lowers(p.attention)
def _attention(
    queries: Value,
    keys: Value,
    values: Value,
    mask: Value | None,
    *,
    scale: float,
    heads_first: tuple[int, ...],
    zero_masked_rows: bool,
) -> Value:
    *inputs_heads_first, result_heads_first = heads_first
    q, k, v = (
        x if first else arrays.move_axis(x, 2, 1)
        for x, first in zip((queries, keys, values), inputs_heads_first, strict=True)
    )
    if q.shape[1] != k.shape[1]:
        heads = arrays.size(q, 1)
        shared = p.divide(p.iota(heads) * arrays.size(k, 1), heads)
        k, v = p.gather(k, shared, axis=1), p.gather(v, shared, axis=1)
    scores = norms.affine(p.matmul(q, k, transpose_b=True), scale, mask)
    weights = p.softmax(scores)
    if zero_masked_rows and mask is not None:
        weights = p.select(p.equal(p.reduce_max(scores, [-1]), -np.inf), 0, weights)
    return weights @ v if result_heads_first else arrays.move_axis(weights @ v, 1, 2)


@_lowers(p.random_uniform)
def _random_uniform(shape: Value, key: Value) -> Value:
    """Philox itself, since ONNX's random operators are no functions of a key."""

    def halves(x: Value) -> tuple[Value, Value]:
        bits = arrays.cast(x, np.uint64)
        low, high = bits & 0xFFFFFFFF, p.shift_right(bits, 32)
        return arrays.cast(low, np.int64), arrays.cast(high, np.int64)

    count = arrays.reduce(p.reduce_product, shape)
    a, b, c, d = *halves(p.iota(p.divide(count + 3, 4))), *halves(p.gather(key, 1))
    low_key, high_key = halves(p.gather(key, 0))
    for turn in range(10):
        (a_low, a_high), (c_low, c_high) = halves(a * 0xD2511F53), halves(c * 0xCD9E8D57)
        a = c_high ^ b ^ ((low_key + turn * 0x9E3779B9) & 0xFFFFFFFF)
        c = a_high ^ d ^ ((high_key + turn * 0xBB67AE85) & 0xFFFFFFFF)
        b, d = c_low, a_low
    words = arrays.slice_axis(selection.flatten(arrays.stack([a, b, c, d], 1)), 0, 0, count)
    return p.reshape(arrays.cast(p.divide(words, 256), np.float32) * 2.0**-24, shape)


def _needs_formula(node: Node) -> bool:
    return bool(node.primitive.formula) and node.primitive not in _RULES and not has_onnx_form(node)


def _by_formulas(graph: Graph) -> Graph:
    """A formula may use primitives that need their own in turn."""

    def rule(node: Node, operands: list[Value]) -> Value | Sequence[Value] | None:
        formula = node.primitive.formula
        return formula(*operands, **node.attributes) if formula and _needs_formula(node) else None

    while any(map(_needs_formula, graph.nodes)):
        graph = rewrite(graph, rule)
    return graph


def lower(graph: Graph) -> Graph:
    def by_table(node: Node, operands: list[Value]) -> Value | None:
        rule = _RULES.get(node.primitive)
        return rule(*operands, **node.attributes) if rule else None

    def lowered(each: Graph) -> Graph:
        return rewrite(_by_formulas(rewrite(each, _unfused)), by_table)

    return everywhere(lowered, graph)
