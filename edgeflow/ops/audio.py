"""`tf.audio`: WAV files."""

from __future__ import annotations

import io
import wave
from typing import NamedTuple

import numpy as np

from edgeflow.core.strings import StringTensor, TextLike, as_strings
from edgeflow.core.tensor import Tensor, operand
from edgeflow.core.types import TensorLike
from edgeflow.ops.files import origin_of

__all__ = ["decode_wav", "encode_wav"]

_FULL_SCALE = 2**15


class DecodeWav(NamedTuple):
    audio: Tensor
    sample_rate: Tensor


def decode_wav(
    contents: TextLike,
    desired_channels: int = -1,
    desired_samples: int = -1,
    name: str | None = None,
) -> DecodeWav:
    """float32 of [samples, channels]. Missing samples are 0, and missing channels the last one."""
    from edgeflow_converter.samples.audio import decode_channels

    data = as_strings(contents).one("a sound's contents")
    try:
        sound, rate = decode_channels(data)
    except ValueError as error:
        raise ValueError(f"cannot decode {origin_of(data, 'the sound')}: {error}") from None
    if desired_channels >= 0:
        sound = sound[:, np.arange(desired_channels).clip(max=sound.shape[1] - 1)]
    if desired_samples >= 0:
        sound = np.pad(sound[:desired_samples], [(0, max(desired_samples - len(sound), 0)), (0, 0)])
    return DecodeWav(operand(sound.astype(np.float32)), operand(rate))


def encode_wav(audio: TensorLike, sample_rate: TensorLike, name: str | None = None) -> StringTensor:
    """As 16-bit PCM."""
    sound = operand(audio).array
    if sound.ndim != 2 or sound.dtype.kind != "f":
        raise ValueError(f"a sound is floats of [samples, channels], not {list(sound.shape)}")
    samples = np.rint(sound * _FULL_SCALE).clip(-_FULL_SCALE, _FULL_SCALE - 1).astype(np.int16)
    file = io.BytesIO()
    with wave.open(file, "wb") as writer:
        writer.setnchannels(sound.shape[1])
        writer.setsampwidth(samples.itemsize)
        writer.setframerate(int(operand(sample_rate)))
        writer.writeframes(samples.tobytes())
    return StringTensor.of_one(file.getvalue())
