"""Sliding windows over images of [batch, height, width, channels]. Opcodes 80 to 89.

`pads` is (top, left, bottom, right), and is read where `padding` is EXPLICIT or CEIL.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Any, TypeAlias

import numpy as np

from edgeflow_converter.ir import dims
from edgeflow_converter.ir.dims import Dim, Shape
from edgeflow_converter.ir.facts import (
    EVERY_TYPE,
    ONLY_FLOAT32,
    IntegerForm,
    Kind,
)
from edgeflow_converter.ir.primitive import Primitive
from edgeflow_converter.ir.signature import (
    Choice,
    Ints,
    Length,
    Range,
    Sizes,
)
from edgeflow_converter.ir.types import Array, TensorType, Typed
from edgeflow_converter.primitives import axes
from edgeflow_converter.primitives.checks import (
    ANY,
    FLOATS,
    NUMBERS,
    checked_size,
    common_dtype,
    require,
    sizes_in,
    unify_shapes,
)
from edgeflow_converter.primitives.reductions import extreme, widened

__all__ = ["Padding", "average_pool", "fold", "max_pool", "patches"]


# Bounds a window's size, stride and padding, so that the runtime's offsets cannot overflow.
_LONGEST = 1 << 22
# For the height and the width.
Pair: TypeAlias = Annotated[Ints, Length(2), Range(1, _LONGEST)]
Pads: TypeAlias = Annotated[Ints, Length(4), Range(0, _LONGEST)]


class Padding(Choice):
    EXPLICIT = 0
    SAME_UPPER = 1  # ceil(size / stride) windows; an odd padding's extra goes at the end
    SAME_LOWER = 2
    CEIL = 3  # explicit, plus a last window that overhangs, unless it starts in the padding


@dataclass(frozen=True)
class Window:
    """The geometry that convolution, pooling, `patches` and `fold` share."""

    size: Ints
    strides: Ints
    dilations: Ints
    padding: Padding
    pads: Ints

    def __post_init__(self) -> None:
        pairs = self.size, self.strides, self.dilations
        require(
            all(len(p) == 2 and min(p) >= 1 for p in pairs),
            "sizes, strides and dilations must be pairs of positive numbers",
        )
        require(len(self.pads) == 4 and min(self.pads) >= 0, "pads must be four sizes")

    def extent(self, axis: int) -> int:
        return (self.size[axis] - 1) * self.dilations[axis] + 1

    def count(self, axis: int, length: Dim) -> Dim:
        """How many windows fit along an axis (0 for height, 1 for width) of this length."""
        stride = self.strides[axis]
        if self.padding in (Padding.SAME_UPPER, Padding.SAME_LOWER):
            return dims.ceil_divide(length, stride)
        room = length + self.pads[axis] + self.pads[axis + 2] - self.extent(axis)
        if self.padding == Padding.CEIL:
            starts_inside = dims.ceil_divide(length + self.pads[axis], stride)
            count = dims.minimum(dims.floor_divide(room + 2 * stride - 1, stride), starts_inside)
        else:
            count = dims.floor_divide(room + stride, stride)
        require(not isinstance(count, int) or count > 0, "the window is larger than the input")
        return dims.as_size(count)

    def counts(self, image: Shape) -> tuple[Dim, Dim]:
        require(len(image) == 4, "it takes [batch, height, width, channels]")
        return self.count(0, image[1]), self.count(1, image[2])

    def margins(self, axis: int, length: int) -> tuple[int, int]:
        """The padding before and after an axis, without a CEIL window's overhang."""
        if self.padding in (Padding.EXPLICIT, Padding.CEIL):
            return self.pads[axis], self.pads[axis + 2]
        reach = (-(-length // self.strides[axis]) - 1) * self.strides[axis] + self.extent(axis)
        total = max(reach - length, 0)
        before = total // 2 if self.padding == Padding.SAME_UPPER else total - total // 2
        return before, total - before

    def padded(self, x: Array, fill: Any) -> tuple[Array, tuple[slice, ...]]:
        """x on a canvas that holds every window, and where on it x lies."""
        shape, inside = list(x.shape), [slice(None)]
        for axis in 0, 1:
            before, after = self.margins(axis, x.shape[axis + 1])
            shape[axis + 1] += before + after + self.strides[axis]
            inside.append(slice(before, before + x.shape[axis + 1]))
        canvas = np.full(shape, fill, x.dtype)
        canvas[tuple(inside)] = x
        return canvas, tuple(inside)

    def divisors(self, images: Ints, count_padding: bool) -> Array:
        """The taps that each window's mean divides by, in float32."""
        image = (1, *images[1:3], 1)
        counted, _ = self.padded(np.ones(image, np.float32), 0)
        if count_padding:
            counted[:, : -self.strides[0], : -self.strides[1]] = 1
        return np.asarray(sum(self.taps(counted, image)))

    def taps(self, canvas: Array, image: Ints) -> Iterator[Array]:
        """For each place in the window, row by row, the view of the canvas that it slides over."""
        counts = dims.static(self.counts(image)) or ()
        for place in np.ndindex(*self.size):
            spans = zip(place, self.dilations, counts, self.strides, strict=True)
            yield canvas[:, *(slice(i * d, i * d + n * s, s) for i, d, n, s in spans)]

    def patches(self, x: Array, fill: Any = 0) -> Array:
        """[batch, rows, columns, taps, channels]"""
        return np.stack(list(self.taps(self.padded(x, fill)[0], x.shape)), 3)


def _max_pool_rule(
    x: Typed,
    *,
    size: Pair,
    strides: Pair = (1, 1),
    dilations: Pair = (1, 1),
    padding: Padding = Padding.EXPLICIT,
    pads: Pads = (0, 0, 0, 0),
) -> TensorType:
    """Padding never wins. NaN does."""
    counts = Window(size, strides, dilations, padding, pads).counts(x.shape)
    return TensorType(common_dtype(NUMBERS, x), (x.shape[0], *counts, x.shape[3]))


def _max_pool(x: Array, **geometry: Any) -> Array:
    return Window(**geometry).patches(x, extreme(x.dtype, largest=False)).max(3)


max_pool = Primitive(
    "max_pool",
    80,
    _max_pool_rule,
    _max_pool,
    kind=Kind.WINDOW,
    axes=axes.keeps_batch,
    native_dtypes=ONLY_FLOAT32 | {np.dtype(np.int8), np.dtype(np.uint8)},
    numpy_exact=True,
    integer_form=IntegerForm.SAME_SCALE,
    layouts={},
    in_place=(),
)


def _average_pool_rule(
    x: Typed,
    *,
    size: Pair,
    strides: Pair = (1, 1),
    dilations: Pair = (1, 1),
    padding: Padding = Padding.EXPLICIT,
    pads: Pads = (0, 0, 0, 0),
    count_padding: bool = False,
) -> TensorType:
    """`count_padding` divides by the taps on the image and its padding, but not on an overhang."""
    counts = Window(size, strides, dilations, padding, pads).counts(x.shape)
    return TensorType(common_dtype(FLOATS, x), (x.shape[0], *counts, x.shape[3]))


def _average_pool(x: Array, *, count_padding: bool, **geometry: Any) -> Array:
    window = Window(**geometry)
    sums = window.patches(widened(x)).sum(3)
    return (sums / window.divisors(x.shape, count_padding)).astype(x.dtype)


average_pool = Primitive(
    "average_pool",
    81,
    _average_pool_rule,
    _average_pool,
    kind=Kind.WINDOW,
    axes=axes.keeps_batch,
    native_dtypes=ONLY_FLOAT32,
    numpy_exact=False,
    integer_form=IntegerForm.RESCALED,
    layouts={},
    in_place=(),
)


def _patches_rule(
    x: Typed,
    *,
    size: Pair,
    strides: Pair = (1, 1),
    dilations: Pair = (1, 1),
    padding: Padding = Padding.EXPLICIT,
    pads: Pads = (0, 0, 0, 0),
) -> TensorType:
    """Each window's elements, as [batch, rows, columns, taps, channels]. Padding reads as 0."""
    counts = Window(size, strides, dilations, padding, pads).counts(x.shape)
    return TensorType(common_dtype(ANY, x), (x.shape[0], *counts, size[0] * size[1], x.shape[3]))


patches = Primitive(
    "patches",
    82,
    _patches_rule,
    lambda x, **window: Window(**window).patches(x),
    kind=Kind.WINDOW,
    axes=axes.keeps_batch,
    native_dtypes=EVERY_TYPE,
    numpy_exact=True,
    integer_form=IntegerForm.NONE,
    layouts={},
    in_place=(),
)


def _fold_rule(
    windows: Typed,
    image_size: Sizes,
    *,
    size: Pair,
    strides: Pair = (1, 1),
    dilations: Pair = (1, 1),
    padding: Padding = Padding.EXPLICIT,
    pads: Pads = (0, 0, 0, 0),
) -> TensorType:
    """The transpose of `patches`: adds windows onto an image of (height, width) `image_size`."""
    require(len(windows.shape) == 5, "it takes [batch, rows, columns, taps, channels]")
    height, width = map(checked_size, sizes_in(image_size, "the image's size", 2))
    image = (windows.shape[0], height, width, windows.shape[4])
    counts = Window(size, strides, dilations, padding, pads).counts(image)
    unify_shapes(windows.shape[1:4], (*counts, size[0] * size[1]), "the windows do not fit")
    return TensorType(common_dtype(FLOATS, windows), image)


def _fold(windows: Array, image_size: Array, **geometry: Any) -> Array:
    window, image = Window(**geometry), (len(windows), *image_size.tolist(), windows.shape[4])
    canvas, inside = window.padded(np.zeros(image, widened(windows).dtype), 0)
    for tap, view in enumerate(window.taps(canvas, image)):
        view += windows[:, :, :, tap]
    return canvas[inside].astype(windows.dtype)


fold = Primitive(
    "fold",
    83,
    _fold_rule,
    _fold,
    kind=Kind.WINDOW,
    axes=axes.keeps_batch,
    native_dtypes=ONLY_FLOAT32,
    numpy_exact=False,
    integer_form=IntegerForm.NONE,
    layouts={},
    in_place=(),
    alike=(),
)
