"""Reading an image at the size, and with the channels, that a model takes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from edgeflow_converter.ir import Array
from edgeflow_converter.samples.batch import InputSpec, SampleError, Spec, describe, warn_about
from edgeflow_runtime import InputError
from edgeflow_runtime.media import as_pixels

if TYPE_CHECKING:
    from PIL.Image import Image as PillowImage
    from PIL.ImageFile import ImageFile

SUFFIXES = (
    ".png",
    ".jpg",
    ".jpeg",
    ".jfif",
    ".bmp",
    ".gif",
    ".tif",
    ".tiff",
    ".webp",
    ".pgm",
    ".ppm",
)
# Pillow hands some other formats, such as EPS, to outside programs.
_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM")
_SIGNATURES = (b"\x89PNG", b"\xff\xd8\xff", b"GIF8", b"II*\0", b"MM\0*")
_MODES = {1: "L", 3: "RGB", 4: "RGBA"}
_STEPS_OF_16_BITS_IN_ONE_OF_8 = 65535 / 255
# A smaller scale, such as 1/4095, was surely meant for the values as they are stored.
_LEAST_SCALE_FOR_PIXELS = 1 / 1000
_PIXELS = InputSpec("pixels", np.dtype(np.uint8), (None, None, 3))


@dataclass(frozen=True)
class Picture:
    """Pixels run from 0 to 255, with fractions if the file has 16 bits.

    Anything else, such as the depths in a float TIFF, has the values that the file stores.
    """

    values: Array
    is_pixels: bool


@dataclass(frozen=True)
class ImageGeometry:
    """A size is None where it is free, and `channels` where the input has no such axis."""

    height: int | None
    width: int | None
    channels: int | None
    channels_first: bool


def is_image(path: Path, head: bytes) -> bool:
    return head.startswith(_SIGNATURES) or head[8:12] == b"WEBP" or path.suffix.lower() in SUFFIXES


def channels_first(shape: Sequence[int | str | None], layout: str | None) -> bool:
    """For the shape of one sample."""
    if layout:
        return layout == "channels-first"
    return shape[0] in _MODES and shape[-1] not in _MODES


@contextmanager
def _opened(path: Path) -> Iterator[ImageFile]:
    from PIL import Image

    try:
        with Image.open(path, formats=_FORMATS) as opened:
            yield opened
    except Image.UnidentifiedImageError:
        raise SampleError(
            "the file is damaged, or not an image of a known format; "
            "save a TIFF with several float channels as .npy"
        ) from None
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise SampleError(f"the image cannot be read: {error}") from None


def read_pixels(path: Path) -> Array:
    """uint8 of [height, width, 3], upright and at the photo's own size."""
    with _opened(path) as opened:
        _warn_of_losses(path, opened, _PIXELS)
        return pixels_of(opened)


def pixels_of(image: object) -> Array:
    """What a `Pipeline` makes of an image from Pillow. It ignores transparency."""
    try:
        pixels = as_pixels(image)
    except InputError as error:
        raise SampleError(str(error)) from None
    return pixels.repeat(3, -1) if pixels.shape[-1] == 1 else pixels[..., :3]


def read_image(path: Path, spec: Spec, layout: str | None, scale: float | None) -> Picture:
    """Upright, and stretched to the model's size. `scale` is the user's, which is not applied."""
    from PIL import Image, ImageOps

    geometry = image_geometry(spec, layout)
    channels = geometry.channels or 1
    with _opened(path) as opened:
        _warn_of_losses(path, opened, spec)
        is_16_bit = opened.mode.startswith("I;16") or (
            opened.mode == "I" and opened.format != "TIFF"
        )
        image = ImageOps.exif_transpose(opened)
        size = (geometry.width or image.width, geometry.height or image.height)
        if image.mode.startswith(("I", "F")):
            grey = Image.fromarray(np.asarray(image, np.float32))
            values = np.asarray(grey.resize(size, Image.Resampling.BILINEAR))
            if image.mode != "F" and spec.dtype.kind != "f":
                values = np.rint(values)
            picture = _deep_picture(path, values, is_16_bit, spec, scale)
            picture = replace(picture, values=_grey_as_channels(picture, channels))
        else:
            image = _in_mode(image, _MODES[channels]).resize(size, Image.Resampling.BILINEAR)
            picture = Picture(np.atleast_3d(np.asarray(image)), is_pixels=True)
    if not geometry.channels:
        return replace(picture, values=picture.values[..., 0])
    if geometry.channels_first:
        return replace(picture, values=np.moveaxis(picture.values, -1, 0))
    return picture


def _warn_of_losses(path: Path, image: ImageFile, spec: Spec) -> None:
    # A camera's JPEG may carry previews as further frames.
    if image.format != "MPO" and getattr(image, "is_animated", False):
        warn_about(path, "it has several frames, and only the first is read")
    if spec.dtype.itemsize > 1 and image.mode in ("RGB", "RGBA") and _has_deep_colour(image):
        warn_about(path, "only 8 of its 16 bits for each colour are read; as .npy, all would be")


def _has_deep_colour(image: ImageFile) -> bool:
    """Pillow has no such mode, so only the arguments of its decoder show this."""
    arguments = image.tile[0][3] if image.tile else None
    if image.format == "PPM" and isinstance(arguments, tuple):
        return arguments[-1] > 255
    return image.format in ("PNG", "TIFF") and ";16" in str(arguments)


def _deep_picture(
    path: Path, values: Array, is_16_bit: bool, spec: Spec, scale: float | None
) -> Picture:
    """For a grey image of more than 8 bits."""
    takes_wide_integers = spec.dtype.kind in "iu" and spec.dtype.itemsize > 1 and not spec.scale
    if is_16_bit and not takes_wide_integers:
        if scale is not None and 0 < scale < _LEAST_SCALE_FOR_PIXELS:
            warn_about(path, "--scale applies to pixels from 0 to 255, in a 16-bit image too")
        pixels = values / np.float32(_STEPS_OF_16_BITS_IN_ONE_OF_8)
        if spec.dtype.itemsize == 1:
            pixels = np.rint(pixels).astype(np.uint8)
        return Picture(pixels, is_pixels=True)
    if scale is None and spec.dtype.kind == "f" and (values.min() < 0 or values.max() > 1):
        warn_about(path, "its values are used as they are, and not in [0, 1]; --scale scales them")
    return Picture(values, is_pixels=False)


def _grey_as_channels(grey: Picture, channels: int) -> Array:
    planes = [grey.values] * min(channels, 3)
    if channels == 4:
        planes.append(np.full_like(grey.values, 255 if grey.is_pixels else 1))
    return np.stack(planes, -1)


def unscaled(pixels: Array, spec: Spec) -> Array:
    """With no scale given, pixels span [0, 1] as floats, and the whole range of 8-bit integers."""
    if spec.dtype.kind == "f" or (spec.scale and spec.dtype.itemsize > 1):
        return pixels.astype(np.float32) / np.float32(255)
    return pixels.astype(np.int16) - 128 if spec.dtype == np.int8 else pixels


def image_geometry(spec: Spec, layout: str | None) -> ImageGeometry:
    shape = [size if isinstance(size, int) else None for size in spec.shape]
    if len(shape) == 3 and not {shape[0], shape[-1]} & {3, 4}:
        return ImageGeometry(shape[1], shape[2], channels=None, channels_first=False)
    if len(shape) in (3, 4):
        first = channels_first(shape[-3:], layout)
        channels, height, width = shape[-3:] if first else (shape[-1], *shape[-3:-1])
        if channels is None and not layout:
            raise SampleError(
                f'"{spec.name}" is {describe(spec)}, which does not show where its channels are; '
                "give --layout"
            )
        if channels is None or channels in _MODES:
            return ImageGeometry(height, width, channels or 3, first)
    raise SampleError(f'this is an image, but the input "{spec.name}" is {describe(spec)}')


def _in_mode(image: PillowImage, mode: str) -> PillowImage:
    from PIL import Image

    if mode != "RGBA" and (image.mode in ("RGBA", "LA", "PA") or "transparency" in image.info):
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return image.convert(mode)
