"""Band-limited resampling from a rate that is known only at run time.

Each new sample is a sum of the old ones around it, weighed by a windowed sinc. The weights repeat
with a period: from 44,100 to 16,000 Hz, every 441 old samples give 160 new ones. A new sample's
place in its period is its phase. So one matrix of weights serves a group of neighbouring phases in
all periods, and the work is a matrix product for each group.
"""

from __future__ import annotations

import math

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays, control
from edgeflow_converter.ir import Value, constant
from edgeflow_converter.ir.types import FLOAT32, INT64

# With these, the response is flat up to 90% of the lower rate's Nyquist frequency, and about
# 100 dB down from that frequency on.
HALF_WIDTH = 64  # in samples of the lower rate
CUTOFF = 0.95
SHARPNESS = 10.0
# These bound the size of one product, whatever the rates and the length are.
_MOST_PHASES_IN_GROUP = 128
_MOST_PERIODS_IN_BLOCK = 1024


def resampled(samples: Value, rate: Value, target: int) -> Value:
    """A vector of ceil(count * target / rate) samples. At the same rate, the samples themselves."""
    rate = arrays.cast(rate, INT64)
    (result,) = control.cond(
        p.equal(rate, target), lambda: [samples], lambda: [_filtered(samples, rate, target)]
    )
    return result


def _divided_up(count: int | Value, divisor: int | Value) -> Value:
    return constant((count + divisor - 1) / divisor)


def _weights(distances: Value, band: Value) -> Value:
    """For distances in old samples. `band` is the lower rate as a share of the old one."""
    angles = distances * (band * (math.pi * CUTOFF))
    sinc = p.select(p.equal(angles, 0.0), 1.0, p.sin(angles) / angles)
    # The exponential of a semicircle is close to Kaiser's window, and needs no Bessel function.
    across = distances * (band / HALF_WIDTH)
    inside = 1.0 - across * across
    window = p.exp((p.sqrt(p.maximum(inside, 0.0)) - 1.0) * SHARPNESS)
    return p.select(inside > 0.0, sinc * window * (band * CUTOFF), 0.0)


def _filtered(samples: Value, rate: Value, target: int) -> Value:
    divisors = np.flatnonzero(target % np.arange(1, target + 1) == 0) + 1
    group_size = int(divisors[divisors <= _MOST_PHASES_IN_GROUP].max())
    # The shortest period of whole groups that is also a whole number of old samples.
    choices = divisors[divisors % group_size == 0].astype(INT64)
    fits = p.equal(rate * choices % target, 0)
    new_period = arrays.reduce(p.reduce_min, p.select(fits, choices, target))
    old_period = new_period * rate / target
    groups = new_period / group_size

    old_count = arrays.size(samples, 0)
    new_count = _divided_up(old_count * constant(np.int64(target)), rate)
    periods = p.maximum(_divided_up(new_count, new_period), 1)
    blocks = _divided_up(periods, _MOST_PERIODS_IN_BLOCK)
    block_periods = _divided_up(periods, blocks)

    band = p.minimum(target / arrays.cast(rate, FLOAT32), 1.0)
    reach = _divided_up(p.maximum(rate, target) * HALF_WIDTH, target)
    span = _divided_up(rate * group_size, target) + 2 * reach + 1
    covered = blocks * block_periods * old_period
    padded = arrays.pad(samples, [reach], [covered + span - old_count])
    # Where a block's rows lie, from its first old sample on.
    places = arrays.expand_dims(p.iota(block_periods) * old_period, 1) + p.iota(span)

    def group_in_block(task: Value) -> list[Value]:
        block, group = task / groups, task % groups
        first_phase = group * group_size
        first = first_phase * old_period / new_period
        # Times are whole numbers, in 1 / new_period of an old sample, until they are subtracted.
        new_times = (first_phase + np.arange(group_size)) * old_period
        old_times = arrays.expand_dims((first - reach + p.iota(span)) * new_period, 1)
        distances = arrays.cast(old_times - new_times, FLOAT32) / arrays.cast(new_period, FLOAT32)
        rows = p.gather(padded, places + (block * block_periods * old_period + first))
        return [rows @ _weights(distances, band)]

    (pieces,) = control.scan(group_in_block, [], [p.iota(blocks * groups)])
    pieces = arrays.reshape(pieces, [blocks, groups, block_periods, group_size])
    in_order = arrays.reshape(arrays.move_axis(pieces, 1, 2), [-1])
    return arrays.slice_axis(in_order, 0, 0, new_count)
