"""Tiny stand-ins for the mobile demo's published models, and the pictures and sounds they know.

Each gives markup somewhere, which a page must show as text.
"""

import io
import wave
from itertools import pairwise

import numpy as np
from PIL import Image

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays
from edgeflow_converter.ir import Graph, Port, parameter
from edgeflow_converter.ir.task import Answer, Medium
from support.pipeline_models import floats, pipeline_model
from support.speech_models import converted
from support.toy_language import tables_of, toy_model
from support.trained_tokenizers import byte_level

COLOURS = ("red", "<img src=x> green", "blue")
PITCHES = {"low ": 300, "<b>high ": 700}  # in Hz
REPLY = "<b>Hé"
_RATE, _FRAME = 2000, 200


def photo_model():
    """A colour's score is its share of the picture's light."""

    def shares(pixels):
        sums = arrays.reduce(p.reduce_sum, floats(pixels), (0, 1))
        return {"scores": sums / arrays.reduce(p.reduce_sum, sums, 0)}

    return pipeline_model(Medium.IMAGE, Answer.CLASSES, shares, COLOURS)


def speech_model():
    """Writes the word of each of PITCHES that it hears."""
    x = parameter(np.float32, (1, "length"))
    whole = arrays.slice_axis(x, 1, 0, arrays.size(x, 1) / _FRAME * _FRAME)
    frames = arrays.reshape(whole, [1, -1, _FRAME])
    phases = 2 * np.pi * np.outer(np.arange(_FRAME) / _RATE, [0, *PITCHES.values()])
    cosines, sines = (frames @ np.float32(f(phases) / _FRAME) for f in (np.cos, np.sin))
    # The first token is the blank, which wins where there is no tone.
    scores = cosines * cosines + sines * sines + np.float32([1e-3, 0, 0])
    return converted(
        Graph((x,), (scores,), (Port("sound"),), (Port("scores"),)),
        task="automatic-speech-recognition",
        labels=["_", *PITCHES],
        preprocess={"sample_rate": _RATE},
    )


def chat_model():
    """Answers a message that ends in "?" with REPLY, and one that ends in "!" with endless "z"s."""
    tokenizer = byte_level(size=256)
    scores = np.zeros((tokenizer.get_vocab_size(),) * 2)
    for text in f"?{REPLY}</s>", "!zz":
        for token, following in pairwise(tokenizer.encode(text).ids):
            scores[token, following] = 1
    template = "{% for m in messages %}<|end|>{{ m.content }}{% endfor %}"
    return toy_model(tables_of(tokenizer, eos_token="</s>", chat_template=template), scores)


def picture(colour, size=(64, 48), format="PNG"):
    file = io.BytesIO()
    Image.new("RGB", size, colour).save(file, format)
    return file.getvalue()


def recording(*pitches):
    """A stereo WAV file with a second of each pitch. A pitch of 0 is silence."""
    rate = 44100
    tones = np.sin(2 * np.pi * np.outer(pitches, np.arange(rate) / rate))
    file = io.BytesIO()
    with wave.open(file, "wb") as sound:
        sound.setparams((2, 2, rate, 0, "NONE", ""))
        sound.writeframes(np.repeat(tones * 16000, 2).astype("<i2").tobytes())
    return file.getvalue()
