"""The operands of ATen's operators: Python's numbers beside tensors, and their common type."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import torch
from numpy.typing import DTypeLike

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays
from edgeflow_converter.importers.torch.tensors import TORCH_TYPES, computed_dtype
from edgeflow_converter.ir import Dim, Value, constant

# A tensor, or a number. One that is known only at run time is a Value without axes.
Number: TypeAlias = Value | float


@dataclass(frozen=True)
class Complex:
    """A complex tensor, as two real ones of one shape."""

    real: Value
    imaginary: Value


def as_type(x: Number, dtype: DTypeLike) -> Value:
    return arrays.cast(x, dtype) if isinstance(x, Value) else constant(np.array(x).astype(dtype))


def promoted(x: Number, y: Number) -> tuple[Value, Value]:
    """Both in the type that PyTorch would compare them in."""

    def stand_in(z: Number) -> torch.Tensor | float:
        if not isinstance(z, Value):
            return z
        return torch.empty([1] * z.ndim, dtype=TORCH_TYPES[z.dtype])

    dtype = computed_dtype(torch.result_type(stand_in(x), stand_in(y)))
    return as_type(x, dtype), as_type(y, dtype)


def is_number(x: Number | None, number: float) -> bool:
    """Whether x is this Python number."""
    return not isinstance(x, Value) and x == number


def range_length(x: Value) -> Dim | None:
    """n, if x is `arange(n)` in any shape."""
    while reshape := x.made_by(p.reshape):
        x = reshape.operands.x
    return x.shape[0] if x.made_by(p.iota) else None


def scaled(x: Value, factor: Number) -> Value:
    return x if is_number(factor, 1) else x * as_type(factor, x.dtype)


def with_an_axis(x: Value) -> Value:
    """PyTorch lets the axis 0 or -1 stand for a scalar's one element."""
    return x if x.ndim else arrays.reshape(x, [1])


def for_each_axis(values: Sequence[int], rank: int) -> list[int]:
    """A window's sizes, strides or padding, where one number stands for all the axes."""
    return list(values) * rank if len(values) == 1 else list(values)


def channels_last(x: Value, rank: int) -> Value:
    """Images of `rank` spatial axes as [batch, *spatial, channels]. PyTorch may omit the batch."""
    return arrays.move_axis(x if x.ndim == rank + 2 else arrays.expand_dims(x, 0), 1, -1)


def channels_first(y: Value, like: Value) -> Value:
    """The inverse of `channels_last`, with a batch if `like` has one."""
    y = arrays.move_axis(y, -1, 1)
    return y if y.ndim == like.ndim else arrays.squeeze(y, 0)
