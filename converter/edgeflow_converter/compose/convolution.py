"""Convolution and pooling over any number of spatial axes, channels last.

Images are [batch, *spatial, channels] and weights [*window, inputs / groups, outputs]. The window's
size comes from the weights or from an argument, and the rest of its geometry from `Sliding`.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypedDict, Unpack

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays
from edgeflow_converter.compose.arrays import Size
from edgeflow_converter.compose.rearranging import quotient
from edgeflow_converter.errors import OperandError
from edgeflow_converter.ir import AnyOperand, Operand, Primitive, dims


class Sliding(TypedDict, total=False):
    """The keyword arguments that say how a window slides. The defaults are in `Geometry.of`."""

    strides: Sequence[int] | None
    dilations: Sequence[int] | None
    padding: p.Padding
    pads: Sequence[int] | None


class WindowGeometry(TypedDict):
    """The fields of `Geometry`, as the attributes of a pool, `patches` or `fold`."""

    size: tuple[int, ...]
    strides: tuple[int, ...]
    dilations: tuple[int, ...]
    padding: p.Padding
    pads: tuple[int, ...]


@dataclass(frozen=True)
class Geometry:
    """How a window slides. `pads` lists what goes before each axis, then what goes after each."""

    size: tuple[int, ...]
    strides: tuple[int, ...]
    dilations: tuple[int, ...]
    padding: p.Padding
    pads: tuple[int, ...]

    @classmethod
    def of(
        cls,
        size: Sequence[dims.Dim],
        strides: Sequence[int] | None = None,
        dilations: Sequence[int] | None = None,
        padding: p.Padding = p.Padding.EXPLICIT,
        pads: Sequence[int] | None = None,
    ) -> Geometry:
        fixed, rank = dims.static(size), len(size)
        if not fixed:
            raise OperandError(f"the window {list(size)} must have an axis, and a fixed size")
        steps, gaps = tuple(strides or [1] * rank), tuple(dilations or [1] * rank)
        margins = tuple(pads or [0] * 2 * rank)
        if (len(steps), len(gaps), len(margins)) != (rank, rank, 2 * rank):
            raise OperandError(f"the strides, dilations or pads do not fit {rank} spatial axes")
        return cls(fixed, steps, gaps, padding, margins)

    @property
    def rank(self) -> int:
        return len(self.size)

    def extent(self, axis: int) -> int:
        """From the first tap to the last, with the gaps that dilation leaves."""
        return (self.size[axis] - 1) * self.dilations[axis] + 1

    def margins(self, axis: int) -> tuple[int, int]:
        """The explicit padding before and after an axis."""
        return self.pads[axis], self.pads[axis + self.rank]

    def pick(self, *axes: int | None) -> Geometry:
        """The geometry of some axes. None stands for an axis that the window does not span."""

        def entries(values: Sequence[int], idle: int) -> tuple[int, ...]:
            return tuple(idle if axis is None else values[axis] for axis in axes)

        size, strides, dilations = (
            entries(values, 1) for values in (self.size, self.strides, self.dilations)
        )
        pads = entries(self.pads, 0) + entries(self.pads[self.rank :], 0)
        return Geometry(size, strides, dilations, self.padding, pads)

    def inner(self) -> Geometry:
        """Without the first axis."""
        return self.pick(*range(1, self.rank))

    def sliding(self) -> Sliding:
        return Sliding(
            strides=self.strides, dilations=self.dilations, padding=self.padding, pads=self.pads
        )


def _require_image(x: Operand, window: Geometry) -> None:
    if x.ndim != window.rank + 2:
        raise OperandError(f"a window of {window.rank} axes does not fit {list(x.shape)}")


def _along_first(
    primitive: Primitive, x: AnyOperand, window: Geometry, **options: bool
) -> AnyOperand:
    """A 2-D window primitive along the first spatial axis, with the others flattened to one."""
    batch, length, *inner, channels = arrays.sizes(x)
    flat = arrays.reshape(x, [batch, length, arrays.size_product(inner), channels])
    return primitive(flat, **vars(window.pick(0, None)), **options)


def _convolve(x: AnyOperand, weights: Operand, window: Geometry, groups: int) -> AnyOperand:
    if window.rank == 2:
        return p.convolution(x, weights, groups=groups, **window.sliding())
    if window.rank == 1:
        x, weights = arrays.expand_dims(x, 1), arrays.expand_dims(weights, 0)
        return arrays.squeeze(_convolve(x, weights, window.pick(None, 0), groups), 1)
    # The taps along the first axis become more input channels of each group.
    batch, _, *inner, _ = arrays.sizes(x)
    depth, *rest, inputs, outputs = arrays.sizes(weights)
    taps = _along_first(p.patches, x, window)
    length = arrays.size(taps, 1)
    taps = arrays.reshape(taps, [*arrays.sizes(taps)[:4], groups, inputs])
    taps = arrays.move_axis(taps, 3, 4)
    taps = arrays.reshape(taps, [batch * length, *inner, groups * depth * inputs])
    weights = arrays.reshape(arrays.move_axis(weights, 0, -3), [*rest, depth * inputs, outputs])
    y = _convolve(taps, weights, window.inner(), groups)
    return arrays.reshape(y, [batch, length, *arrays.sizes(y)[1:]])


def convolve(
    x: AnyOperand, weights: Operand, *, groups: int = 1, **geometry: Unpack[Sliding]
) -> AnyOperand:
    window = Geometry.of(weights.shape[:-2], **geometry)
    _require_image(x, window)
    return _convolve(x, weights, window, groups)


def _pool(primitive: Primitive, x: AnyOperand, window: Geometry, **options: bool) -> AnyOperand:
    _require_image(x, window)
    if window.rank == 2:
        return primitive(x, **vars(window), **options)
    if window.rank == 1:
        y = primitive(arrays.expand_dims(x, 1), **vars(window.pick(None, 0)), **options)
        return arrays.squeeze(y, 1)
    # A maximum, and a mean with its count of taps, both separate by axis.
    batch, _, *inner = arrays.sizes(x)
    y = _along_first(primitive, x, window, **options)
    length = arrays.size(y, 1)
    y = _pool(primitive, arrays.reshape(y, [batch * length, *inner]), window.inner(), **options)
    return arrays.reshape(y, [batch, length, *arrays.sizes(y)[1:]])


def max_pool(x: AnyOperand, size: Sequence[int], **geometry: Unpack[Sliding]) -> AnyOperand:
    return _pool(p.max_pool, x, Geometry.of(size, **geometry))


def average_pool(
    x: AnyOperand, size: Sequence[int], *, count_padding: bool = False, **geometry: Unpack[Sliding]
) -> AnyOperand:
    return _pool(p.average_pool, x, Geometry.of(size, **geometry), count_padding=count_padding)


def _patches(x: AnyOperand, window: Geometry) -> AnyOperand:
    if window.rank <= 2:
        return _pool(p.patches, x, window)
    batch, _, *inner, channels = arrays.sizes(x)
    y = _along_first(p.patches, x, window)
    length, depth, taps = arrays.size(y, 1), window.size[0], math.prod(window.size)
    y = _patches(arrays.reshape(y, [batch * length, *inner, depth * channels]), window.inner())
    counts = arrays.sizes(y)[1:-2]
    y = arrays.reshape(y, [batch * length, *counts, taps // depth, depth, channels])
    return arrays.reshape(arrays.move_axis(y, -2, -3), [batch, length, *counts, taps, channels])


def patches(x: AnyOperand, size: Sequence[int], **geometry: Unpack[Sliding]) -> AnyOperand:
    """Each window's elements, as [batch, *windows, taps, channels]. Padding reads as 0."""
    return _patches(x, Geometry.of(size, **geometry))


def _fold(windows: AnyOperand, image: Sequence[Size], window: Geometry) -> AnyOperand:
    if window.rank == 2:
        return p.fold(windows, arrays.size_vector(image), **vars(window))
    if window.rank == 1:
        y = _fold(arrays.expand_dims(windows, 1), [1, *image], window.pick(None, 0))
        return arrays.squeeze(y, 1)
    batch, length, *counts, taps, channels = arrays.sizes(windows)
    depth, rows, area = window.size[0], batch * length, arrays.size_product(image[1:])
    inner_taps = quotient(taps, depth)
    y = arrays.reshape(windows, [rows, *counts, depth, inner_taps, channels])
    y = arrays.move_axis(y, -3, -2)
    y = arrays.reshape(y, [rows, *counts, inner_taps, depth * channels])
    y = arrays.reshape(_fold(y, image[1:], window.inner()), [batch, length, area, depth, channels])
    y = _fold(y, [image[0], area], window.pick(0, None))
    return arrays.reshape(y, [batch, *image, channels])


def fold(
    windows: AnyOperand, image: Sequence[Size], size: Sequence[int], **geometry: Unpack[Sliding]
) -> AnyOperand:
    """The transpose of `patches`: adds windows onto an image of the spatial sizes `image`."""
    return _fold(windows, image, Geometry.of(size, **geometry))


def convolve_transposed(
    x: AnyOperand,
    weights: Operand,
    *,
    sizes: Sequence[Size] | None = None,
    groups: int = 1,
    **geometry: Unpack[Sliding],
) -> AnyOperand:
    """The transpose of `convolve` with these arguments, so weights are [*window, out / groups, in].

    `sizes` are the result's spatial sizes, which that convolution must take to those of x. By
    default they are x's times the strides for SAME padding, and else the least that fit.
    """
    window = Geometry.of(weights.shape[:-2], **geometry)
    _require_image(x, window)
    batch, *counts, _ = arrays.sizes(x)
    if sizes is None and window.padding == p.Padding.EXPLICIT:
        sizes = [
            (count - 1) * window.strides[a] + (window.extent(a) - sum(window.margins(a)))
            for a, count in enumerate(counts)
        ]
    elif sizes is None:
        sizes = [count * stride for count, stride in zip(counts, window.strides, strict=True)]
    taps, (outputs, inputs) = math.prod(window.size), arrays.sizes(weights)[-2:]
    if groups == 1:
        y = p.matmul(x, arrays.reshape(weights, [taps * outputs, inputs]), transpose_b=True)
    else:
        places, share = arrays.size_product([batch, *counts]), quotient(inputs, groups)
        rows = arrays.move_axis(arrays.reshape(x, [places, groups, share]), 1, 0)
        columns = arrays.move_axis(arrays.reshape(weights, [taps * outputs, groups, share]), 0, 2)
        y = arrays.move_axis(arrays.reshape(rows @ columns, [groups, places, taps, outputs]), 0, 2)
    return _fold(arrays.reshape(y, [batch, *counts, taps, groups * outputs]), sizes, window)
