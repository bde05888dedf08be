"""Reading a WAV file as the waveform that a model takes."""

from __future__ import annotations

import struct
from pathlib import Path

import numpy as np

from edgeflow_converter.ir import Array
from edgeflow_converter.samples.batch import Batch, SampleError, Spec, describe

# Nearly every speech model's rate. A file at another one needs the user's word.
_USUAL_RATE = 16000
_PCM, _FLOAT, _EXTENSIBLE = 1, 3, 0xFFFE
_RATES = range(1000, 768001)
# Recorders that stream leave one of these as the data's length.
_UNKNOWN_LENGTHS = (0, 0x7FFFFFFF, 0xFFFFFFFF)


def read_audio(path: Path, spec: Spec, sample_rate: int | None) -> Batch:
    """Mono, in [-1, 1]. For an input of a fixed length: windows of it, the last padded with 0."""
    shape = spec.shape[1:] if len(spec.shape) > 1 else spec.shape
    lengths = [size for size in shape if size != 1]
    if len(lengths) != 1:
        raise SampleError(
            f'this is a waveform, but the input "{spec.name}" is {describe(spec)}; '
            "compute its features, and save them as .npy"
        )
    signal, rate = decode_wav(path.read_bytes())
    if sample_rate is None and rate != _USUAL_RATE:
        raise SampleError(
            f"the sound is at {rate} Hz; say with --sample-rate what rate the model was trained on"
        )
    wanted = sample_rate or _USUAL_RATE
    signal = _resampled(signal, rate, wanted)
    length = lengths[0] if isinstance(lengths[0], int) else len(signal)
    # A last window under a tenth full is only the clip running a little over.
    count = max(1, (len(signal) + length * 9 // 10) // length)
    windows = np.pad(signal, (0, max(0, count * length - len(signal))))[: count * length]
    if spec.dtype == np.int16 and not spec.scale:
        windows = np.rint(windows * 32768).clip(-32768, 32767)
    names = [f"{path}@{i * length / wanted:g}s" for i in range(count)] if count > 1 else [str(path)]
    rows = windows.reshape(count, *(1 if size == 1 else length for size in shape))
    return Batch({spec.name: rows}, count, names=tuple(names))


def decode_wav(data: bytes) -> tuple[Array, int]:
    """Mono samples, and their rate."""
    sound, rate = decode_channels(data)
    return sound.mean(axis=1).astype(np.float32), rate


def decode_channels(data: bytes) -> tuple[Array, int]:
    """[samples, channels]. The standard library reads neither floats nor the extensible header."""
    if data[:4] != b"RIFF" or data[8:12] != b"WAVE":
        raise SampleError("it is not a WAV file")
    chunks, place = {}, 12
    while place + 8 <= len(data) and b"data" not in chunks:
        name, size = struct.unpack_from("<4sI", data, place)
        if name == b"data" and size in _UNKNOWN_LENGTHS:
            size = len(data) - place - 8
        if place + 8 + size > len(data):
            raise SampleError("the WAV file is cut short")
        chunks[name] = data[place + 8 : place + 8 + size]
        place += 8 + size + size % 2
    header, body = chunks.get(b"fmt ", b""), chunks.get(b"data")
    if len(header) < 16 or body is None:
        raise SampleError("the WAV file is damaged: it has no format or no data")
    encoding, channels, rate, _, frame, _ = struct.unpack_from("<HHIIHH", header)
    if encoding == _EXTENSIBLE:
        encoding = int.from_bytes(header[24:26], "little")
    width = frame // max(channels, 1)
    if width not in {_PCM: (1, 2, 3, 4), _FLOAT: (4, 8)}.get(encoding, ()):
        raise SampleError(f"the WAV file is compressed (format {encoding}); save it as PCM")
    if frame != channels * width or rate not in _RATES:
        raise SampleError(f"the WAV file is damaged: it claims {channels} channels at {rate} Hz")
    if len(body) < frame:
        raise SampleError("the WAV file is empty")
    raw = np.frombuffer(body, np.uint8, len(body) // frame * frame)
    if encoding == _FLOAT:
        values = raw.view(f"<f{width}")
    elif width == 1:
        values = (raw.astype(np.float32) - 128) / 128
    else:
        words = np.zeros((len(raw) // width, 4), np.uint8)
        words[:, 4 - width :] = raw.reshape(-1, width)
        values = words.view("<i4") / 2**31
    return values.reshape(-1, channels), rate


def _resampled(signal: Array, rate: int, wanted: int) -> Array:
    """Through the spectrum, so that what the new rate cannot hold is dropped and not aliased."""
    if rate == wanted:
        return signal
    length = max(1, round(len(signal) * wanted / rate))
    return (np.fft.irfft(np.fft.rfft(signal), length) * (length / len(signal))).astype(np.float32)
