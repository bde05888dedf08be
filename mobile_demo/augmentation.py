"""Other hands: the same digits tilted, stretched, bent, and in a thinner or thicker pen."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

Images = NDArray[np.float32]


def _sampled(images: Images, x: Images, y: Images) -> Images:
    """Bilinear, with blank paper outside."""
    count, side = images.shape[:2]
    padded = np.pad(images, [(0, 0), (1, 2), (1, 2)]).ravel()
    x, y = np.clip(x + 1, 0, side + 1), np.clip(y + 1, 0, side + 1)
    left, top = np.floor(x), np.floor(y)
    step = side + 3
    at = (top * step + left).astype(np.int32) + np.arange(count)[:, None, None] * step * step
    across, down = x - left, y - top
    upper = padded[at] + (padded[at + 1] - padded[at]) * across
    lower = padded[at + step] + (padded[at + step + 1] - padded[at + step]) * across
    return upper + (lower - upper) * down


def distorted(images: Images, random: np.random.Generator) -> Images:
    """Takes and gives [count, side, side, 1] in [0, 1]."""
    count, side = images.shape[:2]

    def spread(deviation: float) -> Images:
        return random.normal(0, deviation, (count, 1, 1)).astype(np.float32)

    middle = (side - 1) / 2
    places = np.arange(side, dtype=np.float32) - middle
    x, y = places[None, None, :], places[None, :, None]

    def bend(along: Images) -> Images:
        return spread(0.6) * np.sin(along * (0.25 + spread(0.08)) + spread(4))

    turn, zoom = spread(0.17), 1 + spread(0.07)
    from_x = x * zoom * (1 + spread(0.13)) + (y * (turn + spread(0.14)) + bend(y) + spread(0.9))
    from_y = y * zoom + (bend(x) - x * turn + spread(0.9))
    moved = _sampled(images[..., 0], from_x + bend(x) + middle, from_y + bend(y) + middle)
    # Sampling softens the edges, so a shift of the threshold changes the pen's width.
    threshold = np.clip(0.45 + spread(0.15), 0.2, 0.7)
    contrast = 0.5 / np.minimum(threshold, 1 - threshold)
    return np.clip((moved - threshold) * contrast + 0.5, 0, 1)[..., None]
