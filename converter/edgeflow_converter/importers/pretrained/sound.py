"""A feature extractor of transformers, as edgeflow's steps.

An extractor's class decides which of its settings count, and how. So only known classes are read.
"""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

import numpy as np

from edgeflow_converter.errors import ConversionError
from edgeflow_converter.importers.pretrained import loading
from edgeflow_converter.importers.pretrained.repository import PROCESSOR_FILES, Repository
from edgeflow_converter.ir import Array
from edgeflow_converter.ir.task import RawSample
from edgeflow_converter.pipelines.speech import AudioSteps, LogMel
from edgeflow_converter.pipelines.speech.resampling import CUTOFF, HALF_WIDTH, SHARPNESS

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase
    from transformers import SequenceFeatureExtractor as Extractor


def load_extractor(repository: Repository) -> Extractor:
    from transformers import AutoFeatureExtractor

    if not repository.has(*PROCESSOR_FILES):
        raise ConversionError(f"it has no feature extractor: {PROCESSOR_FILES[0]} is missing")
    with loading.loading("feature extractor"):
        folder = os.fspath(repository.folder)
        return AutoFeatureExtractor.from_pretrained(folder, **loading.LOCAL_ONLY)


def load_tokenizer(repository: Repository) -> PreTrainedTokenizerBase:
    tokenizer = loading.load_tokenizer(repository)
    if tokenizer is None:
        raise ConversionError("it has no tokenizer, so its tokens cannot be spelled")
    return tokenizer


def _wav2vec2(extractor: Extractor) -> AudioSteps:
    return AudioSteps(extractor.sampling_rate, normalize=bool(extractor.do_normalize))


def _whisper(extractor: Extractor) -> AudioSteps:
    """It pads the sound to a whole window."""
    for key, supported in ("dither", 0), ("padding_value", 0), ("padding_side", "right"):
        if getattr(extractor, key, supported) != supported:
            raise ConversionError(f"its feature extractor's {key} is supported only as {supported}")
    return AudioSteps(
        extractor.sampling_rate,
        log_mel=LogMel.of_whisper(extractor.feature_size, extractor.n_fft, extractor.hop_length),
        layout="bands_first",
        shortest=extractor.n_samples,
    )


def _spectrogram_transformer(extractor: Extractor) -> AudioSteps:
    """Kaldi's filter bank. It normalizes to a standard deviation of one half."""
    log_mel = LogMel(
        bands=extractor.num_mel_bins,
        window_length=400,
        hop_length=160,
        fft_length=512,
        window="symmetric_hann",
        centering="none",
        remove_dc=True,
        preemphasis=0.97,
        mel_scale="kaldi",
        equal_area=False,
        low_hz=20.0,
        log_floor=float(np.finfo(np.float32).eps),
        fill="zeros",
        mean=extractor.mean if extractor.do_normalize else 0.0,
        std=2 * extractor.std if extractor.do_normalize else 1.0,
    )
    return AudioSteps(extractor.sampling_rate, log_mel=log_mel, layout="frames_first")


_EXTRACTORS: Mapping[str, Callable[[Extractor], AudioSteps]] = {
    "ASTFeatureExtractor": _spectrogram_transformer,
    "Wav2Vec2FeatureExtractor": _wav2vec2,
    "WhisperFeatureExtractor": _whisper,
}


def audio_steps(extractor: Extractor) -> AudioSteps:
    """What the extractor does to one recording."""
    name = type(extractor).__name__
    if name not in _EXTRACTORS:
        raise ConversionError(f"its {name} is not supported; {', '.join(_EXTRACTORS)} are")
    return _EXTRACTORS[name](extractor)


def at_rate_of(extractor: Extractor, sample: RawSample) -> Array:
    """The reference's input. An extractor does not resample, so SciPy does that for it.

    Its filter passes the same band as edgeflow's, since a model's words can depend on that.
    """
    assert isinstance(sample, tuple)
    (samples, rate), target = sample, extractor.sampling_rate
    if rate == target:
        return samples
    from scipy.signal import firwin, resample_poly

    up, down = target // math.gcd(target, rate), rate // math.gcd(target, rate)
    spacing = max(up, down)
    taps = firwin(2 * HALF_WIDTH * spacing + 1, CUTOFF / spacing, window=("kaiser", SHARPNESS))
    return np.asarray(resample_poly(samples, up, down, window=taps), np.float32)
