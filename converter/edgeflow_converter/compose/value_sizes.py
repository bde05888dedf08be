"""Arithmetic on the sizes of graph values, which stays in Python's integers wherever it can."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays
from edgeflow_converter.compose.arrays import OperandLike
from edgeflow_converter.ir import Dim, Value, constant_of, dims

# A `Size` in code that works on graph values alone.
ValueSize: TypeAlias = int | Value


def dim_of(size: ValueSize) -> Dim:
    """What shape inference knows of an integer."""
    return size.contents.item() if isinstance(size, Value) else size  # type: ignore[union-attr]


def larger(a: ValueSize, b: ValueSize) -> ValueSize:
    if not isinstance(a, Value) and not isinstance(b, Value):
        return max(a, b)
    maximum = p.maximum(a, b)
    fixed = constant_of(maximum)
    return maximum if fixed is None else fixed.item()


def pad_or_crop(
    x: Value,
    before: Sequence[ValueSize],
    after: Sequence[ValueSize],
    value: OperandLike = 0,
    mode: p.PadMode = p.PadMode.CONSTANT,
) -> Value:
    """Negative amounts crop. The modes that copy elements copy from what is left."""

    def cropped(x: Value) -> Value:
        if all(dims.never_negative(dim_of(amount)) for amount in (*before, *after)):
            return x
        starts = [larger(-amount, 0) for amount in before]
        ends = [size - larger(-n, 0) for size, n in zip(arrays.sizes(x), after, strict=True)]
        return arrays.strided_slice(x, starts, ends, [1] * x.ndim)

    def padded(x: Value) -> Value:
        low, high = ([larger(amount, 0) for amount in side] for side in (before, after))
        return arrays.pad(x, low, high, value, mode)

    return cropped(padded(x)) if mode == p.PadMode.CONSTANT else padded(cropped(x))
