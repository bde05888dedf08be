"""By how much to rescale the channels of a layer's input, against the rows of its weights.

The input has one scale for all its channels, and so has each column of the weights. A channel of
range r, whose row of weights has the norm w, is divided by sqrt(r / w), and the row multiplied by
it. Both are then sqrt(r * w), however the source happened to split that product.
"""

from __future__ import annotations

import numpy as np

from edgeflow_converter.ir import Array
from edgeflow_converter.ir.types import FLOAT32
from edgeflow_converter.quantization.layers import by_channel

# A channel that the samples barely used still counts for this share of the median channel.
_LEAST_IMPORTANCE = 1 / 16
# A depthwise layer has a scale for each channel's weights, so its input can be evened out further.
_DEPTHWISE_STRENGTH = 0.75
_WIDEST_FACTOR = 1e12
# By how much the predicted noise must fall to be worth a multiplication at run time: two bits.
_LEAST_GAIN_TO_MULTIPLY = 16.0


def row_norms(weights: Array, groups: int) -> Array:
    """For each input channel, the norm of the weights on it."""
    split = by_channel(weights, groups)
    return np.asarray(np.sqrt(np.einsum("tigo,tigo->gi", split, split, dtype=np.float64).ravel()))


def noise(ranges: Array, norms: Array, depthwise: bool) -> float:
    """What rounding the input and the weights adds to the result's energy, up to a constant."""
    of_weights = 0 if depthwise else norms.max() ** 2 * (ranges @ ranges)
    return float(ranges.max() ** 2 * (norms @ norms) + of_weights)


def factors(ranges: Array, norms: Array, depthwise: bool) -> Array:
    """What to divide each channel by. The median factor is 1."""
    importance = ranges * norms
    live = importance > 0
    if not live.any():
        return np.ones(len(ranges))
    least = _LEAST_IMPORTANCE * np.median(importance[live])
    unread = least / np.where(ranges > 0, ranges, np.median(ranges[live]))
    norms = np.where(norms > 0, norms, unread)
    strength = _DEPTHWISE_STRENGTH if depthwise else 0.5
    wanted = np.maximum(ranges, least / norms) ** strength / norms ** (1 - strength)
    return np.asarray(np.clip(wanted / np.median(wanted[live]), 1 / _WIDEST_FACTOR, _WIDEST_FACTOR))


def factors_worth_multiplying(ranges: Array, norms: Array, depthwise: bool) -> Array | None:
    """`factors`, if they lower the noise enough to pay for a multiplication at run time."""
    wanted = factors(ranges, norms, depthwise)
    after = noise(ranges / wanted, norms * wanted, depthwise)
    pays = after * _LEAST_GAIN_TO_MULTIPLY < noise(ranges, norms, depthwise)
    return wanted.astype(FLOAT32) if pays else None
