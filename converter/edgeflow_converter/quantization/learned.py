"""The converter's side of quantization-aware training: first ranges out, learned ranges in.

A trained model has a quantize and a dequantize before each layer, whose weights are still floats.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.ir import Array, Graph, Node, Program, Value
from edgeflow_converter.ir.rewrite import rewrite_program
from edgeflow_converter.passes.matching import scalar_of
from edgeflow_converter.quantization import balance, channels, equalization, layers
from edgeflow_converter.quantization.placement import readers_of
from edgeflow_converter.quantization.ranges import UINT8, Channels, Grid, Histogram


def initial_rounding(
    runs: Callable[[], Iterable[Sequence[tuple[Array, Array]]]], groups: Sequence[int]
) -> list[tuple[Grid, Array | None]]:
    """For each layer, the grid of its input, after dividing that by some factors or by none.

    `runs` gives, for each batch, each layer's input and weights.
    """
    seen, histograms = [Channels() for _ in groups], [Histogram() for _ in groups]
    for run in runs():
        for each, (x, _) in zip(seen, run, strict=True):
            each.add(x, len(x))
    if not all(np.isfinite(each.largest).all() for each in seen):
        raise ValueError("the model gives NaN or infinity on the calibration data")
    factors = []
    for each, (_, weights), count in zip(seen, run, groups, strict=True):
        depthwise = count > 1 and weights.shape[-2] == 1
        # Each column has a scale of its own, and a normalization may follow.
        largest = np.abs(weights).max(tuple(range(weights.ndim - 1)))
        norms = balance.row_norms(weights / np.where(largest > 0, largest, 1), count)
        if depthwise:
            norms = norms / np.where(each.largest > 0, each.largest, np.inf)
        factors.append(balance.worth_a_step(each.largest, norms, depthwise))
    for run in runs():
        for histogram, (x, _), divisor in zip(histograms, run, factors, strict=True):
            histogram.add(x if divisor is None else x / divisor, len(x))
    return [(each.best_grid(), divisor) for each, divisor in zip(histograms, factors, strict=True)]


def _learned_grid(graph: Graph, node: Node) -> Grid | None:
    inner = node.inputs[0].made_by(p.quantize) if node.primitive is p.dequantize else None
    if inner is None or inner.output.dtype.itemsize != 1 or inner.inputs[0].array is not None:
        return None
    scale, zero_point, *again = map(scalar_of, (*node.inputs[1:], *inner.inputs[1:]))
    readers = readers_of(graph, node.output)
    feeds_layers = all(x and layers.is_layer(x) and x.inputs[0] is node.output for x in readers)
    if not feeds_layers or scale is None or zero_point is None or [scale, zero_point] != again:
        return None
    return Grid(scale, int(zero_point), inner.output.dtype).of_type(UINT8)


def _roundings(program: Program) -> dict[Node, Grid]:
    pairs = (
        (n, _learned_grid(graph, n)) for graph in program.signatures.values() for n in graph.nodes
    )
    return {node: grid for node, grid in pairs if grid}


def has_learned_ranges(program: Program) -> bool:
    return bool(_roundings(program))


def _with_factors_folded(program: Program) -> Program:
    """Moves the multiplication that equalizes a layer's input into the layer before, if it can."""
    classes = channels.ChannelClasses(program)
    factors = np.ones(len(classes))
    for node in _roundings(program):
        step = node.inputs[0].node.inputs[0].made_by(p.multiply)
        if step and (place := channels.constant_operand(step)) is not None:
            numbers, vector = classes.of(step.inputs[1 - place]), step.inputs[place].array.ravel()
            if (vector > 0).all() and len(set(numbers) - {channels.FIXED}) == len(numbers):
                factors[numbers] = 1 / vector.astype(np.float64)
    return equalization.rescaled(program, classes, factors)[0]


def take_learned_ranges(program: Program) -> tuple[Program, dict[Value, Grid]]:
    """The program without its roundings, and their grids.

    A tensor that is also read unrounded, as by a skip connection, keeps its own: nothing may be
    rounded that was not in training.
    """
    program = _with_factors_folded(program)
    roundings, grids = _roundings(program), {}
    alone = {
        node
        for graph in program.signatures.values()
        for node in graph.nodes
        if node in roundings and len(readers_of(graph, node.inputs[0].node.inputs[0])) == 1
    }

    def rule(node: Node, operands: list[Any]) -> Any:
        if node not in alone:
            return None
        x = operands[0].node.inputs[0]
        grids[x] = roundings[node]
        return x

    return rewrite_program(program, rule)[0], grids
