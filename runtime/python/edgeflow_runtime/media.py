"""Making what a caller passes into the pixels, texts or samples that a pipeline takes."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Set
from numbers import Real
from typing import Protocol, TypeGuard

import numpy as np

from edgeflow_runtime.errors import InputError
from edgeflow_runtime.specs import Array
from edgeflow_runtime.text_arguments import as_utf8

_EXIF_ORIENTATION = 0x0112
# For each EXIF orientation: whether to mirror the image, and then its quarter turns to the left.
_TO_UPRIGHT = {
    2: (True, 0), 3: (False, 2), 4: (True, 2), 5: (True, 1), 6: (False, 3), 7: (True, 3),
    8: (False, 1),
}  # fmt: skip
# Pillow converts a premultiplied or palette image to RGB only by way of these modes.
_MODE_WITH_ALPHA = {"La": "LA", "RGBa": "RGBA", "P": "RGBA", "PA": "RGBA"}
_MOST_AUDIO_CHANNELS = 8
# For each type of integer sample, its value at silence and its distance from there to full scale.
_INTEGER_SAMPLES = {"uint8": (128, 2**7), "int16": (0, 2**15), "int32": (0, 2**31)}


class PillowImage(Protocol):
    """What is used of `PIL.Image.Image`, which the runtime does not import."""

    mode: str

    def convert(self, mode: str, /) -> PillowImage: ...
    def getexif(self) -> Mapping[int, object]: ...


def _is_pillow_image(value: object) -> TypeGuard[PillowImage]:
    return all(hasattr(value, name) for name in ("mode", "convert", "getexif"))


def _as_numbers(value: object, wanted: str) -> Array:
    if isinstance(value, str | bytes | os.PathLike):
        raise InputError(f"this model takes {wanted}, not text or a file; decode a file first")
    try:
        array = np.asarray(value)
    except (ValueError, TypeError):
        raise InputError(f"this model takes {wanted}, one at a time") from None
    if array.dtype.kind not in "fiu":
        given = f"an array of {array.dtype.name}" if array.ndim else type(value).__name__
        raise InputError(f"this model takes {wanted}, not {given}")
    return array


def _upright_pixels(image: PillowImage) -> Array:
    if image.mode.startswith("I;16"):
        pixels = np.rint(np.asarray(image) / 257).astype(np.uint8)
    elif image.mode in ("I", "F"):
        # These modes do not say which value is white. Whole numbers up to 255 are taken as bytes.
        values = np.asarray(image)
        if not np.isin(values, range(256)).all():
            raise InputError(
                f'the values of this image of mode "{image.mode}" are not from 0 to 255, and its '
                "white is unknown; scale them, and pass them as uint8"
            )
        pixels = values.astype(np.uint8)
    elif image.mode in ("L", "RGB", "RGBA"):
        pixels = np.asarray(image)
    else:
        try:
            pixels = np.asarray(image.convert(_MODE_WITH_ALPHA.get(image.mode, "RGB")))
        except ValueError as error:
            raise InputError(f"the image cannot be made RGB: {error}") from None
    orientation = image.getexif().get(_EXIF_ORIENTATION)
    if not isinstance(orientation, int) or orientation not in _TO_UPRIGHT:
        return pixels
    is_mirrored, turns = _TO_UPRIGHT[orientation]
    return np.rot90(pixels[:, ::-1] if is_mirrored else pixels, turns)


def as_pixels(image: object) -> Array:
    """Contiguous uint8 [height, width, channels], with 1, 3 or 4 channels."""
    wanted = "an image, as uint8 [height, width, 3] or from Pillow"
    pixels = _upright_pixels(image) if _is_pillow_image(image) else _as_numbers(image, wanted)
    given = f"{pixels.dtype.name}{list(pixels.shape)}"
    if not pixels.size:
        raise InputError(f"the image is empty: it is {given}")
    if pixels.ndim == 2:
        pixels = pixels[..., None]
    if pixels.ndim != 3 or pixels.shape[2] > 4:
        hint = ""
        if pixels.ndim == 4:
            hint = ". Pass one image at a time"
        elif pixels.ndim == 3 and pixels.shape[0] <= 4:
            hint = ". Move the channels: x.transpose(1, 2, 0)"
        raise InputError(f"this model takes {wanted}, not {given}{hint}")
    if pixels.dtype.kind == "f":
        raise InputError(
            f"pixels must be uint8 from 0 to 255, not {given}; the pipeline does the model's own "
            "scaling and normalizing"
        )
    if pixels.dtype != np.uint8 and (pixels.min() < 0 or pixels.max() > 255):
        raise InputError(f"pixels must go from 0 to 255, not from {pixels.min()} to {pixels.max()}")
    is_grey_with_alpha = pixels.shape[2] == 2
    return np.require(pixels[..., :1] if is_grey_with_alpha else pixels, np.uint8, ("C", "E"))


def as_texts(texts: object) -> list[bytes]:
    """Each of several texts as UTF-8."""
    is_numbers = isinstance(texts, np.ndarray) and (texts.dtype.kind not in "UOT" or not texts.ndim)
    if is_numbers or isinstance(texts, bytes | Mapping | Set) or not isinstance(texts, Iterable):
        raise InputError(
            f"this model takes text, as a string or a list of strings, not {type(texts).__name__}"
        )
    return [as_utf8(f"text {i} of the list", text) for i, text in enumerate(texts)]


def as_samples(sound: object) -> Array:
    """Contiguous float32 [frames, channels], from -1 to 1."""
    wanted = "a sound, as samples [frames] or [frames, channels]"
    samples = _as_numbers(sound, wanted)
    given = f"{samples.dtype.name}{list(samples.shape)}"
    if samples.ndim == 1 or not samples.size:
        samples = samples.reshape(-1, 1)
    if samples.ndim != 2 or min(samples.shape) > _MOST_AUDIO_CHANNELS:
        raise InputError(f"this model takes {wanted}, not {given}")
    # librosa and torchaudio put the channels first.
    if samples.shape[1] > _MOST_AUDIO_CHANNELS:
        samples = samples.T
    if samples.dtype.name in _INTEGER_SAMPLES:
        silence, full_scale = _INTEGER_SAMPLES[samples.dtype.name]
        samples = (samples.astype(np.float32) - silence) / np.float32(full_scale)
    elif samples.dtype.kind != "f":
        raise InputError(
            f"samples must be floats from -1 to 1, or uint8, int16 or int32, not {given}"
        )
    with np.errstate(over="ignore"):
        return np.require(samples, np.float32, ("C", "A", "E"))


def as_sample_rate(rate: object) -> int:
    if rate is None:
        raise InputError("a sound needs its sample rate, such as sample_rate=16000")
    hertz = float(rate) if isinstance(rate, Real) and not isinstance(rate, bool) else 0.0
    if not (hertz.is_integer() and 0 < hertz < 2**31):
        raise InputError(f"sample_rate must be a whole number of samples a second, not {rate!r}")
    return int(hertz)


def as_language(language: object) -> bytes | None:
    # The runtime reads it up to its first zero, and must refuse the whole of it.
    return None if language is None else as_utf8("language", language).replace(b"\0", b"\\0")
