"""From a photo's pixels to a network's input."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import ClassVar, Literal

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays
from edgeflow_converter.errors import ConversionError
from edgeflow_converter.ir import Value, constant
from edgeflow_converter.ir.task import Medium, NetworkInput, Prepared
from edgeflow_converter.pipelines import placement
from edgeflow_converter.pipelines.pixel_values import grey, input_values
from edgeflow_converter.pipelines.placement import Frame, Placement
from edgeflow_converter.samples.batch import InputSpec, SampleError
from edgeflow_converter.samples.images import ImageGeometry, image_geometry

Fit = Literal["stretch", "crop", "letterbox", "keep-aspect", "none"]
Rounding = Literal["transformers", "torchvision"]
Filter = Literal["nearest", "box", "bilinear", "hamming", "bicubic", "lanczos"]
Channels = Literal["rgb", "bgr", "grey"]
Layout = Literal["channels-first", "channels-last"]

# The options that only some ways of fitting read.
_FITS_OF_OPTION = {
    "size": ("stretch", "crop", "letterbox"),
    "shortest_edge": ("crop", "keep-aspect"),
    "longest_edge": ("keep-aspect",),
    "multiple": ("keep-aspect",),
    "stretch_to": ("crop",),
    "crop_fraction": ("crop",),
    "rounding": ("crop",),
    "centered": ("letterbox",),
    "fill": ("crop", "letterbox"),
}
_POSITIVE_OPTIONS = (
    "size", "shortest_edge", "longest_edge", "multiple", "stretch_to", "crop_fraction", "std",
)  # fmt: skip


@dataclass(frozen=True, kw_only=True)
class ImageSteps:
    """Fits uint8 pixels of any size to the network, and gives (pixel * scale - mean) / std."""

    fit: Fit = "stretch"
    # Height and width of the network's input. Only a network with free sizes needs it.
    size: tuple[int, int] | None = None
    # For "crop" and "keep-aspect": the length that the shorter edge is resized to.
    shortest_edge: int | None = None
    # For "keep-aspect": the most that the longer edge may be.
    longest_edge: int | None = None
    # For "keep-aspect": both edges are rounded down to a multiple of this.
    multiple: int = 1
    # For "crop": the height and width that the photo is stretched to first.
    stretch_to: tuple[int, int] | None = None
    # For "crop": the share of the resized photo's shorter edge that is kept, as timm's crop_pct.
    crop_fraction: float | None = None
    # Whose rule places a crop that cannot be exactly in the middle. timm's is torchvision's.
    rounding: Rounding = "transformers"
    # For "letterbox": the photo lies in the middle, or else at the top left.
    centered: bool = True
    # The pixel around a letterbox, or around a photo that is smaller than its crop.
    fill: int | tuple[int, int, int] = 0
    filter: Filter = "bilinear"
    # None is 1/255 for a float input. An 8-bit input with no scale, mean or std takes the pixels.
    scale: float | None = None
    # One number, or one for each channel in the network's order.
    mean: float | tuple[float, ...] = ()
    std: float | tuple[float, ...] = ()
    # None is grey for an input of one channel, and else RGB.
    channels: Channels | None = None
    # None is read from the input's shape.
    layout: Layout | None = None
    # The name of an input that is 1 on the photo and 0 around it, as DETR's pixel_mask.
    mask: str | None = None

    medium: ClassVar[Medium] = Medium.IMAGE
    text: ClassVar[None] = None

    def __post_init__(self) -> None:
        for option in fields(self):
            value, fits = getattr(self, option.name), _FITS_OF_OPTION.get(option.name)
            if value is None or value == option.default:
                continue
            if fits and self.fit not in fits:
                raise ConversionError(
                    f'{option.name} has no effect with fit="{self.fit}"; '
                    f"it is for {' and '.join(fits)}"
                )
            if option.name in _POSITIVE_OPTIONS and not np.all(np.asarray(value) > 0):
                raise ConversionError(f"{option.name} must be above 0, but is {value}")
        if not np.isfinite(
            np.r_[self.scale or 1, self.mean, self.std, self.crop_fraction or 1]
        ).all():
            raise ConversionError("scale, mean, std and crop_fraction must be finite numbers")
        if not all(0 <= level <= 255 for level in np.ravel(self.fill)):
            raise ConversionError(f"fill is a pixel, from 0 to 255, and cannot be {self.fill}")
        if (
            sum(x is not None for x in (self.shortest_edge, self.stretch_to, self.crop_fraction))
            > 1
        ):
            raise ConversionError("give only one of shortest_edge, stretch_to and crop_fraction")
        if self.fit == "keep-aspect" and not (self.shortest_edge or self.longest_edge):
            raise ConversionError('fit="keep-aspect" needs shortest_edge, longest_edge or both')

    def apply(self, sample: Mapping[str, Value], ports: Sequence[NetworkInput]) -> Prepared:
        port = self._image_port(ports)
        geometry = self._geometry(port)
        pixels = sample["pixels"]
        photo = placement.size_of(pixels)
        placed = self._placement(photo, port, geometry)
        if self.fit == "none":
            pixels = _of_required_size(pixels, geometry)
        fill = constant(np.full(3, self.fill, np.uint8))
        if geometry.channels != 3:
            pixels, fill = grey(pixels), grey(fill)
        sizes = (placed.resized, placed.start, placed.extent)
        pixels = p.resize_pixels(
            pixels,
            *(arrays.cast(size, np.int64) for size in sizes),
            fill,
            filter=p.PixelFilter[self.filter.upper()],
        )
        if self.channels == "bgr":
            pixels = arrays.flip(pixels, -1)
        values = input_values(pixels, port, self.scale, self.mean, self.std)
        feeds = {port.name: _laid_out(values, geometry, len(port.shape))}
        feeds |= {each.name: _mask(placed, each) for each in ports if each.name == self.mask}
        if self.mask and self.fit == "letterbox":
            # A network that is told where the border is measures its boxes on the photo alone.
            placed = placement.whole(placed.resized)
        return Prepared(feeds, Frame.of(photo, placed).as_context())

    def _image_port(self, ports: Sequence[NetworkInput]) -> NetworkInput:
        listed = ", ".join(f'"{port.name}"' for port in ports)
        others = [port for port in ports if port.name != self.mask]
        if self.mask is not None and len(others) == len(ports):
            raise ConversionError(f'the network has no input "{self.mask}"; it has {listed}')
        if len(others) != 1:
            raise ConversionError(
                f"the network has the inputs {listed}, but the steps for images give one image "
                "and at most a mask of it, whose name is the option mask"
            )
        return others[0]

    def _geometry(self, port: NetworkInput) -> ImageGeometry:
        shape = tuple(size if isinstance(size, int) else None for size in port.shape)
        try:
            geometry = image_geometry(InputSpec(port.name, port.dtype, shape), self.layout)
        except SampleError:
            raise ConversionError(
                f'the input "{port.name}" has the shape {list(port.shape)}, which shows no image '
                "of 1 or 3 channels; if the number of channels is free, fix it or give layout"
            ) from None
        count = geometry.channels or 1
        wanted = count if self.channels is None else 1 if self.channels == "grey" else 3
        if count != wanted or count == 4:
            raise ConversionError(
                f'the input "{port.name}" has {count} channels, '
                f"which does not fit {self.channels or 'rgb'} pixels"
            )
        return geometry

    def _input_size(self, port: NetworkInput, geometry: ImageGeometry) -> tuple[int, int]:
        height, width = self.size or (geometry.height, geometry.width)
        if height is None or width is None:
            raise ConversionError(
                f'the input "{port.name}" has the shape {list(port.shape)}, whose height or width '
                'is free: give size, or fit="keep-aspect" with shortest_edge or longest_edge'
            )
        return height, width

    def _placement(self, photo: Value, port: NetworkInput, geometry: ImageGeometry) -> Placement:
        if self.fit == "none":
            return placement.whole(photo)
        if self.fit == "keep-aspect":
            if geometry.height or geometry.width:
                raise ConversionError(
                    f'fit="keep-aspect" needs a free height and width, but "{port.name}" has the '
                    f'shape {list(port.shape)}; fit="letterbox" keeps the aspect at a fixed size'
                )
            return placement.whole(self._in_proportion(photo))
        height, width = self._input_size(port, geometry)
        extent = placement.pair(height, width)
        if self.fit == "stretch":
            return placement.whole(extent)
        if self.fit == "letterbox":
            return placement.letterbox(photo, extent, centered=self.centered)
        resized = self._before_crop(photo, height, width)
        return placement.centre_crop(resized, extent, as_torchvision=self.rounding == "torchvision")

    def _in_proportion(self, photo: Value) -> Value:
        if self.shortest_edge and self.longest_edge:
            resized = placement.within_edges(photo, self.shortest_edge, self.longest_edge)
        elif self.longest_edge:
            resized = placement.inside(photo, placement.pair(self.longest_edge, self.longest_edge))
        else:
            assert self.shortest_edge  # __post_init__ has seen to it
            resized = placement.with_shortest_edge(photo, self.shortest_edge)
        return p.maximum(p.floor(resized / self.multiple), 1) * self.multiple

    def _before_crop(self, photo: Value, height: int, width: int) -> Value:
        if self.stretch_to:
            return placement.pair(*self.stretch_to)
        if self.shortest_edge:
            return placement.with_shortest_edge(photo, self.shortest_edge)
        fraction = self.crop_fraction or 1
        return placement.covering(
            photo, math.floor(height / fraction), math.floor(width / fraction)
        )


def _of_required_size(pixels: Value, geometry: ImageGeometry) -> Value:
    for axis, (edge, word) in enumerate([(geometry.height, "high"), (geometry.width, "wide")]):
        if edge:
            fits = p.equal(arrays.size(pixels, axis), edge)
            message = f"this pipeline does not resize, so the image must be {edge} pixels {word}"
            pixels = p.check(pixels, fits, message=message)
    return pixels


def _laid_out(values: Value, geometry: ImageGeometry, rank: int) -> Value:
    """[height, width, channels] with the axes of the network's input."""
    batch = arrays.expand_dims(values, 0)
    if geometry.channels is None:
        return arrays.squeeze(batch, -1)
    if geometry.channels_first:
        batch = arrays.move_axis(batch, -1, 1)
    return batch if rank == 4 else arrays.squeeze(batch, 0)


def _mask(placed: Placement, port: NetworkInput) -> Value:
    """1 on the photo and 0 around it. A mask of a fixed size may be coarser than the image."""
    if len(port.shape) < 2:
        raise ConversionError(f'the mask "{port.name}" needs a height and a width')
    on_photo = []
    for axis, fixed in enumerate(port.shape[-2:]):
        resized, start, extent = (
            arrays.take(arrays.cast(size, np.int64), axis)
            for size in (placed.resized, placed.start, placed.extent)
        )
        count = fixed if isinstance(fixed, int) else extent
        places = p.iota(count) * extent / count + start
        on_photo.append((places >= 0) & (places < resized))
    rows, columns = on_photo
    mask = arrays.cast(
        arrays.expand_dims(rows, 1) & columns, np.float32 if port.scale else port.dtype
    )
    return arrays.expand_dims(mask, *range(len(port.shape) - 2))
