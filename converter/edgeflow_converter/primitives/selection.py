"""Primitives that pick elements by their values. Opcodes 70 to 79.

Where the number of picks depends on the data, the result has room for the most there can be, and
comes with a count to slice it by. The unused room holds zeros.
"""

from __future__ import annotations

import numpy as np

from edgeflow_converter.ir import dims
from edgeflow_converter.ir.facts import (
    EVERY_TYPE,
    IntegerForm,
    Kind,
)
from edgeflow_converter.ir.primitive import MultiResult
from edgeflow_converter.ir.signature import (
    Sizes,
)
from edgeflow_converter.ir.types import BOOL, FLOAT32, INT64, Array, TensorType, Typed
from edgeflow_converter.primitives import axes
from edgeflow_converter.primitives.checks import (
    NUMBERS,
    checked_size,
    common_dtype,
    require,
    scalar_in,
    unify_shapes,
)

__all__ = ["suppress_boxes", "top_k", "true_places"]


def _top_k_rule(x: Typed, k: Sizes, *, largest: bool = True) -> tuple[TensorType, TensorType]:
    """Values and indices along the last axis, in order; equals by index. NaN is the largest."""
    require(x.shape, "a scalar has no axis")
    count = checked_size(scalar_in(k, "k"))
    require(not dims.never_negative(count - x.shape[-1] - 1), f"it has fewer than {count} elements")
    shape = (*x.shape[:-1], count)
    return TensorType(common_dtype(NUMBERS, x), shape), TensorType(INT64, shape)


def _top_k(x: Array, k: Array, *, largest: bool) -> tuple[Array, Array]:
    if largest:
        order = x.shape[-1] - 1 - np.argsort(x[..., ::-1], -1, "stable")[..., ::-1]
    else:
        order = np.argsort(x, -1, "stable")
    indices = order[..., : int(k)].astype(INT64)
    return np.take_along_axis(x, indices, -1), indices


top_k = MultiResult(
    "top_k",
    70,
    _top_k_rule,
    _top_k,
    kind=Kind.INDEXING,
    axes=axes.mixes_last,
    native_dtypes=EVERY_TYPE,
    numpy_exact=True,
    integer_form=IntegerForm.NONE,
    layouts={},
    in_place=(),
    alike=(),
)


def _with_room(picks: Array, room: int) -> tuple[Array, Array]:
    padded = np.zeros((room, *picks.shape[1:]), INT64)
    padded[: len(picks)] = picks
    return padded, np.array(len(picks), INT64)


def _true_places_rule(mask: Typed) -> tuple[TensorType, TensorType]:
    """The indices at which a bool vector is true, and their count."""
    require(mask.dtype == BOOL and len(mask.shape) == 1, "it takes a bool vector")
    return TensorType(INT64, mask.shape), TensorType(INT64, ())


true_places = MultiResult(
    "true_places",
    71,
    _true_places_rule,
    lambda mask: _with_room(np.flatnonzero(mask), len(mask)),
    kind=Kind.INDEXING,
    axes=axes.mixes_all,
    native_dtypes=EVERY_TYPE,
    numpy_exact=True,
    integer_form=IntegerForm.NONE,
    layouts={},
    in_place=(),
)


def _suppress_rule(
    boxes: Typed, scores: Typed, limit: Sizes, overlap: Typed, threshold: Typed
) -> tuple[TensorType, TensorType]:
    """Greedy non-maximum suppression: rows of (batch, class, box), and their count.

    boxes [batch, n, 4] are two opposite corners, scores are [batch, classes, n]. For each class, up
    to `limit` boxes scoring above `threshold` are kept, best first, unless their intersection over
    union with a kept one is above `overlap`.
    """
    require(len(scores.shape) == 3, "scores must be [batch, classes, boxes]")
    require(
        all(x.dtype == FLOAT32 for x in (boxes, scores, overlap, threshold)), "it takes float32"
    )
    require(overlap.shape == threshold.shape == (), "the thresholds must be scalars")
    batch, classes, count = scores.shape
    unify_shapes(boxes.shape, (batch, count, 4), "the boxes do not fit the scores")
    each = dims.minimum(count, dims.maximum(scalar_in(limit, "the limit"), 0))
    return TensorType(INT64, (batch * classes * each, 3)), TensorType(INT64, ())


def _suppress(
    boxes: Array, scores: Array, limit: Array, overlap: Array, threshold: Array
) -> tuple[Array, Array]:
    low, high = (
        np.minimum(boxes[..., :2], boxes[..., 2:]),
        np.maximum(boxes[..., :2], boxes[..., 2:]),
    )
    areas = (high - low).prod(-1)
    each, picks = min(max(int(limit), 0), scores.shape[2]), []
    for batch, kind in np.ndindex(scores.shape[:2]):
        order = np.argsort(-scores[batch, kind], kind="stable")
        order = order[scores[batch, kind, order] > threshold]
        for _ in range(each):
            if not order.size:
                break
            best, order = order[0], order[1:]
            picks.append((batch, kind, best))
            sides = np.minimum(high[batch, order], high[batch, best]) - np.maximum(
                low[batch, order], low[batch, best]
            )
            shared = np.maximum(sides, 0).prod(-1)
            order = order[~(shared / (areas[batch, order] + areas[batch, best] - shared) > overlap)]
    return _with_room(np.array(picks).reshape(-1, 3), scores.shape[0] * scores.shape[1] * each)


suppress_boxes = MultiResult(
    "suppress_boxes",
    72,
    _suppress_rule,
    _suppress,
    kind=Kind.INDEXING,
    axes=axes.mixes_all,
    native_dtypes=EVERY_TYPE,
    numpy_exact=True,
    integer_form=IntegerForm.NONE,
    layouts={},
    in_place=(),
    alike=(),
)
