"""The narrow form of each array of weights: made once, however many layers use the array."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import numpy as np

from edgeflow_converter.ir import Array, Node, Program, Value
from edgeflow_converter.ir.equality import ArraySet
from edgeflow_converter.quantization import layers, rounding
from edgeflow_converter.quantization.compensation import Moments, compensated_int4
from edgeflow_converter.quantization.rounding import Rounded

_Form = TypeVar("_Form")
_MINOR_SHARE = 0.01


class Weights:
    def __init__(self, program: Program) -> None:
        # Of layers' inputs, where calibration has measured them.
        self.moments: dict[Value, Moments] = {}
        self._arrays = ArraySet()
        self._forms: dict[Hashable, Any] = {}
        self._users: dict[int, list[Node]] = defaultdict(list)
        for node in layers.weighted_nodes(program):
            self._users[self._key(node)].append(node)
        self._elements = sum(layers.weights_of(node).size for node, *_ in self._users.values())

    def _key(self, node: Node) -> int:
        return id(self._arrays.add(layers.weights_of(node)))

    def _form(self, array: Array, name: Hashable, make: Callable[[], _Form]) -> _Form:
        key = (id(self._arrays.add(array)), name)
        if key not in self._forms:
            self._forms[key] = make()
        return self._forms[key]  # type: ignore[no-any-return]

    def sharers(self, node: Node) -> list[Node]:
        """All the nodes with this node's weights."""
        return self._users[self._key(node)]

    def groups(self) -> list[list[Node]]:
        """The nodes of each array. They are quantized together, or the file would hold it twice."""
        return list(self._users.values())

    def is_minor(self, array: Array) -> bool:
        """Whether it is so small a part of the model that fewer bits would risk more than save."""
        return array.size < _MINOR_SHARE * self._elements

    def is_roundable(self, node: Node) -> bool:
        weights = layers.weights_of(node)
        return self._form(weights, "finite", lambda: bool(np.isfinite(weights).all()))

    def float16(self, array: Array) -> Value | None:
        halves = self._form(array, "float16", lambda: rounding.to_float16(array))
        return None if halves is None else rounding.widened(halves)

    def int8(self, node: Node, least_scales: Array | float = 0.0) -> Rounded:
        weights, axis = layers.weights_of(node), layers.output_axis(node)
        name = ("int8", axis, np.asarray(least_scales).tobytes())
        return self._form(weights, name, lambda: rounding.to_int8(weights, axis, least_scales))

    def int4(self, node: Node) -> Rounded:
        weights = layers.weights_of(node)

        def make() -> Rounded:
            inputs = {each.operands.x for each in self.sharers(node)}
            matrix = layers.as_matrix(node)
            # An input may have been measured for another layer, whose window is smaller.
            known = [
                moments
                for x, moments in self.moments.items()
                if x in inputs and x.shape[-1] == len(matrix)
            ]
            return compensated_int4(matrix, known) if known else rounding.to_int4(matrix)

        return self._form(weights, "int4", make)
