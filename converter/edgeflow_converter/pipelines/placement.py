"""Where a photo lies in a network's input, worked out from the photo's size at run time.

Sizes are vectors of height and width. They are computed in float64, in the order in which the
Python processors compute them, since the last bit can decide a whole pixel.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays
from edgeflow_converter.errors import ConversionError
from edgeflow_converter.ir import Value, constant


@dataclass(frozen=True)
class Placement:
    """The photo is resized to `resized`. The network sees `extent` pixels of that, from `start` on.

    A negative start leaves a border before the photo.
    """

    resized: Value
    start: Value
    extent: Value


def pair(height: float, width: float) -> Value:
    return constant([height, width], np.float64)


def size_of(pixels: Value) -> Value:
    return arrays.cast(arrays.slice_axis(p.shape_of(pixels), 0, 0, 2), np.float64)


def _least(values: Value) -> Value:
    return arrays.reduce(p.reduce_min, values)


def _most(values: Value) -> Value:
    return arrays.reduce(p.reduce_max, values)


def with_shortest_edge(photo: Value, length: int) -> Value:
    return p.floor(photo * length / _least(photo))


def within_edges(photo: Value, shortest: int, longest: int) -> Value:
    """As DETR's processor: the shorter edge is `shortest`, unless the other exceeds `longest`."""
    short, long = _least(photo), _most(photo)
    exact = p.select(long / short * shortest > longest, longest * short / long, shortest)
    rounded = p.round_even(exact)
    resized = p.select(p.equal(photo, short), rounded, p.floor(exact * photo / short))
    return p.maximum(p.select(p.equal(short, rounded), photo, resized), 1)


def covering(photo: Value, height: int, width: int) -> Value:
    """The least size of the photo's proportions that covers the given one, as timm rounds it."""
    if height == width:
        return with_shortest_edge(photo, height)
    return p.round_even(photo / _least(photo / pair(height, width)))


def inside(photo: Value, bounds: Value) -> Value:
    """The greatest size of the photo's proportions that fits the bounds."""
    return p.maximum(p.round_even(photo * _least(bounds / photo)), 1)


def whole(resized: Value) -> Placement:
    return Placement(resized, pair(0, 0), resized)


def centre_crop(resized: Value, extent: Value, *, as_torchvision: bool) -> Placement:
    half = (resized - extent) / 2
    if as_torchvision:
        return Placement(resized, p.select(half < 0, p.ceil(half), p.round_even(half)), extent)
    return Placement(resized, p.floor(half), extent)


def letterbox(photo: Value, extent: Value, *, centered: bool) -> Placement:
    resized = inside(photo, extent)
    return Placement(resized, p.ceil((resized - extent) / 2) if centered else pair(0, 0), extent)


@dataclass(frozen=True)
class Frame:
    """The part of the photo over which a detector's coordinates run.

    Each is float32 (x, y, x, y), to go with a box. `corner`, `size` and `photo_size` are in the
    photo's pixels, and `input_size` is the same part's size in the network's.
    """

    corner: Value
    size: Value
    input_size: Value
    photo_size: Value

    @classmethod
    def of(cls, photo: Value, placement: Placement) -> Frame:
        def for_boxes(size: Value) -> Value:
            return arrays.cast(arrays.take(size, np.array([1, 0, 1, 0])), np.float32)

        return cls(
            corner=for_boxes(placement.start * photo / placement.resized),
            size=for_boxes(placement.extent * photo / placement.resized),
            input_size=for_boxes(placement.extent),
            photo_size=for_boxes(photo),
        )

    def as_context(self) -> dict[str, Value]:
        return {f"frame_{name}": value for name, value in vars(self).items()}

    @classmethod
    def from_context(cls, context: Mapping[str, Value]) -> Frame:
        if "frame_corner" not in context:
            raise ConversionError(
                "boxes can be placed in the photo only after the built-in steps for images, "
                "which know how the photo was fitted to the network"
            )
        return cls(*(context[f"frame_{field.name}"] for field in fields(cls)))

    def in_photo(self, fractions: Value) -> Value:
        """Boxes in fractions of the frame, as the photo's pixels."""
        return fractions * self.size + self.corner
