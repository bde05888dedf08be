"""Evening out the channels that share one scale, without changing what the model computes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.ir import Array, Graph, Label, Node, Program, Value
from edgeflow_converter.ir.rebuilder import set_label
from edgeflow_converter.ir.rewrite import apply, rewrite_program
from edgeflow_converter.ir.types import FLOAT32
from edgeflow_converter.quantization import balance, channels, layers
from edgeflow_converter.quantization.channels import FIXED, ChannelClasses

# For tensors, the largest size of each channel.
Ranges = Mapping[Value, Array]

# By how much the predicted noise must fall for a tensor to be rescaled.
_LEAST_GAIN = 1.5


def layer_inputs(program: Program) -> dict[Value, list[Node]]:
    """The tensors that layers read, in order, each with its readers."""
    readers = defaultdict(list)
    for graph in program.signatures.values():
        for node in graph.nodes:
            if layers.is_layer(node) and channels.width_of(node.inputs[0]):
                readers[node.inputs[0]].append(node)
    return dict(readers)


def _row_norms(readers: Sequence[Node], column_factors: Sequence[Any]) -> Array:
    """Of all the readers together, once their columns are divided."""
    norms = []
    for node, factors in zip(readers, column_factors, strict=True):
        weights = layers.weights_of(node) / np.asarray(factors, FLOAT32)
        norms.append(balance.row_norms(weights, layers.groups_of(node)))
    return np.asarray(np.linalg.norm(norms, axis=0))


def _all_depthwise(readers: Sequence[Node]) -> bool:
    return all(map(layers.is_depthwise, readers))


def _by_class(numbers: Array, values: Array, count: int) -> Array:
    largest = np.zeros(count)
    np.maximum.at(largest, numbers, values)
    return largest


class _Balancer:
    """Decides from the last layer back, so that a row's norm tells what its channel is worth."""

    def __init__(self, program: Program, classes: ChannelClasses, ranges: Ranges) -> None:
        self.classes, self.ranges = classes, ranges
        self.readers = {x: readers for x, readers in layer_inputs(program).items() if x in ranges}
        self.factors = np.ones(len(classes))
        self.open = np.arange(len(classes)) != FIXED

    def run(self) -> Array:
        for x in reversed(self.readers):
            numbers = self.classes.of(x)
            if self.open[numbers].any():
                self._decide(x)
                self.open[numbers] = False
        return self.factors

    def _norms(self, x: Value) -> Array:
        readers = self.readers[x]
        return _row_norms(readers, [self.factors[self.classes.of(y.output)] for y in readers])

    def _decide(self, x: Value) -> None:
        numbers, count = self.classes.of(x), len(self.classes)
        free = self.open[numbers]
        touched = np.zeros(count, bool)
        touched[numbers[free]] = True
        related = {y: self._norms(y) for y in self.readers if touched[self.classes.of(y)].any()}
        joined = np.concatenate([self.classes.of(y) for y in related])
        largest = _by_class(joined, np.concatenate([self.ranges[y] for y in related]), count)
        energies = np.bincount(joined, np.concatenate(list(related.values())) ** 2, count)
        readers = [node for y in related for node in self.readers[y]]
        ranges, norms = largest[numbers[free]], np.sqrt(energies[numbers[free]])
        wanted = balance.factors(ranges, norms, _all_depthwise(readers))
        # The channels that are settled already, as of another branch, set the scale to match.
        settled = (self.ranges[x] / self.factors[numbers])[~free]
        if settled.any() and ranges.any():
            wanted = wanted * (ranges / wanted).max() / settled.max()
        proposed = self.factors.copy()
        proposed[numbers[free]] = wanted

        def noise(factors: Array) -> float:
            scales = ((y, factors[self.classes.of(y)]) for y in related)
            return sum(
                balance.noise(self.ranges[y] / s, related[y] * s, _all_depthwise(self.readers[y]))
                for y, s in scales
            )

        if noise(proposed) * _LEAST_GAIN < noise(self.factors):
            self.factors = proposed


def _scaled_label(label: Label, factors: Array) -> Label:
    return replace(label, scale=tuple((factors * np.asarray(label.scale or 1.0)).tolist()))


def _looked_up(node: Node, indices: Value, factors: Array) -> Value | None:
    if (factors == 1).all():
        return None
    columns = p.gather(layers.weights_of(node) * factors[:, None], indices, axis=1)
    last = columns.ndim - 1
    rows = p.transpose(columns, axes=(*range(1, last + 1), 0)) * (1 / factors)
    return p.transpose(rows, axes=(last, *range(last)))  # type: ignore[no-any-return]


def rescaled(
    program: Program, classes: ChannelClasses, factors: Array
) -> tuple[Program, dict[Value, Value]]:
    """With each channel divided by its class's factor. Also gives the new value for each old."""

    def factors_of(value: Value) -> Array:
        return np.asarray(factors[classes.of(value)] if classes.has(value) else np.ones(1), FLOAT32)

    def rule(node: Node, operands: list[Any]) -> Any:
        if channels.reads_columns(node) and (rows := classes.rows_of(node.inputs[0])) is not None:
            return _looked_up(node, operands[1], factors[rows].astype(FLOAT32))
        if len(node.outputs) != 1 or not classes.has(node.output):
            return None
        after, place = factors_of(node.output), channels.constant_operand(node)
        before = factors_of(node.inputs[0 if place is None else 1 - place])
        if (before == 1).all() and (after == 1).all():
            return None
        if classes.can_rescale(node):
            operands[1] = layers.rows_multiplied(node, before) / after
            if operands[2] is not None and operands[2].array is not None:
                operands[2] = operands[2].array / after
        elif channels.has_free_gain(node):
            gain, bias = operands[1:]
            operands[1] = (1 if gain is None else gain.array) / after
            operands[2] = None if bias is None else bias.array / after
        elif place is not None:
            multiplies = node.primitive is p.multiply
            operands[place] = operands[place].array * (before if multiplies else 1) / after
            idle = multiplies and np.allclose(operands[place], 1, 1e-6, 0)
            if idle and operands[1 - place].shape == node.output.shape:
                return operands[1 - place]
        return apply(node, operands)[0]

    result, mapped = rewrite_program(program, rule)
    for old, new in mapped.items():
        if old.label and (factors_of(old) != 1).any():
            # A flattened image tells nothing new, and its factors would take much of a small file.
            hidden = old.made_by(p.reshape)
            set_label(new, None if hidden else _scaled_label(old.label, factors_of(old)))
    return result, mapped


def _balanced(program: Program, ranges: Ranges) -> tuple[Program, Ranges]:
    classes = ChannelClasses(program)
    factors = _Balancer(program, classes, ranges).run()
    if (factors == 1).all():
        return program, ranges
    result, mapped = rescaled(program, classes, factors)
    return result, {mapped[x]: each / factors[classes.of(x)] for x, each in ranges.items()}


def _with_steps(program: Program, ranges: Ranges) -> Program:
    """Balances by a multiplication where no layer can: after an input, say, or a GELU."""
    classes, steps = ChannelClasses(program), {}
    for x, readers in layer_inputs(program).items():
        own = all(classes.can_rescale(node) and not classes.is_shared(node) for node in readers)
        if own and x in ranges:
            norms = _row_norms(readers, [1] * len(readers))
            factors = balance.worth_a_step(ranges[x], norms, _all_depthwise(readers))
            if factors is not None:
                steps[x] = factors
    made: dict[Value, Value] = {}

    def rule(node: Node, operands: list[Any]) -> Any:
        if not layers.is_layer(node) or (x := node.inputs[0]) not in steps:
            return None
        if x not in made:
            made[x] = operands[0] * (1 / steps[x])
        return apply(node, [made[x], layers.rows_multiplied(node, steps[x]), *operands[2:]])[0]

    return rewrite_program(program, rule)[0] if steps else program


def equalized(program: Program, ranges: Ranges) -> Program:
    """`ranges` are measured, for each of `layer_inputs`."""
    return _with_steps(*_balanced(program, ranges))


def _guessed_ranges(graph: Graph, classes: ChannelClasses) -> Array:
    """By class, as if the layers that make the channels had inputs of size 1. 0 if unknown."""
    guesses = np.zeros(len(classes))
    for node in graph.nodes:
        if classes.can_rescale(node):
            weights = layers.weights_of(node)
            columns = weights.reshape(-1, weights.shape[-1])
            size = np.sqrt(np.einsum("kn,kn->n", columns, columns, dtype=np.float64))
        elif channels.has_free_gain(node) and classes.has(node.output):
            size = np.abs(np.ones(1) if node.inputs[1] is None else node.inputs[1].array)
        else:
            continue
        bias = node.inputs[2]
        offset = 0 if bias is None or bias.array is None else np.abs(bias.array)
        np.maximum.at(guesses, classes.of(node.output), size + offset / 3)
    guesses[FIXED] = 0
    return guesses


def equalized_without_data(program: Program) -> Program:
    """With ranges that are guessed from the weights, and never at the price of another step."""
    classes = ChannelClasses(program)
    guesses = np.max([_guessed_ranges(graph, classes) for graph in program.signatures.values()], 0)
    known = [x for x in layer_inputs(program) if classes.has(x) and FIXED not in classes.of(x)]
    return _balanced(program, {x: guesses[classes.of(x)] for x in known})[0]
