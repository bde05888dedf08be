"""Rounding one product to four bits, given the inputs that calibration saw."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from edgeflow_converter.importers.language.decoder import Columns, column_runs
from edgeflow_converter.ir import Array
from edgeflow_converter.ir.types import FLOAT32
from edgeflow_converter.quantization.language import balancing
from edgeflow_converter.quantization.language.feedback import eliminated, rounded_with_feedback
from edgeflow_converter.quantization.language.matrices import IntegerMatrix, Scratch, collected
from edgeflow_converter.quantization.language.products import product, strips, transposed_product
from edgeflow_converter.quantization.rounding import Rounded

# The share of a shortfall that a product tries to make up. All of it would fit the sample's noise.
_CORRECTION = 0.5


class Shortfall(Enum):
    """Where to measure what the rounded model lacks of the float one: at the narrower end."""

    NOWHERE = auto()
    AT_INPUTS = auto()
    AT_RESULTS = auto()


class Moments:
    """With a product's inputs X: the sums XᵀX, and beside them Xᵀ times the shortfall."""

    def __init__(self, weights: Columns, shortfall: Shortfall) -> None:
        inputs, results = weights.shape
        widths = {Shortfall.AT_INPUTS: inputs, Shortfall.AT_RESULTS: results}
        self.shortfall = shortfall
        self.samples = 0
        self._sums = np.zeros((inputs, inputs + widths.get(shortfall, 0)), FLOAT32)

    def add(self, *inputs_and_shortfall: Array) -> None:
        """XᵀX is symmetric, so the part below the diagonal is left for `sums` to fill in."""
        rows = np.concatenate(inputs_and_shortfall, -1).reshape(-1, self._sums.shape[1])
        for strip in strips(0, len(self._sums)):
            onwards = slice(strip.start, None)
            self._sums[strip, onwards] += transposed_product(rows[:, strip], rows[:, onwards])
        self.samples += len(rows)

    def sums(self) -> Array:
        for strip in strips(0, len(self._sums)):
            self._sums[strip, : strip.start] = self._sums[: strip.start, strip].T
        return self._sums


@dataclass(frozen=True)
class Fit:
    """`factors` are those by which the sources of the inputs must now be divided."""

    weights: IntegerMatrix
    factors: Array | None


def _weight_sizes(weights: Columns) -> Array:
    squares = sum(np.square(run).sum(1) for _, run in column_runs(weights))
    return np.sqrt(squares / np.float32(weights.shape[1]))


def fitted(weights: Columns, moments: Moments, sources: Array | None, scratch: Scratch) -> Fit:
    """It uses the moments up. `sources` are as for `balancing`, or None to leave the inputs be."""
    sizes = _weight_sizes(weights)
    elimination = eliminated(moments.sums(), moments.samples, sizes)
    factors, of_inputs = None, np.ones(len(sizes), FLOAT32)
    if sources is not None:
        pivots = elimination.pivots[np.argsort(elimination.order)]
        factors = balancing.best_factors(pivots, sizes, sources)
        of_inputs = factors[sources]

    def rounded(run: slice, columns: Array) -> Rounded:
        shifts = None
        if moments.shortfall is Shortfall.AT_INPUTS:
            shifts = _CORRECTION * product(elimination.carried, columns)
        elif moments.shortfall is Shortfall.AT_RESULTS:
            shifts = _CORRECTION * elimination.carried[:, run]
        return rounded_with_feedback(columns, shifts, elimination, of_inputs)

    return Fit(collected((rounded(*each) for each in column_runs(weights)), scratch), factors)
