"""Normalizations. A gain or bias of None is left out."""

from __future__ import annotations

from collections.abc import Sequence

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays
from edgeflow_converter.compose.arrays import OperandLike
from edgeflow_converter.compose.rearranging import quotient
from edgeflow_converter.ir import AnyOperand, Operand


def affine(x: AnyOperand, gain: OperandLike | None, bias: OperandLike | None) -> AnyOperand:
    y = x if gain is None else x * gain
    return y if bias is None else y + bias


def along(vector: AnyOperand, axis: int, rank: int) -> AnyOperand:
    """A vector, made to broadcast along one axis of a tensor of `rank`."""
    return arrays.expand_dims(vector, *range(1, rank - arrays.axis_of(axis, rank)))


def moments(
    x: AnyOperand, axes: Sequence[int], *, keepdims: bool = False
) -> tuple[AnyOperand, AnyOperand]:
    """The mean and the biased variance, in two passes so that a large mean loses nothing."""
    mean = arrays.reduce(p.reduce_mean, x, axes, keepdims=True)
    centered = x - mean
    variance = arrays.reduce(p.reduce_mean, centered * centered, axes, keepdims=keepdims)
    return mean if keepdims else arrays.squeeze(mean, *axes), variance


def batch_norm(
    x: AnyOperand,
    mean: AnyOperand,
    variance: AnyOperand,
    gain: Operand | None,
    bias: Operand | None,
    *,
    epsilon: float,
    axis: int = -1,
) -> AnyOperand:
    """With vectors along `axis`: one multiply and one add, which a pass folds into a product."""
    scale = (1 if gain is None else gain) / p.sqrt(variance + epsilon)
    shift = affine(-mean, scale, bias)
    return affine(x, *(along(arrays.cast(v, x.dtype), axis, x.ndim) for v in (scale, shift)))


def layer_norm(
    x: AnyOperand,
    gain: Operand | None,
    bias: Operand | None,
    *,
    epsilon: float,
    axis: int = -1,
    center: bool = True,
) -> AnyOperand:
    """Over all the axes from `axis` on. Without `center` it is RMS normalization."""
    first, shape = arrays.axis_of(axis, x.ndim), arrays.sizes(x)
    if first == x.ndim - 1 and all(v is None or v.shape == x.shape[-1:] for v in (gain, bias)):
        return p.layer_norm(x, gain, bias, epsilon=epsilon, center=center)
    rows = arrays.reshape(x, [*shape[:first], arrays.size_product(shape[first:])])
    y = p.layer_norm(rows, epsilon=epsilon, center=center)
    return affine(arrays.reshape(y, shape), gain, bias)


def group_norm(
    x: AnyOperand,
    groups: int,
    gain: Operand | None,
    bias: Operand | None,
    *,
    epsilon: float,
    axis: int = -1,
) -> AnyOperand:
    """Over each sample's groups of channels, which lie along `axis`, as do the gain and bias."""
    first = arrays.move_axis(x, axis, 1)
    shape = arrays.sizes(first)
    rows = arrays.reshape(
        first, [shape[0], groups, quotient(arrays.size_product(shape[1:]), groups)]
    )
    y = arrays.move_axis(arrays.reshape(p.layer_norm(rows, epsilon=epsilon), shape), 1, axis)
    gain, bias = (None if v is None else along(v, axis, x.ndim) for v in (gain, bias))
    return affine(y, gain, bias)


def local_response_norm(
    x: AnyOperand,
    before: int,
    after: int,
    *,
    bias: float,
    alpha: float,
    beta: float,
    axis: int = -1,
) -> AnyOperand:
    """x / (bias + alpha * s) ** beta, where s sums the squares of neighbours along `axis`."""
    place = arrays.axis_of(axis, x.ndim)
    low, high = [0] * x.ndim, [0] * x.ndim
    low[place], high[place] = before, after
    squares, channels = arrays.pad(x * x, low, high), arrays.size(x, place)
    first, *rest = (
        arrays.slice_axis(squares, place, start, channels + start)
        for start in range(before + after + 1)
    )
    base = sum(rest, first) * alpha + bias
    # `power` is exact but slow, and a positive base does not need it.
    return x * p.exp(p.log(base) * -beta) if bias > 0 and alpha >= 0 else x / base**beta
