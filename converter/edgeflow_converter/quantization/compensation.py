"""int4 with calibration data: each weight's rounding error is made up for by those after it.

Inputs are correlated, so the error in one row of weights can be cancelled in part by changing rows
that are not rounded yet. The method is that of GPTQ.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from edgeflow_converter.ir import Array, Node, Program, Value
from edgeflow_converter.ir.types import FLOAT32
from edgeflow_converter.quantization import layers
from edgeflow_converter.quantization.calibration import Samples, require_finite, watch
from edgeflow_converter.quantization.rounding import BLOCK, Rounded, int4_scales, int4_steps

# Errors are passed on within spans of this many inputs, which bounds the memory that it takes.
_SPAN = 1024
# This share of the diagonal's mean is added to the diagonal, and more where there are few samples.
_DAMPING = 0.01
_DAMPING_FOR_ONE_ROW_AN_INPUT = 0.2


class Moments:
    """The sums of products of a layer's inputs with one another, for each span."""

    def __init__(self) -> None:
        self.sums: dict[int, Array] = {}
        self.rows = 0

    def add(self, array: Array) -> None:
        rows = array.reshape(-1, array.shape[-1])
        for start in range(0, rows.shape[1], _SPAN):
            part = rows[:, start : start + _SPAN]
            self.sums[start] = self.sums.get(start, 0) + part.T @ part
        self.rows += len(rows)


def input_moments(
    program: Program, samples: Samples, nodes: Iterable[Node]
) -> dict[Value, Moments]:
    """For those of `nodes` that multiply their input's rows as they are."""
    inputs = {
        node.operands.x
        for node in nodes
        if layers.is_layer(node) and node.operands.x.shape[-1] == len(layers.as_matrix(node))
    }
    seen: dict[Value, Moments] = defaultdict(Moments)
    watch(program, samples, inputs, lambda x, array, _: seen[x].add(array))
    for x, moments in seen.items():
        require_finite(x, *moments.sums.values())
    return dict(seen)


def _feedback(products: Array, rows: int) -> Array:
    """Upper triangular: row i says how to change the later weights for an error in weight i."""
    size = len(products)
    damping = _DAMPING + _DAMPING_FOR_ONE_ROW_AN_INPUT * size / rows
    damped = products.astype(np.float64) / (np.trace(products) / size or 1) + damping * np.eye(size)
    return np.asarray(np.linalg.cholesky(np.linalg.inv(damped)).T, FLOAT32)


def compensated_int4(matrix: Array, moments: list[Moments]) -> Rounded:
    """`moments` has an entry for each input that the matrix multiplies."""
    integers = np.empty(matrix.shape, np.int8)
    scales = np.empty((len(matrix) // BLOCK, matrix.shape[1]), FLOAT32)
    for start in moments[0].sums:
        products = np.sum([each.sums[start] for each in moments], 0)
        feedback = _feedback(products, sum(each.rows for each in moments))
        pending = np.array(matrix[start : start + _SPAN], order="C")
        for first in range(0, len(pending), BLOCK):
            block = slice(first, first + BLOCK)
            weights, within = pending[block], feedback[block, block]
            scale = scales[(start + first) // BLOCK] = int4_scales(weights, np.diag(within) ** -2)
            errors = np.empty_like(weights)
            for i, row in enumerate(weights):
                row = row - within[:i, i] @ errors[:i]
                steps = integers[start + first + i] = int4_steps(row, scale)
                errors[i] = (row - steps * scale) / within[i, i]
            pending[block.stop :] -= feedback[block, block.stop :].T @ errors
    return Rounded(integers, scales, 0, BLOCK)
