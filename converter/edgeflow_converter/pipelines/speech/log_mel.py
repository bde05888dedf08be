"""The log-mel spectrogram, in the forms of Whisper, librosa, torchaudio and Kaldi."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays
from edgeflow_converter.compose.convolution import convolve
from edgeflow_converter.compose.value_sizes import ValueSize, pad_or_crop
from edgeflow_converter.errors import ConversionError
from edgeflow_converter.ir import Array, Value, constant
from edgeflow_converter.ir.types import FLOAT32

# The transform is a stored matrix, whose size grows with the square of this.
_LONGEST_FFT = 4096
_LOG_FACTORS = {"ln": 1.0, "log10": 1 / math.log(10), "decibels": 10 / math.log(10)}
# Slaney's scale is linear up to a knee, and then gains 27 mels for each factor of 6.4.
_KNEE_HZ, _KNEE_MELS, _LOG_STEP = 1000.0, 15.0, math.log(6.4) / 27


@dataclass(frozen=True)
class LogMel:
    """Lengths are in samples. docs/pipelines-speech.md explains each option."""

    bands: int
    window_length: int
    hop_length: int
    fft_length: int | None = None
    window: Literal["hann", "symmetric_hann", "hamming", "symmetric_hamming", "povey"] = "hann"
    centering: Literal["reflect", "zeros", "none"] = "reflect"
    drop_last_frame: bool = False
    remove_dc: bool = False
    preemphasis: float = 0.0
    power: Literal[1, 2] = 2
    mel_scale: Literal["slaney", "htk", "kaldi"] = "slaney"
    equal_area: bool = True
    low_hz: float = 0.0
    high_hz: float | None = None
    log: Literal["ln", "log10", "decibels"] = "ln"
    log_offset: float = 0.0
    log_floor: float = 1e-10
    dynamic_range: float | None = None
    fill: Literal["silence", "zeros"] = "silence"
    mean: float = 0.0
    std: float = 1.0

    def __post_init__(self) -> None:
        requirements = {
            "bands, window_length and hop_length must be 1 or more": (
                min(self.bands, self.window_length, self.hop_length) >= 1
            ),
            f"fft_length must be from window_length to {_LONGEST_FFT}": (
                self.window_length <= self._fft_length <= _LONGEST_FFT
            ),
            "bands must not be more than fft_length": self.bands <= self._fft_length,
            "log_offset and log_floor must not be negative, and not both 0": (
                min(self.log_offset, self.log_floor) >= 0 < self.log_offset + self.log_floor
            ),
            "dynamic_range must be above 0": self.dynamic_range is None or self.dynamic_range > 0,
            "std must be above 0": self.std > 0,
        }
        for requirement, holds in requirements.items():
            if not holds:
                raise ConversionError(f"in log_mel, {requirement}")

    @classmethod
    def of_whisper(cls, bands: int, fft_length: int = 400, hop_length: int = 160) -> LogMel:
        return cls(
            bands,
            fft_length,
            hop_length,
            drop_last_frame=True,
            high_hz=8000.0,
            log="log10",
            dynamic_range=8.0,
            mean=-4.0,
            std=4.0,
        )

    @property
    def _fft_length(self) -> int:
        return self.window_length if self.fft_length is None else self.fft_length

    @property
    def _margin(self) -> int:
        """What centring adds on each side of the sound."""
        return 0 if self.centering == "none" else self._fft_length // 2

    @property
    def _frame_length(self) -> int:
        """A centred window lies in the middle of its transform, and any other at the start."""
        return self.window_length if self.centering == "none" else self._fft_length

    def samples_for(self, frames: int) -> int:
        """The fewest samples that give so many frames."""
        hops = frames - 1 + self.drop_last_frame
        return max(hops * self.hop_length + self._frame_length - 2 * self._margin, 1)

    def frames_in(self, count: ValueSize) -> Value:
        """For at least `samples_for(1)` samples."""
        beyond_first = constant(count + np.int64(2 * self._margin - self._frame_length))
        return beyond_first / self.hop_length + (1 - self.drop_last_frame)

    def of(self, samples: Value, length: ValueSize, frames: ValueSize, rate: int) -> Value:
        """[frames, bands] for the samples, followed by silence up to `length` of them."""
        count = arrays.size(samples, 0)
        # Frames that hold only that silence have no energy, so they are not computed.
        silence = p.minimum(length - count, self._fft_length)
        energies = self._energies(arrays.pad(samples, [0], [silence]), rate)
        energies = _with_rows(energies, frames)
        logs = p.log(p.maximum(energies + self.log_offset, self.log_floor))
        logs = logs * _LOG_FACTORS[self.log]
        if self.dynamic_range is not None:
            logs = p.maximum(logs, arrays.reduce(p.reduce_max, logs) - self.dynamic_range)
        if self.fill == "zeros":
            sounding = self.frames_in(p.maximum(count, self.samples_for(1)))
            logs = p.select(arrays.expand_dims(p.iota(frames) < sounding, 1), logs, 0.0)
        return (logs - self.mean) / self.std

    def _energies(self, samples: Value, rate: int) -> Value:
        mode = p.PadMode.REFLECT if self.centering == "reflect" else p.PadMode.CONSTANT
        signal = arrays.pad(samples, [self._margin], [self._margin], mode=mode)
        signal = arrays.expand_dims(signal, 0, 2)
        real, imaginary = (
            convolve(signal, constant(part[:, None].astype(FLOAT32)), strides=[self.hop_length])
            for part in self._transform()
        )
        squares = arrays.squeeze(real * real + imaginary * imaginary, 0)
        return (squares if self.power == 2 else p.sqrt(squares)) @ self._filters(rate)

    def _window(self) -> Array:
        period = self.window_length - (self.window not in ("hann", "hamming"))
        cosine = np.cos(2 * np.pi * np.arange(self.window_length) / max(period, 1))
        if self.window.endswith("hamming"):
            return np.asarray(0.54 - 0.46 * cosine)
        return np.asarray((0.5 - 0.5 * cosine) ** (0.85 if self.window == "povey" else 1))

    def _transform(self) -> tuple[Array, Array]:
        """From a frame to its spectrum, as the real and imaginary parts of [samples, bins].

        The steps before the transform are linear too, so they are part of the matrix.
        """
        length, spare = self._fft_length, self._frame_length - self.window_length
        window = np.pad(self._window(), (spare // 2, spare - spare // 2))
        turns = np.outer(np.arange(len(window)), np.arange(length // 2 + 1)) % length / length
        windowed = np.exp(-2j * np.pi * turns) * window[:, None]
        # Each sample is subtracted from the next one, and the first also from itself.
        matrix = windowed.copy()
        matrix[:-1] -= self.preemphasis * windowed[1:]
        matrix[0] -= self.preemphasis * windowed[0]
        if self.remove_dc:
            matrix -= matrix.mean(0)
        return matrix.real, matrix.imag

    def _filters(self, rate: int) -> Array:
        """A triangle for each band, as [bins, bands]."""
        high_hz = rate / 2 if self.high_hz is None else self.high_hz
        if not 0 <= self.low_hz < high_hz <= rate / 2:
            raise ConversionError(
                f"in log_mel, low_hz and high_hz must rise from 0 to at most {rate / 2:g}, "
                f"half the sample rate, and they are {self.low_hz:g} and {high_hz:g}"
            )
        bins_hz = np.fft.rfftfreq(self._fft_length, 1 / rate)
        low, high = self._to_mels(np.array([self.low_hz, high_hz]))
        corners_mels = np.linspace(low, high, self.bands + 2)
        corners_hz = self._to_hz(corners_mels)
        # Kaldi's triangles are straight on the mel scale, and the others' in hertz.
        is_kaldi = self.mel_scale == "kaldi"
        bins, corners = (
            (self._to_mels(bins_hz), corners_mels) if is_kaldi else (bins_hz, corners_hz)
        )
        triangles = [np.interp(bins, corners[i : i + 3], [0, 1, 0]) for i in range(self.bands)]
        heights = 2 / (corners_hz[2:] - corners_hz[:-2]) if self.equal_area else 1
        return np.asarray(np.stack(triangles, 1) * heights, FLOAT32)

    def _to_mels(self, hz: Array) -> Array:
        if self.mel_scale != "slaney":
            return np.asarray(1127 * np.log1p(hz / 700))
        above = np.log(np.maximum(hz / _KNEE_HZ, 1)) / _LOG_STEP
        return np.asarray(np.minimum(hz / _KNEE_HZ, 1) * _KNEE_MELS + above)

    def _to_hz(self, mels: Array) -> Array:
        if self.mel_scale != "slaney":
            return np.asarray(700 * np.expm1(mels / 1127))
        above = np.exp(np.maximum(mels - _KNEE_MELS, 0) * _LOG_STEP)
        return np.asarray(np.minimum(mels / _KNEE_MELS, 1) * _KNEE_HZ * above)


def _with_rows(matrix: Value, rows: ValueSize) -> Value:
    """Cut, or padded with zeros."""
    fitted = pad_or_crop(matrix, [0, 0], [rows - arrays.size(matrix, 0), 0])
    return arrays.reshape(fitted, [rows, arrays.size(matrix, 1)])
