"""Decoding and encoding image files, with Pillow."""

from __future__ import annotations

import io
from typing import TYPE_CHECKING

import numpy as np

from edgeflow.core.shapes import as_dtype
from edgeflow.core.strings import StringTensor, TextLike, as_strings
from edgeflow.core.tensor import Tensor, operand
from edgeflow.core.types import DTypeLike, TensorLike
from edgeflow.ops.files import origin_of
from edgeflow.ops.image.colour import convert_image_dtype
from edgeflow_converter.ir import Array

if TYPE_CHECKING:
    from PIL.Image import Image

_FORMATS = ("JPEG", "PNG", "GIF", "BMP", "WEBP")
_MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}
_JPEG_RATIOS = (1, 2, 4, 8)


def _pixels(image: Image, channels: int) -> Array:
    """Only a grey PNG has 16 bits here: Pillow reads 8 of a coloured one's."""
    if image.mode.startswith("I"):
        grey = np.asarray(image, np.uint16)
        opaque = [np.full_like(grey, 2**16 - 1)] if channels in (2, 4) else []
        return np.stack([grey] * (3 if channels > 2 else 1) + opaque, -1)
    if not channels:
        is_grey = image.mode in ("1", "L", "LA")
        channels = (1 if is_grey else 3) + image.has_transparency_data
    # Pillow warns if a palette's transparency is dropped without a step through RGBA.
    image = image.convert("RGBA") if image.mode == "P" else image
    return np.atleast_3d(np.asarray(image.convert(_MODES[channels])))


def _decoded(
    contents: TextLike, channels: int | None, *, all_frames: bool = False, ratio: int = 1
) -> Array:
    from PIL import Image, ImageSequence

    data = as_strings(contents).one("an image's contents")
    if channels not in (None, 0, *_MODES):
        raise ValueError(f"channels is 0 for the file's own, or else 1 to 4, not {channels}")
    try:
        with Image.open(io.BytesIO(data), formats=_FORMATS) as image:
            if image.format == "GIF":
                if all_frames:
                    return np.stack(
                        [_pixels(x, channels or 3) for x in ImageSequence.Iterator(image)]
                    )
                return _pixels(image, channels or 3)
            if ratio > 1 or channels == 1:
                size = (max(image.width // ratio, 1), max(image.height // ratio, 1))
                image.draft("L" if channels == 1 else None, size)
            return _pixels(image, channels or 0)
    except Image.UnidentifiedImageError:
        reason = f"it is damaged, or none of {', '.join(_FORMATS)}" if data else "it is empty"
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        reason = str(error)
    raise ValueError(f"cannot decode {origin_of(data, 'the image')}: {reason}")


def _as_type(pixels: Array, dtype: DTypeLike) -> Tensor:
    if pixels.dtype == np.uint8 and as_dtype(dtype) == np.uint16:
        return operand(pixels.astype(np.uint16) * 257)
    return convert_image_dtype(pixels, dtype)


def decode_image(
    contents: TextLike,
    channels: int | None = None,
    dtype: DTypeLike = np.uint8,
    name: str | None = None,
    expand_animations: bool = True,
) -> Tensor:
    """[height, width, channels], with an axis of frames before those for an expanded GIF."""
    return _as_type(_decoded(contents, channels, all_frames=expand_animations), dtype)


def decode_jpeg(
    contents: TextLike, channels: int = 0, ratio: int = 1, *, name: str | None = None
) -> Tensor:
    """As in TensorFlow, it reads the other formats too. `ratio` shrinks a JPEG as it is read."""
    if ratio not in _JPEG_RATIOS:
        raise ValueError(f"the ratio is 1, 2, 4 or 8, not {ratio}")
    return _as_type(_decoded(contents, channels, ratio=ratio), np.uint8)


def decode_png(
    contents: TextLike, channels: int = 0, dtype: DTypeLike = np.uint8, name: str | None = None
) -> Tensor:
    return _as_type(_decoded(contents, channels), dtype)


def decode_bmp(contents: TextLike, channels: int = 0, name: str | None = None) -> Tensor:
    return decode_png(contents, channels)


def decode_gif(contents: TextLike, name: str | None = None) -> Tensor:
    frames = _decoded(contents, 3, all_frames=True)
    return _as_type(frames if frames.ndim == 4 else frames[None], np.uint8)


def _encoded(image: TensorLike, format: str, **options: int) -> StringTensor:
    from PIL import Image

    pixels, most_channels = operand(image).array, 3 if format == "JPEG" else 4
    if pixels.dtype != np.uint8 or pixels.ndim != 3 or not 1 <= pixels.shape[2] <= most_channels:
        given = f"{pixels.dtype.name}{list(pixels.shape)}"
        raise ValueError(f"{format} takes uint8 of [height, width, channels], not {given}")
    file = io.BytesIO()
    Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels).save(
        file, format, **options
    )
    return StringTensor.of_one(file.getvalue())


def encode_jpeg(image: TensorLike, *, quality: int = 95, name: str | None = None) -> StringTensor:
    return _encoded(image, "JPEG", quality=quality)


def encode_png(image: TensorLike, compression: int = -1, name: str | None = None) -> StringTensor:
    return _encoded(image, "PNG", compress_level=compression)
