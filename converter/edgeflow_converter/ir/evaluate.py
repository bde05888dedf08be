"""Running a graph on the primitives' NumPy references."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from edgeflow_converter.errors import OperandError
from edgeflow_converter.ir.graph import Graph
from edgeflow_converter.ir.types import Array
from edgeflow_converter.ir.value import Node, Value, constant


def evaluate(
    graph: Graph,
    arguments: Sequence[ArrayLike],
    observe: Callable[[Node, tuple[Array, ...]], None] | None = None,
) -> list[Array]:
    """The graph's outputs, for one argument for each of its inputs, states included."""
    arrays = dict(zip(graph.inputs, map(np.asarray, arguments), strict=True))
    remaining = Counter({value: len(users) for value, users in graph.users.items()})

    def take(value: Value) -> Array:
        if value.array is not None:
            return value.array
        remaining[value] -= 1
        return arrays[value] if remaining[value] else arrays.pop(value)

    for node in graph.nodes:
        results = evaluate_node(node, [None if x is None else take(x) for x in node.inputs])
        arrays.update(zip(node.outputs, results, strict=True))
        if observe:
            observe(node, results)
    return [take(value) for value in graph.outputs]


def evaluate_node(node: Node, operands: Sequence[Array | None]) -> tuple[Array, ...]:
    """One node on arrays, whose shapes are checked first, as the runtime would check them."""
    try:
        node.primitive.infer(
            [None if x is None else constant(x) for x in operands], node.attributes
        )
        return node.primitive.evaluate(operands, node.attributes)
    except OperandError as error:
        if not node.layer:
            raise
        raise OperandError(f'in "{node.layer}": {error}') from None


def constant_of(value: Value) -> Array | None:
    """The value's array if it depends on constants alone, computing it where need be."""
    if value.array is not None:
        return value.array
    pending, seen = [value], set()
    while pending:
        each = pending.pop()
        if each.array is None and each not in seen:
            if each.node is None:
                return None
            seen.add(each)
            pending.extend(x for x in each.node.inputs if x is not None)
    return evaluate(Graph((), (value,)), [])[0]
