"""Photos, sentences and sounds to take through a pipeline where the user gives none."""

from __future__ import annotations

import numpy as np

from edgeflow_converter.ir import Array
from edgeflow_converter.ir.task import Medium
from edgeflow_converter.samples.raw import Raw, named_text

_SENTENCES = (
    "The train left on time, and we reached the coast before dark.",
    "What a DULL film: two hours, 17 minutes, and not one surprise!",
    "Él pidió un café, ¿verdad? Größere Bäume. 今天天气很好。",
    "ok",
)
# Landscape and portrait, with odd sides, since those show how a crop is rounded.
_IMAGE_SIZES = ((301, 427), (380, 255))
_SHAPES_IN_AN_IMAGE = 12


def made_up_samples(medium: Medium) -> list[Raw]:
    """Made-up sound is not speech, and a model's words for it mean nothing. So there is none."""
    if medium is Medium.TEXT:
        return [named_text(sentence) for sentence in _SENTENCES]
    if medium is Medium.AUDIO:
        return []
    random = np.random.default_rng(0)
    return [Raw(_picture(*size, random), f"a made-up picture of {size}") for size in _IMAGE_SIZES]


def made_up_noise() -> Raw:
    """Three seconds of hiss, for a network's scores and not for its words."""
    rate = 16000
    hiss = np.random.default_rng(0).normal(0, 0.1, 3 * rate).astype(np.float32)
    return Raw((hiss, rate), "a made-up noise")


def _picture(height: int, width: int, random: np.random.Generator) -> Array:
    """Coloured ellipses on a gradient. Noise would turn evenly grey as it is shrunk."""
    rows, columns = np.mgrid[0 : 1 : height * 1j, 0 : 1 : width * 1j]
    picture = np.stack([rows, columns, 1 - rows * columns], -1)
    for _ in range(_SHAPES_IN_AN_IMAGE):
        (row, column), (half_height, half_width) = random.random(2), random.uniform(0.05, 0.3, 2)
        inside = np.hypot((rows - row) / half_height, (columns - column) / half_width) < 1
        picture[inside] = random.random(3)
    return np.asarray(np.rint(picture * 255), np.uint8)
