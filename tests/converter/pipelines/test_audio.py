"""The steps from sound to a network's input, against arithmetic, SciPy and transformers."""

import functools

import numpy as np
import pytest
from scipy import signal

from edgeflow_converter.errors import ConversionError
from edgeflow_converter.ir import Graph, Port, parameter
from edgeflow_runtime import InputError, Interpreter, Pipeline
from support.instruction_sets import INSTRUCTION_SETS, interpreter_on
from support.speech_models import chirps, converted

MEL = {"bands": 20, "window_length": 200, "hop_length": 80, "fft_length": 256}


def echo(*shape, sample_rate=16000, **steps):
    """A pipeline whose answer is what its network was given."""
    x = parameter(np.float32, shape)
    network = Graph((x,), (x,), (Port("sound"),), (Port("echo"),))
    return converted(network, preprocess={"sample_rate": sample_rate, **steps})


@functools.cache
def resampler(target):
    return Pipeline(echo(1, "length", sample_rate=target))


def tone(hertz, count, rate):
    return np.sin(2 * np.pi * hertz * np.arange(count) / rate)


@pytest.mark.parametrize(
    ("rate", "target"),
    [
        *((rate, 16000) for rate in (1000, 8000, 11025, 15999, 44100, 44101, 48000, 768000)),
        (16000, 22050),
    ],
)
def test_a_tone_that_both_rates_hold_is_the_same_tone(rate, target):
    hertz, count = 0.44 * min(rate, target), rate // 2 + 3
    result = resampler(target)(tone(hertz, count, rate).astype(np.float32), sample_rate=rate)
    assert len(result) == -(-count * target // rate)
    inside = slice(len(result) // 4, -len(result) // 4)
    np.testing.assert_allclose(result[inside], tone(hertz, len(result), target)[inside], atol=5e-5)


@pytest.mark.parametrize("hertz", [8050, 9000, 21000])
def test_a_tone_that_the_new_rate_cannot_hold_is_removed(hertz):
    result = resampler(16000)(tone(hertz, 9000, 44100).astype(np.float32), sample_rate=44100)
    assert np.abs(result[100:-100]).max() < 10 ** (-90 / 20)


@pytest.mark.parametrize("count", [1, 2, 50, 700_001])
def test_a_recording_of_any_length_is_resampled_as_by_scipy_up_to_its_ends(count):
    noise = np.random.default_rng(0).uniform(-1, 1, count).astype(np.float32)
    taps = signal.firwin(2 * 64 * 3 + 1, 0.95 / 3, window=("kaiser", 10))
    expected = signal.resample_poly(noise, 1, 3, window=taps)
    np.testing.assert_allclose(resampler(16000)(noise, sample_rate=48000), expected, atol=2e-3)


def test_sound_at_the_networks_rate_is_untouched():
    assert resampler(16000)(chirps(0.1), sample_rate=16000).tobytes() == chirps(0.1).tobytes()


def test_the_steps_give_the_same_bytes_everywhere():
    model = echo(1, "frames", 20, normalize=True, log_mel=MEL)
    feeds = {"samples": chirps(0.7, 22050), "sample_rate": np.int32(22050)}
    results = {
        interpreter_on(name, model, threads).run(feeds, "pipeline")["values"].tobytes()
        for name in INSTRUCTION_SETS
        for threads in (1, 3)
    }
    assert len(results) == 1


@pytest.mark.parametrize("shape", [(500,), ("batch", 500), (1, 1, 500), ("batch", 500, 1)])
def test_sound_is_cut_or_padded_after_it_is_normalized(shape):
    pipeline, sound = Pipeline(echo(*shape, normalize=True)), chirps(0.05) + 0.1
    for count in 300, 500, 800:
        kept = sound[: min(count, 500)]
        expected = np.pad((kept - kept.mean()) / kept.std(), (0, 500 - len(kept)))
        result = pipeline(sound[:count], sample_rate=16000)
        np.testing.assert_allclose(result.ravel(), expected, atol=1e-3)
    assert not pipeline(np.zeros(9, np.float32), sample_rate=16000).any()


def test_a_mask_marks_the_sound():
    inputs = parameter(np.float32, (1, 6)), parameter(np.int64, (1, 6))
    network = Graph(inputs, inputs[1:], (Port("sound"), Port("mask")), (Port("echo"),))
    model = converted(network, preprocess={"sample_rate": 16000, "mask_name": "mask"})
    assert Pipeline(model)(chirps(1)[:4], sample_rate=16000).tolist() == [1, 1, 1, 1, 0, 0]
    with pytest.raises(ConversionError, match="input_name and mask_name"):
        converted(network, preprocess={"sample_rate": 16000})


@pytest.mark.parametrize(("bands", "seconds"), [(80, 0.0001), (80, 2), (128, 29.995), (80, 31)])
def test_whispers_features_are_those_of_transformers(bands, seconds):
    from transformers import WhisperFeatureExtractor

    sound = chirps(seconds)
    expected = WhisperFeatureExtractor(bands)(sound, sampling_rate=16000).input_features[0]
    result = Pipeline(echo(1, bands, 3000, log_mel="whisper"))(sound, sample_rate=16000)
    np.testing.assert_allclose(result, expected, atol=1e-3)


@pytest.mark.parametrize(
    ("ours", "of_window", "of_filters", "of_spectrogram"),
    [
        ({}, {}, {}, {}),
        (
            {"window": "hamming", "centering": "zeros", "power": 1, "log": "log10"},
            {"name": "hamming"},
            {},
            {"pad_mode": "constant", "power": 1, "log_mel": "log10"},
        ),
        (
            {"mel_scale": "htk", "equal_area": False, "log": "decibels", "dynamic_range": 30},
            {},
            {"mel_scale": "htk", "norm": None},
            {"log_mel": "dB", "db_range": 30},
        ),
        (
            {"window": "povey", "centering": "none", "remove_dc": True, "preemphasis": 0.9},
            {"name": "povey", "periodic": False, "frame_length": None},
            {},
            {"center": False, "remove_dc_offset": True, "preemphasis": 0.9, "frame_length": 200},
        ),
        (
            {"mel_scale": "kaldi", "equal_area": False, "low_hz": 50, "high_hz": 7000},
            {},
            {"mel_scale": "kaldi", "norm": None, "triangularize_in_mel_space": True}
            | {"min_frequency": 50, "max_frequency": 7000},
            {},
        ),
    ],
)
def test_each_option_of_log_mel_is_as_in_transformers(ours, of_window, of_filters, of_spectrogram):
    from transformers import audio_utils

    sound = chirps(0.503) + 0.1
    slaney = {"min_frequency": 0, "max_frequency": 8000, "norm": "slaney", "mel_scale": "slaney"}
    filters = audio_utils.mel_filter_bank(129, 20, sampling_rate=16000, **slaney | of_filters)
    window = audio_utils.window_function(200, **{"frame_length": 256} | of_window)
    usual = {"frame_length": 256, "fft_length": 256, "power": 2, "log_mel": "log"}
    expected = audio_utils.spectrogram(
        sound, window, hop_length=80, mel_filters=filters, **usual | of_spectrogram
    )
    result = Pipeline(echo(1, "frames", 20, 1, log_mel=MEL | ours))(sound, sample_rate=16000)
    np.testing.assert_allclose(result[..., 0].T, expected, atol=2e-3)


def test_silence_has_the_log_of_the_offset_and_is_then_standardized():
    model = echo(1, 20, 7, log_mel=MEL | {"log_offset": 0.01, "mean": 1, "std": 2})
    result = Pipeline(model)(np.zeros(3, np.float32), sample_rate=8000)
    np.testing.assert_allclose(result, np.full((20, 7), (np.log(0.01) - 1) / 2), rtol=1e-6)


@pytest.mark.parametrize(
    ("samples", "rate", "message"),
    [
        ([0.5], 999, "rate must be from 1000 to 768000 Hz"),
        ([0.5], 2**31 - 1, "rate must be from 1000 to 768000 Hz"),
        ([0.5], -1, "rate must be from 1000 to 768000 Hz"),
        ([], 8000, "the sound is empty"),
        ([0.5, np.nan], 16000, "NaN, infinity"),
        ([-np.inf], 8000, "NaN, infinity"),
    ],
)
def test_the_graph_itself_refuses_bad_sound(samples, rate, message):
    feeds = {"samples": np.float32(samples), "sample_rate": np.int32(rate)}
    with pytest.raises(InputError, match=message):
        Interpreter(resampler(16000).model).run(feeds, "pipeline")


@pytest.mark.parametrize(
    ("shape", "steps", "message"),
    [
        ((1, 9), {"sample_rate": 16}, "sample_rate must be from 1000"),
        ((1, 20, 9), {}, "no waveform; for a spectrogram, give the option log_mel"),
        ((1, 9), {"log_mel": MEL}, "no spectrogram"),
        ((1, 21, 9), {"log_mel": MEL}, "does not have 20 bands"),
        ((1, 20, 20), {"log_mel": MEL}, "the option layout"),
        ((1, 20, 9), {"log_mel": "whisper"}, "80 or 128 bands"),
        ((1, 20, 9), {"log_mel": MEL | {"high_hz": 9000}}, "at most 8000"),
        ((1, 20, 9), {"log_mel": MEL | {"fft_length": 100}}, "from window_length to 4096"),
        ((1, 20, 9), {"log_mel": MEL | {"log_floor": 0}}, "not both 0"),
        ((1, 9), {"input_name": "x"}, 'no input "x"; it has "sound"'),
    ],
)
def test_options_that_do_not_fit_are_refused(shape, steps, message):
    with pytest.raises(ConversionError, match=message):
        echo(*shape, **steps)
