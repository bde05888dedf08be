"""Between image files, Pillow's images and arrays."""

from __future__ import annotations

import io
import os
import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, BinaryIO

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from edgeflow.keras.layers.spatial import DATA_FORMATS
from edgeflow_converter.base.atomic import atomic_file
from edgeflow_converter.ir import Array

if TYPE_CHECKING:
    from PIL.Image import Image

CHANNELS = {"grayscale": 1, "rgb": 3, "rgba": 4}
_MODES = {1: "L", 3: "RGB", 4: "RGBA"}
_FILTERS = ("nearest", "bilinear", "bicubic", "hamming", "box", "lanczos")
# Pillow knows others too, and hands some of them to outside programs.
_FORMATS = ("JPEG", "PNG", "GIF", "BMP", "WEBP", "TIFF", "PPM")


def is_channels_first(data_format: str | None) -> bool:
    if data_format not in DATA_FORMATS:
        raise ValueError(f"{data_format!r} is not a data_format")
    return data_format == "channels_first"


def channels_of(color_mode: str) -> int:
    if color_mode not in CHANNELS:
        raise ValueError(f"color_mode is one of {', '.join(CHANNELS)}, not {color_mode!r}")
    return CHANNELS[color_mode]


def _opened(path: str | bytes | os.PathLike[str] | io.BytesIO) -> Image:
    from PIL import Image

    is_stream = isinstance(path, io.BytesIO)
    try:
        with Image.open(path, formats=_FORMATS) as image:
            image.load()
            return image
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        if isinstance(error, OSError) and error.errno:
            raise
        is_unknown = isinstance(error, Image.UnidentifiedImageError)
        reason = f"it is damaged, or none of {', '.join(_FORMATS)}" if is_unknown else error
        raise ValueError(
            f"cannot decode {'the image' if is_stream else path!s}: {reason}"
        ) from None


def load_img(
    path: str | bytes | os.PathLike[str] | io.BytesIO,
    color_mode: str = "rgb",
    target_size: Sequence[int] | None = None,
    interpolation: str = "nearest",
    keep_aspect_ratio: bool = False,
) -> Image:
    """`target_size` is (height, width). `keep_aspect_ratio` crops the middle to its proportions."""
    from PIL.Image import Resampling

    mode = _MODES[channels_of(color_mode)]
    if interpolation not in _FILTERS:
        raise ValueError(f"interpolation is one of {', '.join(_FILTERS)}, not {interpolation!r}")
    image = _opened(path)
    is_deep_grey = mode == "L" and image.mode in ("I", "I;16")
    if image.mode != mode and not is_deep_grey:
        image = image.convert(mode)
    if target_size is None:
        return image
    height, width = map(int, target_size[:2])
    box = None
    if keep_aspect_ratio:
        kept_height = min(image.height, image.width * height // width)
        kept_width = min(image.width, image.height * width // height)
        top, left = (image.height - kept_height) // 2, (image.width - kept_width) // 2
        box = (left, top, left + kept_width, top + kept_height)
    return image.resize((width, height), Resampling[interpolation.upper()], box)


def img_to_array(
    img: Image | ArrayLike, data_format: str | None = None, dtype: DTypeLike | None = None
) -> Array:
    """float32 of [height, width, channels], unless the arguments say otherwise."""
    pixels = np.array(img, dtype or np.float32)
    if pixels.ndim not in (2, 3):
        raise ValueError(f"an image has 2 or 3 axes, not the shape {pixels.shape}")
    pixels = np.atleast_3d(pixels)
    return np.moveaxis(pixels, -1, 0) if is_channels_first(data_format) else pixels


def array_to_img(
    x: ArrayLike, data_format: str | None = None, scale: bool = True, dtype: DTypeLike | None = None
) -> Image:
    """`scale` stretches the values to the range from 0 to 255."""
    from PIL import Image

    pixels = np.asarray(x, dtype or np.float32)
    if is_channels_first(data_format):
        pixels = np.moveaxis(pixels, 0, -1)
    if pixels.ndim != 3 or pixels.shape[-1] not in _MODES:
        raise ValueError(f"an image has 3 axes and 1, 3 or 4 channels, not the shape {np.shape(x)}")
    if scale:
        pixels = pixels - pixels.min()
        pixels = pixels / (pixels.max() or 1) * 255
    if pixels.shape[-1] > 1:
        return Image.fromarray(pixels.astype(np.uint8))
    return Image.fromarray(pixels[..., 0].astype(np.int32 if pixels.max() > 255 else np.uint8))


def save_img(
    path: str | os.PathLike[str] | BinaryIO,
    x: ArrayLike,
    data_format: str | None = None,
    file_format: str | None = None,
    scale: bool = True,
    **kwargs: object,
) -> None:
    """Writes the file atomically. `kwargs` are options of Pillow's `save`, such as `quality`."""
    from PIL import Image

    suffix = os.path.splitext(path)[1] if isinstance(path, str | os.PathLike) else ""
    suffix = f".{file_format}" if file_format else suffix
    if (form := Image.registered_extensions().get(suffix.lower())) is None:
        raise ValueError(f"cannot save {path}: give it a suffix or a file_format, such as png")
    image = array_to_img(x, data_format, scale)
    if form == "JPEG" and image.mode == "RGBA":
        warnings.warn("a JPEG file has no transparency, so it is dropped", stacklevel=2)
        image = image.convert("RGB")
    if isinstance(path, str | os.PathLike):
        with atomic_file(path) as file:
            image.save(file, form, **kwargs)
    else:
        image.save(path, form, **kwargs)
