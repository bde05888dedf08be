"""CTC transcripts, from a model whose tokens can be read off its sound."""

import functools
import itertools

import numpy as np
import pytest

from edgeflow_converter.errors import ConversionError
from edgeflow_runtime import InputError, Pipeline
from support.speech_models import FRAME, LETTERS, RATE, ctc_model, spoken


@functools.cache
def pipeline(length="length"):
    return Pipeline(ctc_model(length))


def random_letters(frames):
    return np.random.default_rng(frames).choice(LETTERS, frames).tolist()


def decoded(letters):
    merged = "".join(letter for letter, _ in itertools.groupby(letters))
    return merged.replace("_", "").replace("|", " ").strip()


def test_repeats_merge_unless_a_blank_parts_them():
    assert pipeline()(spoken("|aaa_ab||_éé|"), sample_rate=RATE) == "aab é"


def test_the_blank_may_be_the_last_token():
    assert Pipeline(ctc_model(blank=-1))(spoken("aéa_b"), sample_rate=RATE) == "aa_b"


@pytest.mark.parametrize("frames", [3000, 3001, 3500, 3501, 9876])
@pytest.mark.parametrize("rate", [RATE, 3 * RATE])
def test_the_windows_of_a_long_recording_give_each_frame_once(frames, rate):
    letters = random_letters(frames)
    assert pipeline()(spoken(letters, rate), sample_rate=rate) == decoded(letters)


@pytest.mark.parametrize("frames", [1, 11, 12, 13, 100])
def test_a_network_of_fixed_length_hears_all_of_the_recording_and_no_padding(frames):
    # Padding would be heard as "_", which is no blank here.
    letters = [letter.replace("_", "a") for letter in random_letters(frames)]
    model = Pipeline(ctc_model(12 * FRAME, blank=-1))
    expected = decoded([letter.replace("é", "_") for letter in letters])
    assert model(spoken(letters), sample_rate=RATE) == expected


def test_a_longer_recording_takes_memory_only_for_its_tokens():
    def memory(seconds):
        model = Pipeline(pipeline().model)
        model(spoken(("a" * 25 + "b" * 25) * seconds), sample_rate=RATE)
        return model.arena_bytes

    assert memory(900) < 1.5 * memory(90)


@pytest.mark.parametrize("sound", [[], [0] * 5000, [2**-15, -(2**-15)] * 900, [0.3]])
def test_silence_and_less_than_a_frame_have_no_text(sound):
    assert pipeline()(np.float32(sound), sample_rate=RATE) == ""


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sample_rate": 16}, "from 1000 to 768000 Hz, not 16"),
        ({"sample_rate": RATE, "language": "en"}, "cannot be told a language"),
    ],
)
def test_a_call_that_makes_no_sense_is_refused_even_for_silence(options, message):
    with pytest.raises(InputError, match=message):
        pipeline()(spoken("__"), **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"blank": 5}, "there are 5 tokens"), ({"word_delimiter": "#"}, "in none of the tokens")],
)
def test_options_that_do_not_fit_the_tokens_are_refused(options, message):
    with pytest.raises(ConversionError, match=message):
        ctc_model(**options)
