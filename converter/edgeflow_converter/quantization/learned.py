"""The converter's side of quantization-aware training: first ranges out, learned ranges in.

A trained model has a quantize and a dequantize before each layer, whose weights are still floats.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.ir import Array, Graph, Node, Program, Value
from edgeflow_converter.ir.rewrite import Inputs, Results, rewrite_program
from edgeflow_converter.passes.matching import parameters_of, scalar_of
from edgeflow_converter.quantization import balance, channels, equalization, layers
from edgeflow_converter.quantization.placement import readers_of
from edgeflow_converter.quantization.ranges import UINT8, Channels, Histogram, QuantizationParams


def initial_rounding(
    runs: Callable[[], Iterable[Sequence[tuple[Array, Array]]]], groups: Sequence[int]
) -> list[tuple[QuantizationParams, Array | None]]:
    """For each layer, its input's scale and zero point, and any factors to divide it by first.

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
        factors.append(balance.factors_worth_multiplying(each.largest, norms, depthwise))
    for run in runs():
        for histogram, (x, _), divisor in zip(histograms, run, factors, strict=True):
            histogram.add(x if divisor is None else x / divisor, len(x))
    return [
        (each.best_params(), divisor) for each, divisor in zip(histograms, factors, strict=True)
    ]


def _learned_params(graph: Graph, node: Node) -> QuantizationParams | None:
    inner = node.operands.x.made_by(p.quantize) if node.primitive is p.dequantize else None
    if inner is None or inner.output.dtype.itemsize != 1 or inner.operands.x.array is not None:
        return None
    scale, zero_point = map(scalar_of, parameters_of(node))
    again = list(map(scalar_of, parameters_of(inner)))
    readers = readers_of(graph, node.output)
    feeds_layers = all(x and layers.is_layer(x) and x.operands.x is node.output for x in readers)
    if not feeds_layers or scale is None or zero_point is None or [scale, zero_point] != again:
        return None
    return QuantizationParams(scale, int(zero_point), inner.output.dtype).of_type(UINT8)


def _roundings(program: Program) -> dict[Node, QuantizationParams]:
    pairs = (
        (n, _learned_params(graph, n)) for graph in program.signatures.values() for n in graph.nodes
    )
    return {node: params for node, params in pairs if params}


def _before_quantize(integers: Value) -> Value:
    assert integers.node is not None
    return integers.node.operands.x


def has_learned_ranges(program: Program) -> bool:
    return bool(_roundings(program))


def _with_factors_folded(program: Program) -> Program:
    """Moves the multiplication that equalizes a layer's input into the layer before, if it can."""
    classes = channels.ChannelClasses(program)
    factors = np.ones(len(classes))
    for node in _roundings(program):
        product = _before_quantize(node.operands.x).made_by(p.multiply)
        if product and (step := channels.constant_step(product)):
            numbers, vector = classes.of(step.x), step.constant.ravel()
            if (vector > 0).all() and len(set(numbers) - {channels.FIXED}) == len(numbers):
                factors[numbers] = 1 / vector.astype(np.float64)
    return equalization.rescaled(program, classes, factors)[0]


def take_learned_ranges(program: Program) -> tuple[Program, dict[Value, QuantizationParams]]:
    """The program without its quantize and dequantize pairs, and their scales and zero points.

    A tensor that is also read unrounded, as by a skip connection, keeps its pair. Nothing may
    be rounded that was not rounded in training.
    """
    program = _with_factors_folded(program)
    roundings, params = _roundings(program), {}
    alone = {
        node
        for graph in program.signatures.values()
        for node in graph.nodes
        if node in roundings and len(readers_of(graph, _before_quantize(node.operands.x))) == 1
    }

    def rule(node: Node, operands: Inputs) -> Results:
        if node not in alone:
            return None
        x = _before_quantize(node.named(operands).x)
        params[x] = roundings[node]
        return x

    return rewrite_program(program, rule)[0], params
