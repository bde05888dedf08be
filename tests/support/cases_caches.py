"""Cases of attention over a past."""

import numpy as np

from edgeflow_converter import primitives as p
from support.cases import Case, cases

PAST_LENGTHS = (0, 1, 63, 64, 65, 255, 256, 300, 520)


@cases(p.cached_attention)
def cached_attention(draw, primitive):
    batch, heads = min(draw.size(), 2), draw.integer(1, 2)
    query_heads, tokens = heads * draw.integer(1, 7), draw.choice([1, 1, 2, 5, 33])
    depth, value_depth = (draw.choice([2, 7, 16, 64, 80]) for _ in range(2))
    past_length, past_dtype = draw.in_turn(PAST_LENGTHS), draw.choice([np.float16, np.float32])

    def exact_in_float16(*shape):
        return draw.array(shape, np.float16).astype(np.float32)

    pasts = [draw.array((batch, heads, past_length, n), past_dtype) for n in (depth, value_depth)]
    queries = exact_in_float16(batch, tokens, query_heads, depth)
    keys, values = (exact_in_float16(batch, tokens, heads, n) for n in (depth, value_depth))
    cosines = sines = mask = starts = length = None
    # The expected values are computed in float64, where turned keys are not rounded to float16.
    if past_dtype is np.float32 and draw.chance(0.7):
        shape = draw.choice([1, batch]), tokens, draw.integer(1, depth // 2)
        angles = draw.array(shape, np.float32) * 3
        cosines, sines = np.cos(angles), np.sin(angles)
    total = past_length + tokens
    if draw.chance(0.3):
        starts = draw.random.integers(0, past_length + 1, batch)
        length = np.int64(starts.max(initial=0) + tokens + draw.integer(0, 2))
        total = max(length, past_length)
    if draw.chance(0.4):
        rows = [draw.choice([1, size]) for size in (batch, query_heads, tokens)]
        mask = draw.array((*rows, total), np.float32)
        mask[mask < -0.5] = -np.inf
    attributes = {
        "scale": depth**-0.5,
        "cap": draw.choice([0.0, 0.0, 1.5]),
        "causal": draw.chance(0.8),
        "window": draw.choice([0, 0, 1, 40, 270]),
        "interleaved": draw.chance(),
    }
    operands = [*pasts, queries, keys, values, cosines, sines, mask, starts, length]
    return Case(operands, attributes, sizes=(9,), spread=32)


@cases(p.cache_length)
def cache_length(draw, primitive):
    return Case([draw.array([draw.size() for _ in range(4)], draw.dtype("f"))])


@cases(p.tiled_attention)
def tiled_attention(draw, primitive):
    tokens, heads = draw.choice([0, 1, 1, 4, 33]), draw.integer(1, 3)
    depth, value_depth = draw.choice([2, 7, 64, 80]), draw.choice([64, 128])
    length = draw.in_turn(PAST_LENGTHS[1:])
    tiles, dtype = -(-length // 64), draw.choice([np.float16, np.float32])
    queries = draw.array((tokens, heads, depth), np.float32)
    keys = draw.array((heads, tiles, depth, 64), dtype)
    values = draw.array((heads, tiles, 64, value_depth), dtype)
    return Case([queries, keys, values], {"length": length, "scale": depth**-0.5}, spread=32)


@cases(p.rounded_attention)
def rounded_attention(draw, primitive):
    batch, heads, tokens = min(draw.size(), 2), draw.integer(1, 2), draw.choice([0, 1, 7, 13, 50])
    depth, value_depth = (draw.choice([1, 7, 16, 64, 128]) for _ in range(2))
    length = draw.in_turn(PAST_LENGTHS[1:])
    shapes = (tokens, heads, depth), (length, heads, depth), (length, heads, value_depth)
    operands = [draw.array((batch, *shape), np.float32) for shape in shapes]
    # A weight that lies between two of its steps may be rounded either way.
    return Case(operands, {"scale": depth**-0.5}, spread=256)
