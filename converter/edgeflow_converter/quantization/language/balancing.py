"""Giving the inputs that matter most a finer grid, at no cost when the model runs.

An input's weights are multiplied by a factor before rounding, and whatever makes that input, a norm
or the product before, is divided by it.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from edgeflow_converter.importers.language.decoder import Attention, Norm, Sublayer
from edgeflow_converter.ir import Array
from edgeflow_converter.ir.types import FLOAT32
from edgeflow_converter.quantization.language.matrices import IntegerMatrix

_LARGEST_FACTOR = 8.0


def best_factors(pivots: Array, weight_sizes: Array, sources: Array) -> Array:
    """For each source. Inputs that come from the same source must share a factor.

    A block's step grows with Σ (factor · size)², and the loss is that times Σ pivot / factor².
    The product is least where factor⁴ is in proportion to pivot / size².
    """
    squares = np.bincount(sources, np.square(weight_sizes))
    squares += 1e-3 * squares.mean() or 1
    factors = np.sqrt(np.sqrt(np.bincount(sources, pivots) / squares))
    return (factors / np.median(factors)).clip(1 / _LARGEST_FACTOR, _LARGEST_FACTOR).astype(FLOAT32)


def divided_norm(norm: Norm, factors: Array) -> Norm:
    bias = None if norm.bias is None else norm.bias / factors
    return replace(norm, gain=norm.gain / factors, bias=bias)


def sources_of_mixture(sublayer: Sublayer) -> Array | None:
    """For each input of the last product, the one among the values, or the `up` half, that it is in
    proportion to. None where an activation is in the way, or the first product cannot be divided.
    """
    mixer, inputs = sublayer.mixer, np.arange(sublayer.last.weights.shape[0])
    if not isinstance(sublayer.first.weights, IntegerMatrix):
        return None
    if isinstance(mixer, Attention):
        head, feature = np.divmod(inputs, mixer.head_size)
        return np.asarray(head // (mixer.heads // mixer.shared_heads) * mixer.head_size + feature)
    return inputs if mixer.gated else None


def divided_mixture(sublayer: Sublayer, factors: Array) -> Sublayer:
    """The sources of a mixture are the last columns of the first product."""
    first = sublayer.first
    assert isinstance(first.weights, IntegerMatrix)
    multiples = np.ones(first.weights.shape[1], FLOAT32)
    multiples[-len(factors) :] = 1 / factors
    bias = None if first.bias is None else first.bias * multiples
    first = replace(first, weights=first.weights.times(multiples), bias=bias)
    return replace(sublayer, first=first)
