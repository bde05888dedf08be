"""From a photo's pixels to a network's input."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

Fit = Literal["stretch", "crop", "letterbox", "keep-aspect", "none"]
Rounding = Literal["transformers", "torchvision"]
Filter = Literal["nearest", "box", "bilinear", "hamming", "bicubic", "lanczos"]
Channels = Literal["rgb", "bgr", "grey"]
Layout = Literal["channels-first", "channels-last"]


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
    mean: tuple[float, ...] = ()
    std: tuple[float, ...] = ()
    # None is grey for an input of one channel, and else RGB.
    channels: Channels | None = None
    # None is read from the input's shape.
    layout: Layout | None = None
    # The name of an input that is 1 on the photo and 0 around it, as DETR's pixel_mask.
    mask: str | None = None
