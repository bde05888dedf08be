"""The steps from sound at any rate and of any length to a network's input."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays
from edgeflow_converter.compose.value_sizes import ValueSize
from edgeflow_converter.errors import ConversionError
from edgeflow_converter.ir import Value, constant
from edgeflow_converter.ir.task import Medium, NetworkInput, Prepared
from edgeflow_converter.pipelines.speech.log_mel import LogMel
from edgeflow_converter.pipelines.speech.resampling import resampled

LOWEST_RATE, HIGHEST_RATE = 1_000, 768_000
# The context of the steps after the network. The first is the share of the network's input that
# is sound and not padding. The second, only for a network of fixed length, is that in seconds.
SOUNDING_SHARE = "sounding_share"
FIXED_SECONDS = "fixed_seconds"

# As in wav2vec2. It keeps silence from being divided by zero.
_VARIANCE_OFFSET = 1e-7
# Far beyond any scale of samples, and low enough that no sum of squares overflows.
_LOUDEST = 1e12
_WHISPER_BANDS = (80, 128)


@dataclass(frozen=True)
class AudioSteps:
    """Resamples, normalizes, cuts or pads to the network's length, and takes the log-mel.

    `shortest` is the number of samples to which sound is padded for a network of free length.
    `mask_name` names an input that gets 1 for each sample or frame of sound, and 0 for padding.
    """

    sample_rate: int
    normalize: bool = False
    log_mel: LogMel | Literal["whisper"] | None = None
    layout: Literal["bands_first", "frames_first"] | None = None
    shortest: int = 1
    input_name: str | None = None
    mask_name: str | None = None
    medium: ClassVar[Medium] = Medium.AUDIO
    text: ClassVar[None] = None

    def __post_init__(self) -> None:
        if not LOWEST_RATE <= self.sample_rate <= HIGHEST_RATE:
            raise ConversionError(
                f"sample_rate must be from {LOWEST_RATE} to {HIGHEST_RATE} Hz, "
                f"not {self.sample_rate}"
            )
        if not 1 <= self.shortest < 2**31:
            raise ConversionError(f"shortest must be 1 or more samples, not {self.shortest}")
        if self.layout and not self.log_mel:
            raise ConversionError("layout has no effect without log_mel")

    def apply(self, sample: Mapping[str, Value], ports: Sequence[NetworkInput]) -> Prepared:
        port = self._port(ports)
        log_mel = self._log_mel(port)
        time_axis, band_axis = self._axes(port, log_mel)
        steps = port.shape[time_axis]

        sound = resampled(*_checked(sample["samples"], sample["sample_rate"]), self.sample_rate)
        context = {}
        length: ValueSize
        if isinstance(steps, int):
            length = log_mel.samples_for(steps) if log_mel else steps
            sound = arrays.slice_axis(sound, 0, 0, length)
            context[FIXED_SECONDS] = constant(np.float64(length / self.sample_rate))
        else:
            shortest = max(self.shortest, log_mel.samples_for(1) if log_mel else 1)
            length = p.maximum(arrays.size(sound, 0), shortest)
        count = constant(arrays.size(sound, 0))
        share = arrays.cast(count, np.float64) / arrays.cast(constant(length), np.float64)
        context[SOUNDING_SHARE] = share
        if self.normalize:
            sound = _standardized(sound)

        shape: list[ValueSize] = [1] * len(port.shape)
        if log_mel and band_axis is not None:
            frames = steps if isinstance(steps, int) else log_mel.frames_in(length)
            x = log_mel.of(sound, length, frames, self.sample_rate)
            x = arrays.transpose(x, [1, 0]) if band_axis < time_axis else x
            shape[time_axis], shape[band_axis] = frames, log_mel.bands
            is_sound = p.iota(frames) * log_mel.hop_length < count
        else:
            x = arrays.pad(sound, [0], [length - count])
            shape[time_axis] = length
            is_sound = p.iota(length) < count
        feeds = {port.name: arrays.reshape(x, shape)}
        if self.mask_name is not None:
            rank = len(_named(ports, self.mask_name).shape)
            feeds[self.mask_name] = arrays.expand_dims(is_sound, *range(rank - 1))
        return Prepared(feeds, context)

    def _port(self, ports: Sequence[NetworkInput]) -> NetworkInput:
        if self.input_name is not None:
            return _named(ports, self.input_name)
        candidates = [port for port in ports if port.name != self.mask_name]
        if len(candidates) != 1:
            raise ConversionError(
                f"the network has the inputs {_listed(ports)}: say which is which with the "
                "preprocess options input_name and mask_name"
            )
        return candidates[0]

    def _log_mel(self, port: NetworkInput) -> LogMel | None:
        if not isinstance(self.log_mel, str):
            return self.log_mel
        for bands in _WHISPER_BANDS:
            if bands in port.shape:
                return LogMel.of_whisper(bands)
        raise ConversionError(
            f'Whisper\'s log-mel has 80 or 128 bands, but the input "{port.name}" '
            f"is {list(port.shape)}"
        )

    def _axes(self, port: NetworkInput, log_mel: LogMel | None) -> tuple[int, int | None]:
        """The input's axis of time, and that of the bands. A batch may come before them."""
        axes = [axis for axis, size in enumerate(port.shape) if size != 1]
        wanted = 2 if log_mel else 1
        if len(axes) > wanted and axes[0] == 0 and not isinstance(port.shape[0], int):
            axes = axes[1:]
        misfit = f'the input "{port.name}" is {list(port.shape)}'
        if log_mel is None:
            if len(axes) != 1:
                raise ConversionError(
                    f"{misfit}, which is no waveform; for a spectrogram, give the option log_mel"
                )
            return axes[0], None
        if len(axes) != 2:
            raise ConversionError(f"{misfit}, which is no spectrogram")
        choices = {"frames_first": (axes[0], axes[1]), "bands_first": (axes[1], axes[0])}
        fitting = [
            (time_axis, band_axis)
            for layout, (time_axis, band_axis) in choices.items()
            if self.layout in (None, layout) and port.shape[band_axis] == log_mel.bands
        ]
        if not fitting:
            place = f" with the layout {self.layout}" if self.layout else ""
            raise ConversionError(f"{misfit}, which does not have {log_mel.bands} bands{place}")
        if len(fitting) > 1:
            raise ConversionError(f"{misfit}: say where the bands are with the option layout")
        return fitting[0]


def _listed(ports: Sequence[NetworkInput]) -> str:
    return ", ".join(f'"{port.name}"' for port in ports)


def _named(ports: Sequence[NetworkInput], name: str) -> NetworkInput:
    for port in ports:
        if port.name == name:
            return port
    raise ConversionError(f'the network has no input "{name}"; it has {_listed(ports)}')


def _checked(samples: Value, rate: Value) -> tuple[Value, Value]:
    rate = p.check(
        rate,
        (rate >= LOWEST_RATE) & (rate <= HIGHEST_RATE),
        message=f"the sample rate must be from {LOWEST_RATE} to {HIGHEST_RATE} Hz",
    )
    samples = p.check(samples, constant(arrays.size(samples, 0)) > 0, message="the sound is empty")
    # A NaN makes the maximum NaN, which fails the comparison too.
    is_finite = arrays.reduce(p.reduce_max, abs(samples)) <= _LOUDEST
    message = "the sound holds NaN, infinity or a number far too large for a sample"
    return p.check(samples, is_finite, message=message), rate


def _standardized(sound: Value) -> Value:
    centered = sound - arrays.reduce(p.reduce_mean, sound)
    variance = arrays.reduce(p.reduce_mean, centered * centered)
    return centered / p.sqrt(variance + _VARIANCE_OFFSET)
