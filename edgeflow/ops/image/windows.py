"""What is read from a window that slides over a batch of images."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from edgeflow.core.location import located
from edgeflow.core.tensor import Tensor, operand
from edgeflow.core.types import TensorLike
from edgeflow.ops.elementwise import maximum
from edgeflow.ops.indexing import gather
from edgeflow.ops.shaping import count_to, pad, reshape, transpose
from edgeflow_converter.compose import arrays


def _as_batch(images: TensorLike) -> Tensor:
    x = operand(images)
    if x.ndim != 4:
        raise ValueError(located(f"a batch of images has 4 axes, not the shape {x.shape}"))
    return x


def _for_rows_and_columns(name: str, values: Sequence[int]) -> Sequence[int]:
    if len(values) != 4 or values[0] != 1 or values[3] != 1 or min(values) < 1:
        raise ValueError(located(f"{name} is [1, rows, columns, 1], all positive, not {values}"))
    return values[1:3]


def _windows(x: Tensor, axis: int, size: int, stride: int, rate: int, *, same: bool) -> Tensor:
    """In place of the axis, one for the windows and one for the places within each."""
    length, span = arrays.size(x, axis), (size - 1) * rate + 1
    within = operand(np.arange(size, dtype=np.int64) * rate)
    if same:
        count = (length + stride - 1) // stride
        overhang = maximum(operand((count - 1) * stride + span - length, within.dtype), 0)
        x = pad(x, [[span, span] if each == axis else [0, 0] for each in range(x.ndim)])
        within = within + (span - overhang // 2)
    elif isinstance(length, int) and length < span:
        raise ValueError(located(f"a patch of {span} pixels does not fit in {length}"))
    else:
        count = (length - span) // stride + 1
    return gather(x, count_to(count)[:, None] * stride + within, axis=axis)


def extract_patches(
    images: TensorLike,
    sizes: Sequence[int],
    strides: Sequence[int],
    rates: Sequence[int],
    padding: str,
    name: str | None = None,
) -> Tensor:
    """[batch, rows, columns, each patch flattened]. "SAME" pads with zeros."""
    if padding not in ("SAME", "VALID"):
        raise ValueError(located(f'padding is "SAME" or "VALID", not {padding!r}'))
    named = {"sizes": sizes, "strides": strides, "rates": rates}
    rows, columns = zip(*map(_for_rows_and_columns, named, named.values()), strict=True)
    x = _windows(_as_batch(images), 2, *columns, same=padding == "SAME")
    x = transpose(_windows(x, 1, *rows, same=padding == "SAME"), [0, 1, 3, 2, 4, 5])
    found = arrays.sizes(x)
    return reshape(x, [*found[:3], arrays.size_product(found[3:])])


def sobel_edges(image: TensorLike) -> Tensor:
    """The slopes down and to the right, on a new last axis. The borders are mirrored."""
    x = pad(_as_batch(image), [[0, 0], [1, 1], [1, 1], [0, 0]], "REFLECT")
    down, right = x[:, 2:] - x[:, :-2], x[:, :, 2:] - x[:, :, :-2]
    smoothed = [
        down[:, :, :-2] + 2 * down[:, :, 1:-1] + down[:, :, 2:],
        right[:, :-2] + 2 * right[:, 1:-1] + right[:, 2:],
    ]
    return operand(arrays.stack(smoothed, -1))
