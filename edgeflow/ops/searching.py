"""Finding, counting and grouping equal or ordered elements."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from edgeflow.core.location import located
from edgeflow.core.tensor import Tensor, alike, operand
from edgeflow.core.types import DTypeLike, SizeLike, TensorLike
from edgeflow.ops.elementwise import cast, maximum
from edgeflow.ops.indexing import boolean_mask, gather, unsorted_segment_sum, where
from edgeflow.ops.reductions import argsort, cumsum, reduce_all, reduce_max, reduce_sum, sort
from edgeflow.ops.shaping import count_to, expand_dims, ones_like, reshape, roll
from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays


class Unique(NamedTuple):
    y: Tensor
    idx: Tensor


def unique(x: TensorLike, out_idx: DTypeLike = np.int32, name: str | None = None) -> Unique:
    """A vector's distinct elements as they first come, and each element's place among them."""
    x = operand(x)
    if x.ndim != 1:
        raise ValueError(located(f"unique takes a vector, not a tensor of shape {x.shape}"))
    order = argsort(x)
    ordered = gather(x, order)
    starts = (ordered != roll(ordered, 1, 0)) | (count_to(arrays.size(x, 0)) == 0)
    firsts = boolean_mask(order, starts)
    runs = gather(cumsum(cast(starts, np.int32)) - 1, argsort(order))
    return Unique(gather(x, sort(firsts)), cast(gather(argsort(argsort(firsts)), runs), out_idx))


def searchsorted(
    sorted_sequence: TensorLike,
    values: TensorLike,
    side: str = "left",
    out_type: DTypeLike = np.int32,
    name: str | None = None,
) -> Tensor:
    """Along the last axis. It compares every value with every element."""
    if side not in ("left", "right"):
        raise ValueError(f'the side is "left" or "right", not {side!r}')
    sequence, sought = alike(sorted_sequence, values)
    sequence, sought = expand_dims(sequence, -2), expand_dims(sought, -1)
    before = sequence < sought if side == "left" else sequence <= sought
    return reduce_sum(cast(before, out_type), -1)


def bincount(
    arr: TensorLike,
    weights: TensorLike | None = None,
    minlength: TensorLike | None = None,
    maxlength: TensorLike | None = None,
    dtype: DTypeLike = np.int32,
    name: str | None = None,
) -> Tensor:
    """Values of `maxlength` or more are left out."""
    values = reshape(cast(arr, np.int64), [-1])
    values = p.check(values, reduce_all(values >= 0), message="a counted value is negative")
    length = maximum(reduce_max(values) + 1, cast(0 if minlength is None else minlength, np.int64))
    if maxlength is not None:
        length = p.minimum(length, cast(maxlength, np.int64))
    terms = ones_like(values, dtype) if weights is None else reshape(weights, [-1])
    return unsorted_segment_sum(terms, where(values < length, values, -1), length)


def unsorted_segment_mean(
    data: TensorLike, segment_ids: TensorLike, num_segments: SizeLike, name: str | None = None
) -> Tensor:
    """An empty segment gives 0."""
    sums = unsorted_segment_sum(data, segment_ids, num_segments)
    counts = unsorted_segment_sum(ones_like(segment_ids, sums.dtype), segment_ids, num_segments)
    return operand(sums / arrays.expand_dims(maximum(counts, 1), *range(1, sums.ndim)))
