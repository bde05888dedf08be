"""Cases of resize_pixels."""

import numpy as np

from edgeflow_converter import primitives as p
from support.cases import Case, cases, sizes


@cases(p.resize_pixels)
def resize_pixels(draw, primitive):
    channels = draw.choice([1, 3])
    before, after = ([draw.wide(1), draw.wide(1)] for _ in range(2))
    pixels = draw.random.integers(0, 256, (*before, channels), np.uint8)
    start = [draw.choice([0, draw.integer(-5, length)]) for length in after]
    extent = [draw.choice([length, draw.wide()]) for length in after]
    fill = draw.random.integers(0, 256, channels, np.uint8)
    return Case(
        [pixels, sizes(after), sizes(start), sizes(extent), fill],
        {"filter": draw.in_turn(p.PixelFilter)},
        fixed=(4,),
        sizes=(1, 2, 3),
    )
