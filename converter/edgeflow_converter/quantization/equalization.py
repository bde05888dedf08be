"""Evening out the channels that share one scale, without changing what the model computes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.ir import Array, Graph, Label, Node, Program, Value
from edgeflow_converter.ir.rebuilder import set_label
from edgeflow_converter.ir.rewrite import Inputs, Results, apply, rewrite_program
from edgeflow_converter.ir.types import FLOAT32
from edgeflow_converter.quantization import balance, channels, layers
from edgeflow_converter.quantization.channels import FIXED, ChannelClasses

# For each tensor, the largest magnitude in each of its channels.
Ranges = Mapping[Value, Array]

# By how much the predicted noise must fall for a tensor to be rescaled.
_LEAST_GAIN = 1.5


def layer_inputs(program: Program) -> dict[Value, list[Node]]:
    """The tensors that layers read, in order, each with its readers."""
    readers = defaultdict(list)
    for graph in program.signatures.values():
        for node in graph.nodes:
            if layers.is_layer(node) and channels.width_of(node.operands.x):
                readers[node.operands.x].append(node)
    return dict(readers)


def _row_norms(readers: Sequence[Node], column_factors: Sequence[Array | int]) -> Array:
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
    """Picks the factors from the last layer to the first.

    The later layers are then balanced already, so the norm of a row of weights shows how much its
    channel matters to the result.
    """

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


def _divided(value: Value | None, factors: Array) -> Array | Value | None:
    """A constant divided by the factors. Any other operand stays as it is."""
    return value if value is None or value.array is None else value.array / factors


def _looked_up(node: Node, indices: Value, factors: Array) -> Value | None:
    if (factors == 1).all():
        return None
    columns = p.gather(layers.weights_of(node) * factors[:, None], indices, axis=1)
    last = columns.ndim - 1
    rows = p.transpose(columns, axes=(*range(1, last + 1), 0)) * (1 / factors)
    return p.transpose(rows, axes=(last, *range(last)))


def rescaled(
    program: Program, classes: ChannelClasses, factors: Array
) -> tuple[Program, dict[Value, Value]]:
    """With each channel divided by its class's factor. Also gives the new value for each old."""

    def factors_of(value: Value) -> Array:
        return np.asarray(factors[classes.of(value)] if classes.has(value) else np.ones(1), FLOAT32)

    def rule(node: Node, inputs: Inputs) -> Results:
        new = node.named(inputs)
        if channels.reads_columns(node) and (rows := classes.rows_of(node.operands.x)) is not None:
            return _looked_up(node, new.indices, factors[rows].astype(FLOAT32))
        if len(node.outputs) != 1 or not classes.has(node.output):
            return None
        step = channels.constant_step(node)
        before, after = factors_of(step.x if step else node.first_input), factors_of(node.output)
        if (before == 1).all() and (after == 1).all():
            return None
        if classes.can_rescale(node):
            weights = layers.rows_multiplied(node, before) / after
            return apply(node, inputs, weights=weights, bias=_divided(new.bias, after))
        if channels.has_free_gain(node):
            gain = 1 / after if new.gain is None else _divided(new.gain, after)
            return apply(node, inputs, gain=gain, bias=_divided(new.bias, after))
        if step is None:
            return None
        if node.primitive is not p.multiply:
            return apply(node, inputs, **{step.name: step.constant / after})
        constant, x = step.constant * before / after, new.y if step.name == "x" else new.x
        if np.allclose(constant, 1, rtol=1e-6, atol=0) and x.shape == node.output.shape:
            return x
        return apply(node, inputs, **{step.name: constant})

    result, mapped = rewrite_program(program, rule)
    for old, new in mapped.items():
        if old.label and (factors_of(old) != 1).any():
            # A reshape loses its label: it repeats the tensor before it, and a flattened image's
            # many factors would take up much of a small file.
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


def _with_multiplications(program: Program, ranges: Ranges) -> Program:
    """Balances by a multiplication where no layer can: after an input, say, or a GELU."""
    classes, steps = ChannelClasses(program), {}
    for x, readers in layer_inputs(program).items():
        own = all(classes.can_rescale(node) and not classes.is_shared(node) for node in readers)
        if own and x in ranges:
            norms = _row_norms(readers, [1] * len(readers))
            factors = balance.factors_worth_multiplying(ranges[x], norms, _all_depthwise(readers))
            if factors is not None:
                steps[x] = factors
    made: dict[Value, Value] = {}

    def rule(node: Node, operands: Inputs) -> Results:
        if not layers.is_layer(node) or (x := node.operands.x) not in steps:
            return None
        if x not in made:
            made[x] = node.named(operands).x * (1 / steps[x])
        return apply(node, operands, x=made[x], weights=layers.rows_multiplied(node, steps[x]))

    return rewrite_program(program, rule)[0] if steps else program


def equalized(program: Program, ranges: Ranges) -> Program:
    """`ranges` are measured, for each of `layer_inputs`."""
    return _with_multiplications(*_balanced(program, ranges))


def _guessed_ranges(graph: Graph, classes: ChannelClasses) -> Array:
    """A range for each class, assuming that every layer's inputs are about 1 in size; else 0."""
    guesses = np.zeros(len(classes))
    for node in graph.nodes:
        if classes.can_rescale(node):
            weights = layers.weights_of(node)
            columns = weights.reshape(-1, weights.shape[-1])
            size = np.sqrt(np.einsum("kn,kn->n", columns, columns, dtype=np.float64))
        elif channels.has_free_gain(node) and classes.has(node.output):
            gain = node.operands.gain
            size = np.ones(1) if gain is None or gain.array is None else np.abs(gain.array)
        else:
            continue
        bias = node.operands.bias
        offset = 0 if bias is None or bias.array is None else np.abs(bias.array)
        np.maximum.at(guesses, classes.of(node.output), size + offset / 3)
    guesses[FIXED] = 0
    return guesses


def equalized_without_data(program: Program) -> Program:
    """With ranges that are guessed from the weights, and without adding any multiplication."""
    classes = ChannelClasses(program)
    guesses = np.max([_guessed_ranges(graph, classes) for graph in program.signatures.values()], 0)
    known = [x for x in layer_inputs(program) if classes.has(x) and FIXED not in classes.of(x)]
    return _balanced(program, {x: guesses[classes.of(x)] for x in known})[0]
