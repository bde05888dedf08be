"""Sounds, and a CTC model whose transcript can be read off its sound."""

import tempfile
from pathlib import Path

import numpy as np

from edgeflow_converter.compose import arrays
from edgeflow_converter.conversion import convert
from edgeflow_converter.ir import Graph, Port, parameter
from edgeflow_runtime import Pipeline

GOLDEN_WHISPER = Path(__file__).parents[1] / "release/golden/0.3-speech/whisper.eflow"
RATE, FRAME = 2000, 40
LETTERS = ("_", "|", "a", "b", "é")
LEVELS = np.arange(len(LETTERS), dtype=np.float32) / 8


def converted(source, **options):
    with tempfile.TemporaryDirectory() as folder:
        return convert(source, Path(folder, "model.eflow"), **options).path.read_bytes()


def ctc_model(length="length", **postprocess):
    """Each frame's token is the letter whose level is nearest to the frame's mean."""
    x = parameter(np.float32, (1, length))
    whole = (
        arrays.slice_axis(x, 1, 0, arrays.size(x, 1) / FRAME * FRAME) if length == "length" else x
    )
    means = arrays.reshape(whole, [1, -1, FRAME]) @ np.full((FRAME, 1), 1 / FRAME, np.float32)
    return converted(
        Graph((x,), (-abs(means - LEVELS),), (Port("sound"),), (Port("scores"),)),
        task="automatic-speech-recognition",
        labels=LETTERS,
        preprocess={"sample_rate": RATE},
        postprocess={"word_delimiter": "|"} | postprocess,
    )


def spoken(letters, rate=RATE):
    """Sound for `ctc_model`, with one frame for each letter."""
    return np.repeat(LEVELS[[LETTERS.index(x) for x in letters]], FRAME * rate // RATE)


def chirps(seconds, rate=16000, seed=0):
    """A tone whose pitch and loudness change ten times a second. It is the same in every NumPy."""
    times = np.arange(round(seconds * rate)) / rate
    step = (times * 10).astype(np.int64) + 1000 * seed
    pitch, loudness = 200 + step**2 * 7919 % 3000, (1 + step * 31 % 17) / 20
    triangle = np.abs(times * pitch % 1 * 4 - 2) - 1
    return (triangle * loudness).astype(np.float32)


def transcripts(model):
    """Of a short sound, and of a longer one that must be resampled."""
    pipeline = Pipeline(model, threads=2)
    sounds = (chirps(0.7) + 0.2, 16000), (chirps(2.5, 22050) + 0.2, 22050)
    return [pipeline._results(*sound)[0].text for sound in sounds]
