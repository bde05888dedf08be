"""`tf.signal`: from a waveform to its spectrogram, and on to mel bands. All of it can be traced."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from edgeflow.core.shapes import TensorShape, as_dtype
from edgeflow.core.tensor import Index, Tensor, operand
from edgeflow.core.types import DTypeLike, TensorLike
from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays, fourier
from edgeflow_converter.ir import Array

__all__ = [
    "frame", "hamming_window", "hann_window", "linear_to_mel_weight_matrix",
    "mfccs_from_log_mel_spectrograms", "rfft", "stft",
]  # fmt: skip

# HTK's mel scale is 1127 * ln(1 + hertz / 700).
_MEL_FACTOR, _MEL_BREAK_HERTZ = 1127.0, 700.0


@dataclass(frozen=True)
class Spectrum:
    """Complex numbers, for which there is no type of tensor. `ef.abs` gives their magnitudes."""

    real: Tensor
    imag: Tensor

    @property
    def shape(self) -> TensorShape:
        return self.real.shape

    def magnitude(self) -> Tensor:
        return p.sqrt(self.real * self.real + self.imag * self.imag)

    __abs__ = magnitude

    def __getitem__(self, index: Index) -> Spectrum:
        return Spectrum(self.real[index], self.imag[index])

    def __len__(self) -> int:
        return len(self.real)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.asarray(self.numpy(), dtype)

    def numpy(self) -> Array:
        return np.asarray(self.real.array + 1j * self.imag.array)


def _raised_cosine(length: int, periodic: bool, dtype: DTypeLike, height: float) -> Tensor:
    if length == 1:
        return operand(np.ones(1, as_dtype(dtype)))
    # As in TensorFlow, a window of an odd length is symmetric even if it is to be periodic.
    period = length - 1 + (periodic and length % 2 == 0)
    cosine = np.cos(2 * np.pi * np.arange(length) / period)
    return operand((height - (1 - height) * cosine).astype(as_dtype(dtype)))


def hann_window(
    window_length: int,
    periodic: bool = True,
    dtype: DTypeLike = np.float32,
    name: str | None = None,
) -> Tensor:
    return _raised_cosine(int(window_length), periodic, dtype, 0.5)


def hamming_window(
    window_length: int,
    periodic: bool = True,
    dtype: DTypeLike = np.float32,
    name: str | None = None,
) -> Tensor:
    return _raised_cosine(int(window_length), periodic, dtype, 0.54)


def frame(
    signal: TensorLike,
    frame_length: int,
    frame_step: int,
    pad_end: bool = False,
    pad_value: float = 0,
    axis: int = -1,
    name: str | None = None,
) -> Tensor:
    """Overlapping windows: `axis` becomes the two axes [frames, frame_length]."""
    x, length, step = operand(signal), int(frame_length), int(frame_step)
    if length < 1 or step < 1:
        raise ValueError(f"frames need a length and a step above 0, not {length} and {step}")
    axis = arrays.axis_of(axis, x.ndim)
    samples = arrays.size(x, axis)
    if pad_end:
        after = [length - 1 if each == axis else 0 for each in range(x.ndim)]
        x = arrays.pad(x, [0] * x.ndim, after, value=pad_value)
        count = (samples + step - 1) // step
    else:
        count = (samples - length + step) // step
        count = max(count, 0) if isinstance(count, int) else p.maximum(count, 0)
    starts = operand(p.iota(count)) * step
    return operand(arrays.take(x, arrays.expand_dims(starts, 1) + np.arange(length), axis))


def rfft(
    input_tensor: TensorLike, fft_length: Sequence[int] | None = None, name: str | None = None
) -> Spectrum:
    x = operand(input_tensor)
    length = arrays.size(x, -1) if fft_length is None else int(fft_length[0])
    real, imaginary = fourier.forward((x, None), length, onesided=True)
    assert imaginary is not None
    return Spectrum(operand(real), operand(imaginary))


def stft(
    signals: TensorLike,
    frame_length: int,
    frame_step: int,
    fft_length: int | None = None,
    window_fn: Callable[..., Tensor] | None = hann_window,
    pad_end: bool = False,
    name: str | None = None,
) -> Spectrum:
    """[..., frames, fft_length // 2 + 1]. `fft_length` is by default the next power of two."""
    frames = frame(signals, frame_length, frame_step, pad_end)
    if window_fn is not None:
        frames = frames * window_fn(frame_length, dtype=frames.dtype)
    return rfft(frames, [fft_length or 1 << (int(frame_length) - 1).bit_length()])


def _mel(hertz: Array | float) -> Array:
    return np.asarray(_MEL_FACTOR * np.log1p(np.divide(hertz, _MEL_BREAK_HERTZ)))


def linear_to_mel_weight_matrix(
    num_mel_bins: int = 20,
    num_spectrogram_bins: int = 129,
    sample_rate: float = 8000,
    lower_edge_hertz: float = 125.0,
    upper_edge_hertz: float = 3800.0,
    dtype: DTypeLike = np.float32,
    name: str | None = None,
) -> Tensor:
    """[spectrogram bins, mel bins]: triangles that are evenly spaced on the mel scale."""
    nyquist, lower, upper = float(sample_rate) / 2, float(lower_edge_hertz), float(upper_edge_hertz)
    if not 0 <= lower < upper <= nyquist or num_mel_bins < 1:
        raise ValueError(
            f"the bands must lie between 0 and {nyquist:g} Hz, not from {lower:g} to {upper:g}"
        )
    bins = _mel(np.linspace(0, nyquist, int(num_spectrogram_bins)))[:, None]
    edges = np.linspace(_mel(lower), _mel(upper), int(num_mel_bins) + 2)
    rising = (bins - edges[:-2]) / (edges[1:-1] - edges[:-2])
    falling = (edges[2:] - bins) / (edges[2:] - edges[1:-1])
    return operand(np.minimum(rising, falling).clip(min=0).astype(as_dtype(dtype)))


def mfccs_from_log_mel_spectrograms(
    log_mel_spectrograms: TensorLike, name: str | None = None
) -> Tensor:
    """The type-II cosine transform of the last axis, scaled as HTK scales it."""
    x = operand(log_mel_spectrograms)
    bands = x.shape[-1]
    if not isinstance(bands, int):
        raise ValueError("the number of mel bands must be known")
    angles = np.pi / bands * np.outer(np.arange(bands) + 0.5, np.arange(bands))
    return x @ (np.cos(angles) * math.sqrt(2 / bands)).astype(x.dtype)
