"""Functions that combine or rank the elements along any axis."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays
from edgeflow_converter.compose.arrays import Size, Sizes
from edgeflow_converter.ir import AnyOperand, Array, Operand


def along_axis(
    function: Callable[[AnyOperand], AnyOperand], x: AnyOperand, axis: int
) -> AnyOperand:
    """A function of the last axis, on another one."""
    return arrays.move_axis(function(arrays.move_axis(x, axis, -1)), -1, axis)


def softmax(x: AnyOperand, axis: int = -1) -> AnyOperand:
    return along_axis(p.softmax, x, axis)


def log_softmax(x: AnyOperand, axis: int = -1) -> AnyOperand:
    shifted = x - arrays.reduce(p.reduce_max, x, axis, keepdims=True)
    return shifted - p.log(arrays.reduce(p.reduce_sum, p.exp(shifted), axis, keepdims=True))


def log_sum_exp(x: AnyOperand, axes: Sizes | Array) -> AnyOperand:
    """The reduced axes stay, with size 1."""
    listed = arrays.size_vector(axes)
    peak = p.reduce_max(x, listed)
    peak = p.select(p.absolute(peak) < math.inf, peak, 0)
    return peak + p.log(p.reduce_sum(p.exp(x - peak), listed))


def top_k(
    x: AnyOperand, k: Size, axis: int = -1, *, largest: bool = True
) -> tuple[AnyOperand, AnyOperand]:
    """Values and int64 indices, in order. Equal values come in the order of their indices."""
    count = arrays.cast(k, np.int64) if isinstance(k, Operand) else k
    values, indices = p.top_k(arrays.move_axis(x, axis, -1), count, largest=largest)
    return arrays.move_axis(values, -1, axis), arrays.move_axis(indices, -1, axis)


def argmax(
    x: AnyOperand,
    axis: int = -1,
    *,
    keepdims: bool = False,
    last: bool = False,
    largest: bool = True,
) -> AnyOperand:
    """The int64 index of the first of the largest, or of the `last` of them."""
    x = arrays.cast(x, np.uint8) if x.dtype == np.bool_ else x
    _, index = top_k(arrays.flip(x, axis) if last else x, 1, axis, largest=largest)
    if last:
        index = p.subtract(arrays.size(x, axis) - 1, index)
    return index if keepdims else arrays.squeeze(index, axis)


def argmin(
    x: AnyOperand, axis: int = -1, *, keepdims: bool = False, last: bool = False
) -> AnyOperand:
    return argmax(x, axis, keepdims=keepdims, last=last, largest=False)


def cumulate(
    x: AnyOperand,
    axis: int,
    *,
    product: bool = False,
    exclusive: bool = False,
    reverse: bool = False,
) -> AnyOperand:
    """Running sums or products."""

    def running(rows: AnyOperand) -> AnyOperand:
        rows = arrays.flip(rows, -1) if reverse else rows
        if exclusive:
            zeros = [0] * x.ndim
            rows = arrays.pad(rows, [*zeros[1:], 1], zeros, int(product))
            rows = arrays.slice_axis(rows, -1, 0, arrays.size(x, axis))
        rows = p.cumulate(rows, product=product)
        return arrays.flip(rows, -1) if reverse else rows

    return along_axis(running, x, axis)
