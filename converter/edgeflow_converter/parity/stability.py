"""Telling a source that is unstable from a fault of ours.

Two right engines round differently, and some models amplify that without bound. A phase is taken
from the sign of a zero; or a quantized layer rounds one tie the other way, and every later layer
then rounds other values. Their outputs differ although no layer is wrong.

So each layer is checked alone. For each tensor that the side under test has, the source's graph
computes it from that side's own earlier tensors. No difference is carried along, so a right layer
agrees to within its own rounding, and a wrong one does not. This is done for the converted model,
and then for the source's engine, which checks the import.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.agreement import Tally, norms
from edgeflow_converter.agreement.traits import step_of
from edgeflow_converter.errors import OperandError
from edgeflow_converter.ir import Array, Graph, Kind, Node, Value
from edgeflow_converter.ir.evaluate import evaluate_node
from edgeflow_converter.ir.graph import nodes_behind, subgraphs
from edgeflow_converter.parity.clock import Clock
from edgeflow_converter.parity.inspection import Inspection, Side
from edgeflow_converter.parity.tolerances import gives_float16

# What rounding may make of one layer's result, as a share of the result's variation, by the
# coarsest numbers that the layer computes with.
_FLOAT32_ERROR = 3e-5
_FLOAT16_ERROR = 5e-3
_INTEGER_ERROR = 2e-2
# Where that result is itself quantized. Engines may use tables, or round in several steps.
_MOST_STEPS = 2
# A product's sum is exact, though, so only values close to a tie can be rounded otherwise.
_MOST_NEAR_TIES = 0.1
# A layer such as the mean of centred values gives little but rounding. That shows when the last
# digits of what it sums are changed, and its error may be this many times what that does.
_JITTER = 3e-7
_JITTER_ALLOWANCE = 4
_JITTER_TRIES = 4
_EXACT_KINDS = (Kind.MOVEMENT, Kind.INDEXING, Kind.CAST, Kind.QUANTIZATION)


@dataclass(frozen=True)
class Departure:
    """The first layer that differs by more than rounding, given the same inputs."""

    layer: str
    error: float
    # Whether it is the source's engine that differs from our import, or else the converted model.
    is_in_import: bool


def first_departure(inspection: Inspection, clock: Clock, least_error: float) -> Departure | None:
    """None if every layer agrees. In any layer, up to `least_error` counts as rounding."""
    graph = inspection.comparison.graph
    for is_in_import in (False, True):
        side = inspection.engine_side if is_in_import else inspection.model_side
        for segment, seen in _segments(graph, side, clock):
            error = segment.error_beyond_rounding(seen, may_round_inputs=is_in_import)
            if error > least_error:
                return Departure(segment.layer, error, is_in_import)
    return None


def _segments(graph: Graph, side: Side, clock: Clock) -> Iterator[tuple[_Segment, Array]]:
    """Each tensor that the side has, in order, with the nodes since the ones before it."""
    known = dict(zip(graph.inputs, side.arguments, strict=True))
    outputs = dict.fromkeys(graph.outputs[: len(graph.output_ports)])
    results = (y for node in graph.nodes for y in node.outputs if y in side.seen)
    for value in dict.fromkeys([*results, *outputs]):
        seen, segment = side.seen[value].array, _Segment(value, known, value in outputs, clock)
        if segment.is_comparable(seen):
            yield segment, seen
            known[value] = seen.astype(value.dtype, copy=False)


class _Segment:
    """The nodes that make `value` from `known` tensors."""

    def __init__(
        self, value: Value, known: Mapping[Value, Array], is_output: bool, clock: Clock
    ) -> None:
        self._value, self._known, self._is_output, self._clock = value, known, is_output, clock
        self._nodes = nodes_behind([value], through=lambda x: x not in known)
        self.layer = (value.node and value.node.layer) or (value.label.name if value.label else "")
        try:
            self._expected: Array | None = self._evaluate()
        except OperandError:  # an index or a size that the other side did not refuse
            self._expected = None

    def _evaluate(self, jitter: np.random.Generator | None = None) -> Array:
        made: dict[Value, Array] = {}

        def array_of(x: Value) -> Array:
            if x.array is not None:
                return x.array
            return self._known[x] if x in self._known else made[x]

        for node in self._nodes:
            self._clock.tick()
            operands = [None if x is None else array_of(x) for x in node.inputs]
            if jitter is not None and _sums(node):
                operands = [x if x is None else _jittered(x, jitter) for x in operands]
            results = evaluate_node(node, operands)
            rounds = node.primitive.kind not in _EXACT_KINDS and node is not self._nodes[-1]
            if jitter is not None and rounds:
                results = tuple(_jittered(y, jitter) for y in results)
            made.update(zip(node.outputs, results, strict=True))
        return array_of(self._value)

    def is_comparable(self, seen: Array) -> bool:
        """Not where the other side has another layout, or integers whose scale is not known."""
        if self._is_output or self._expected is None:
            return True
        has_units = seen.dtype.kind == "f" or self._value.dtype.kind != "f"
        return has_units and seen.shape == self._expected.shape

    def error_beyond_rounding(self, seen: Array, may_round_inputs: bool) -> float:
        """The error, or 0 if rounding explains it.

        `may_round_inputs` is for an engine, which may quantize what it multiplies by integer
        weights although the source does not say so.
        """
        if self._expected is None or seen.shape != self._expected.shape:
            return math.inf
        seen = seen.astype(self._value.dtype, copy=False)
        gap = norms.difference(seen, self._expected)
        if not gap.any():
            return 0.0
        most_error = max((_rounding_of(node) for node in self._nodes), default=0.0)
        if may_round_inputs and any(map(self._has_integer_weights, self._nodes)):
            most_error = _INTEGER_ERROR
        if most_error == _INTEGER_ERROR and (step := step_of(self._value)):
            if norms.is_within_steps(gap, step, _MOST_STEPS) and not self._has_too_many_ties(gap):
                return 0.0
            most_error = 0.0
        error = self._error_of(seen, self._expected)
        if error <= most_error and not norms.is_discrete(seen):
            return 0.0
        return 0.0 if self._is_fragile(error, self._expected) else error

    def _has_too_many_ties(self, gap: Array) -> bool:
        roundings = sum(node.primitive is p.quantize for node in self._nodes)
        is_one_product = roundings == 1 and any(map(_is_product, self._nodes))
        return is_one_product and int(np.count_nonzero(gap)) > 2 + _MOST_NEAR_TIES * gap.size

    def _is_fragile(self, error: float, expected: Array) -> bool:
        """Whether other last digits inside it make an error of this size."""
        for seed in range(_JITTER_TRIES):
            try:
                moved = self._error_of(self._evaluate(np.random.default_rng(seed)), expected)
            except OperandError:
                return False
            if error < _JITTER_ALLOWANCE * moved < math.inf:
                return True
        return False

    def _error_of(self, array: Array, expected: Array) -> float:
        if not self._is_output:
            return norms.error_to_variation(array, expected)
        tally = Tally("", "")  # part by part, or a small part could hide behind a large one
        tally.add(array, expected)
        return tally.result(0.0).error_to_variation

    def _has_integer_weights(self, node: Node) -> bool:
        """Whether it is a product whose weights the other side never had as floats."""
        if not _is_product(node):
            return False
        behind = nodes_behind([node.operands.weights], through=lambda x: x not in self._known)
        return any(each.primitive is p.dequantize for each in behind)


def _rounding_of(node: Node) -> float:
    if node.primitive is p.quantize or node.primitive is p.quantize_dynamically:
        return _INTEGER_ERROR
    inner = (each for graph in subgraphs(node).values() for each in graph.nodes)
    return max(
        [_FLOAT16_ERROR if gives_float16(node) else _FLOAT32_ERROR, *map(_rounding_of, inner)]
    )


def _is_product(node: Node) -> bool:
    return node.primitive is p.matmul or node.primitive is p.convolution


def _sums(node: Node) -> bool:
    """Whether the order in which it adds floats decides the last digits of its result."""
    is_exact = node.primitive.kind in _EXACT_KINDS or node.primitive.kind is Kind.ELEMENTWISE
    return not is_exact and all(y.dtype.kind == "f" for y in node.outputs)


def _jittered(array: Array, random: np.random.Generator) -> Array:
    if array.dtype != np.float32:
        return array
    # A mask of the lowest float would overflow.
    changes = random.uniform(-_JITTER, _JITTER, array.shape) * norms.is_ordinary(array)
    return np.asarray(array * (1 + changes), np.float32)
