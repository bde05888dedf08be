"""Which channels of which tensors can only be rescaled together.

A channel is an index of the last axis. Dividing one by a positive number leaves a model's function
alone if the layer that makes it divides too, the layers that read it multiply, and every step
between them, such as ReLU or pooling, commutes with the division.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.ir import Array, Node, Program, Value
from edgeflow_converter.ir.equality import ArraySet
from edgeflow_converter.ir.types import FLOAT32
from edgeflow_converter.passes.matching import either_order, integers_of, scalar_of
from edgeflow_converter.primitives import Activation
from edgeflow_converter.quantization import layers

# The class of the channels that must stay as they are.
FIXED = 0


def width_of(value: Value | None) -> int:
    """How many channels a tensor has that is computed at run time; else 0."""
    if value is None or value.array is not None or value.dtype != FLOAT32 or not value.shape:
        return 0
    return value.shape[-1] if isinstance(value.shape[-1], int) else 0


def commutes_with_scaling(attributes: Mapping[str, Any]) -> bool:
    if attributes["activation"] == Activation.CLAMP:
        return all(x == 0 or math.isinf(x) for x in (attributes["alpha"], attributes["beta"]))
    return attributes["activation"] in (Activation.NONE, Activation.LEAKY_RELU)


class ConstantStep(NamedTuple):
    """x plus, minus or times a constant, which is the node's operand `name`."""

    x: Value
    constant: Array
    name: str


def constant_step(node: Node) -> ConstantStep | None:
    """A sum or product with a constant for each channel. That constant can absorb a rescaling."""
    if node.primitive in (p.add, p.subtract, p.multiply):
        for name, (constant, x) in zip(("x", "y"), either_order(node), strict=True):
            fits = width_of(x) == width_of(node.output) > 0
            if fits and constant.array is not None and all(n == 1 for n in constant.shape[:-1]):
                return ConstantStep(x, constant.array, name)
    return None


def _is_fixed_or_absent(value: Value | None) -> bool:
    return value is None or value.array is not None


def has_free_gain(node: Node) -> bool:
    """Whether it is a layer norm whose gain and bias can absorb a rescaling of its result."""
    if node.primitive is not p.layer_norm:
        return False
    return _is_fixed_or_absent(node.operands.gain) and _is_fixed_or_absent(node.operands.bias)


def reads_columns(node: Node) -> bool:
    """Whether it looks up a tied embedding. A multiplication after it can undo a rescaling."""
    is_lookup = node.primitive is p.gather and layers.weights_name(node) is not None
    return is_lookup and node.attributes["axis"] == 1


def _keeps_channels(node: Node) -> bool:
    """Whether each channel of the result is made from the same channel of the first operand."""
    x = node.first_input
    last = x.ndim - 1
    match node.primitive:
        case p.max_pool | p.average_pool | p.negate | p.absolute | p.prelu:
            return True
        case p.activation:
            return commutes_with_scaling(node.attributes)
        case p.reduce_mean | p.reduce_sum | p.reduce_max | p.reduce_min:
            axes = integers_of(node.operands.axes)
            return axes is not None and all(axis % x.ndim != last for axis in axes)
        case p.transpose:
            return bool(node.attributes["axes"][-1] == last)
        case p.gather | p.interpolate:
            return bool(node.attributes["axis"] != last)
        case p.pad:
            borders = integers_of(node.operands.before), integers_of(node.operands.after)
            filled = (
                node.attributes["mode"] == p.PadMode.CONSTANT
                and scalar_of(node.operands.value) != 0
            )
            return not filled and all(border and not border[-1] for border in borders)
        case p.strided_slice:
            steps = integers_of(node.operands.steps)
            return bool(steps and steps[-1] == 1)
    return False


class ChannelClasses:
    """Sorts the channels of a program's tensors and weights into classes that share one factor."""

    def __init__(self, program: Program) -> None:
        self._numbers: dict[Hashable, Array] = {}
        self._count = FIXED + 1
        self._pairs: list[tuple[Array, Array]] = []
        self._arrays = ArraySet()
        # For each array of weights, the layers that use it; None for a use of another kind.
        self._uses: dict[int, list[Node | None]] = defaultdict(list)
        self._looked_up: set[int] = set()
        nodes = [node for graph in program.signatures.values() for node in graph.nodes]
        self._note_uses(program, set(nodes))
        for graph in program.signatures.values():
            self._fix(*graph.inputs, *graph.outputs)
        for node in nodes:
            scaled = self._link(node)
            if node.primitive is not p.shape_of:
                self._fix(*(x for x in (*node.inputs, *node.outputs) if x not in scaled))
                self._fix(*self._repeated(node, scaled))
        self._classes = self._resolved()

    def __len__(self) -> int:
        return self._count

    def of(self, value: Value) -> Array:
        return np.asarray(self._classes[self._numbers[value]])

    def has(self, value: Value | None) -> bool:
        return value in self._numbers

    def can_rescale(self, node: Node) -> bool:
        """Whether this is a layer whose weights can change without a second copy of them."""
        return layers.is_layer(node) and None not in self._uses[self._key(node.operands.weights)]

    def is_shared(self, node: Node) -> bool:
        key = self._key(node.operands.weights)
        return len(self._uses[key]) > 1 or key in self._looked_up

    def rows_of(self, table: Value) -> Array | None:
        """For a table that is also a dense layer's weights, the classes of that layer's inputs."""
        numbers = self._numbers.get(((self._key(table), table.shape[0]), "rows"))
        return None if numbers is None else np.asarray(self._classes[numbers])

    def _key(self, weights: Value) -> int:
        assert weights.array is not None
        return id(self._arrays.add(weights.array))

    def _note_uses(self, program: Program, outermost: set[Node]) -> None:
        for node in layers.all_nodes(program):
            plain = node in outermost and layers.is_layer(node) and width_of(node.operands.x)
            if node in outermost and reads_columns(node):
                self._looked_up.add(self._key(node.operands.x))
                continue
            for place, x in enumerate(node.inputs):
                if x is not None and x.array is not None and x.ndim >= 2:
                    is_weights = plain and place == node.primitive.place_of("weights")
                    self._uses[self._key(x)].append(node if is_weights else None)

    def _numbered(self, key: Hashable, width: int) -> Array:
        if key not in self._numbers:
            self._numbers[key] = np.arange(self._count, self._count + width)
            self._count += width
        return self._numbers[key]

    def _channels(self, value: Value) -> Array:
        return self._numbered(value, width_of(value))

    def _fix(self, *values: Value | None) -> None:
        for value in values:
            if value is not None and width_of(value):
                self._pairs.append((self._channels(value), np.full(width_of(value), FIXED)))

    def _join(self, first: Array, second: Array) -> None:
        """The shorter repeats along the longer, as an image's channels do once it is flattened."""
        width = max(len(first), len(second))
        self._pairs.append((np.resize(first, width), np.resize(second, width)))

    @staticmethod
    def _repeated(node: Node, scaled: list[Value]) -> list[Value]:
        """Operands with one use that passes a scale on and one that does not, as in x * x."""
        return [x for x in scaled if node.inputs.count(x) > scaled.count(x)]

    def _link(self, node: Node) -> list[Value]:
        """Joins the channels that the node ties together. Gives the values that it lets scale."""
        if len(node.outputs) != 1 or not width_of(y := node.output) or not node.inputs:
            return []
        if self.can_rescale(node):
            return self._link_layer(node)
        if has_free_gain(node):
            self._channels(y)
            return [y]
        if step := constant_step(node):
            x = step.x
            pair = self._channels(x), self._channels(y)
            if node.primitive is not p.multiply:
                self._join(*pair)
            return [x, y]
        sources = self._sources(node)
        if not sources or not all(map(width_of, sources)):
            return []
        if node.primitive is p.concatenate and node.attributes["axis"] == y.ndim - 1:
            self._join(np.concatenate(list(map(self._channels, sources))), self._channels(y))
        else:
            for x in sources:
                self._join(self._channels(x), self._channels(y))
        return [*sources, y]

    @staticmethod
    def _sources(node: Node) -> list[Value]:
        """The operands whose scale the result takes on."""
        x, width = node.first_input, width_of(node.output)
        if node.primitive is p.concatenate:
            return list(node.inputs)
        if node.primitive is p.reshape:
            return [x] if width_of(x) and width % width_of(x) == 0 else []
        if node.primitive in (p.add, p.subtract, p.maximum, p.minimum):
            return list(node.inputs) if all(width_of(x) == width for x in node.inputs) else []
        if node.primitive is p.multiply:
            # In x * gate, only x passes its scale on. The gate is the one that is computed later.
            wide = [x for x in node.inputs if width_of(x) == width]
            return sorted(wide, key=lambda x: x.serial)[:1]
        return [x] if width_of(x) == width and _keeps_channels(node) else []

    def _link_layer(self, node: Node) -> list[Value]:
        x, bias, residual = node.operands.x, node.operands.bias, node.operands.residual
        y, weights_key = node.output, self._key(node.operands.weights)
        key = weights_key, width_of(x)
        self._join(self._channels(x), self._numbered((key, "rows"), width_of(x)))
        self._join(self._channels(y), self._numbered((key, "columns"), width_of(y)))
        free = commutes_with_scaling(node.attributes) and _is_fixed_or_absent(bias)
        free = free and weights_key not in self._looked_up
        if not free or (residual is not None and not width_of(residual)):
            return [x]
        if residual is None:
            return [x, y]
        self._join(self._channels(residual), self._channels(y))
        return [x, residual, y]

    def _resolved(self) -> Array:
        """A union-find over whole arrays: for each number, the lowest that it is joined to."""
        lowest = np.arange(self._count)
        first, second = np.concatenate([np.zeros((2, 0), int), *map(np.stack, self._pairs)], 1)
        while (lowest[first] != lowest[second]).any():
            ends = lowest[first], lowest[second]
            np.minimum.at(lowest, np.maximum(*ends), np.minimum(*ends))
            while (lowest[lowest] != lowest).any():
                lowest = lowest[lowest]
        return lowest
