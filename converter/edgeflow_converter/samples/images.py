"""Reading an image at the size, and with the channels, that a model takes."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from edgeflow_converter.ir import Array
from edgeflow_converter.samples.batch import Batch, SampleError, Spec, describe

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


def is_image(path: Path, head: bytes) -> bool:
    return head.startswith(_SIGNATURES) or head[8:12] == b"WEBP" or path.suffix.lower() in SUFFIXES


def channels_first(shape: Sequence[int | str | None], layout: str | None) -> bool:
    """For the shape of one sample."""
    if layout:
        return layout == "channels-first"
    return shape[0] in _MODES and shape[-1] not in _MODES


def read_image(path: Path, spec: Spec, layout: str | None) -> Batch:
    """Pixels from 0 to 255, upright, stretched to the model's size."""
    from PIL import Image, ImageOps

    height, width, channels, first = _geometry(spec, layout)
    try:
        with Image.open(path, formats=_FORMATS) as opened:
            image = _in_mode(ImageOps.exif_transpose(opened), _MODES[channels or 1])
    except Image.UnidentifiedImageError:
        raise SampleError("the file is damaged, or not an image of a known format") from None
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise SampleError(f"the image cannot be read: {error}") from None
    size = (
        width if isinstance(width, int) else image.width,
        height if isinstance(height, int) else image.height,
    )
    pixels = np.asarray(image.resize(size, Image.Resampling.BILINEAR))
    if channels:
        pixels = np.moveaxis(np.atleast_3d(pixels), -1, 0 if first else -1)
    return Batch({spec.name: pixels[None]}, names=(str(path),))


def unscaled(pixels: Array, spec: Spec) -> Array:
    """With no scale given, pixels span [0, 1] as floats, and the whole range of 8-bit integers."""
    if spec.dtype.kind == "f" or (spec.scale and spec.dtype.itemsize > 1):
        return pixels.astype(np.float32) / np.float32(255)
    return pixels.astype(np.int16) - 128 if spec.dtype == np.int8 else pixels


def _geometry(spec: Spec, layout: str | None) -> tuple[Any, Any, int, bool]:
    """Height, width, channels (0 without such an axis), and whether the channels come first."""
    shape = tuple(spec.shape)
    if len(shape) == 3 and not {shape[0], shape[-1]} & {3, 4}:
        return shape[1], shape[2], 0, False
    if len(shape) in (3, 4):
        first = channels_first(shape[-3:], layout)
        channels, height, width = shape[-3:] if first else (shape[-1], *shape[-3:-1])
        if isinstance(channels, int) and channels in _MODES:
            return height, width, channels, first
        if not isinstance(channels, int):
            if layout:
                return height, width, 3, first
            raise SampleError(
                f'"{spec.name}" is {describe(spec)}, which does not show where its channels are; '
                "give --layout"
            )
    raise SampleError(f'this is an image, but the input "{spec.name}" is {describe(spec)}')


def _in_mode(image: Any, mode: str) -> Any:
    from PIL import Image

    if image.mode.startswith("I"):  # 16 bits, which Pillow's conversion would clip
        image = Image.fromarray(np.rint(np.asarray(image) / 257).clip(0, 255).astype(np.uint8))
    if mode != "RGBA" and (image.mode in ("RGBA", "LA", "PA") or "transparency" in image.info):
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return image.convert(mode)
