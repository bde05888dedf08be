"""Digits as a finger draws them, with styles that are rare in MNIST, such as a crossed 7."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

# For each digit, its styles. "|" parts the strokes, and "xy" is a point on a grid of 0 to 9,
# from the top left. Strokes are smoothed, so a corner starts a new one.
_STYLES = (
    ("50 10 05 19 89 95 80 40", "60 20 15 29 79 85 71 31", "40 04 29 79 94 60 22"),
    ("50 59", "60 49", "23 60|60 69", "05 70|70 69", "32 50|50 59|29 89"),
    ("12 30 70 83 56 19|19 99", "12 40 81 75 29 07 36 69 99", "10 70 82 19|19 99"),
    ("11 50 81 73 44|44 85 88 49 18", "10 80|80 44|44 85 88 49 18", "20 80 83 34|34 95 88 29"),
    ("60 06|06 96|60 69", "10 15|15 85|80 89", "40 06|06 96|63 69", "10 04 45 84|80 79"),
    ("20 80|20 14|14 53 85 88 49 18", "90 20|20 24|24 74 87 69 19", "80 20 13 75 88 49 18"),
    ("70 31 15 29 79 86 54 16", "60 24 18 59 87 65 26", "81 50 12 17 49 88 85 44 16"),
    ("10 90|90 49", "10 80|80 39|25 85", "12 10|10 80|80 59", "01 80|80 74 69|35 95"),
    ("71 40 11 34 76 88 49 18 26 73 81 60", "50 20 23 54 83 80 50|54 15 19 59 99 95 54"),
    ("81 50 11 14 55 82|80 79", "81 40 12 25 64 81|81 86 69 18", "82 60 20 13 45 83|82 49"),
)
_SIDE = 28
_INK_SIDE = 18  # the longer side of the pen's path, in pixels
_OVERSAMPLING = 4


def _smoothed(points: NDArray[np.float64]) -> NDArray[np.float64]:
    """Chaikin's corner cutting, which keeps both ends."""
    for _ in range(2):
        cuts = np.stack([3 * points[:-1] + points[1:], points[:-1] + 3 * points[1:]], 1) / 4
        points = np.concatenate([points[:1], cuts.reshape(-1, 2), points[-1:]])
    return points


def _drawn(style: str, random: np.random.Generator) -> NDArray[np.float32]:
    # One shift for each place on the grid, so that strokes which meet there still do.
    places = np.moveaxis(np.mgrid[:10, :10], 0, -1) + random.normal(0, 0.5, (10, 10, 2))
    places[..., 0] *= random.uniform(0.45, 1.1)
    strokes = [
        _smoothed(np.array([places[divmod(int(xy), 10)] for xy in stroke.split()]))
        for stroke in style.split("|")
    ]
    points = np.concatenate(strokes)
    low, high = points.min(0), points.max(0)
    middle = ((low + high) / 2 + points.mean(0)) / 2
    image = Image.new("L", (_SIDE * _OVERSAMPLING,) * 2)
    pen, width = ImageDraw.Draw(image), int(random.uniform(1.8, 3.2) * _OVERSAMPLING)
    for stroke in strokes:
        path = ((stroke - middle) * _INK_SIDE / (high - low).max() + _SIDE / 2) * _OVERSAMPLING
        pen.line(path.ravel().tolist(), fill=255, width=width)
        for point in path:
            pen.circle(point.tolist(), width / 2 - 0.5, fill=255)
    return np.divide(image.reduce(_OVERSAMPLING), 255, dtype=np.float32)


def draw_digits(
    count: int, random: np.random.Generator
) -> tuple[NDArray[np.float32], NDArray[np.int32]]:
    """Images [count, 28, 28, 1] in [0, 1], and their digits."""
    digits = np.arange(count, dtype=np.int32) % 10
    images = [_drawn(str(random.choice(_STYLES[digit])), random) for digit in digits]
    return np.stack(images)[..., None], digits
