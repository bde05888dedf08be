"""Deriving a subgraph's parameters from the operands of the node that runs it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.ir import Graph, Primitive, TensorType, Value
from edgeflow_converter.ir.loops import loop_body
from edgeflow_converter.ir.types import INT64


def first_captured(attributes: Mapping[str, Any]) -> int:
    """The first parameter of a subgraph that is the same outer value at every step."""
    return int(attributes.get("carried", 0) + attributes.get("scanned", 0))


def arguments_of(primitive: Primitive, operands: Sequence[Value]) -> Sequence[Value]:
    """The operands that a subgraph's parameters stand for: all but a condition."""
    return operands if primitive is p.scan else operands[1:]


def _loop_body(
    carried: Sequence[Value], captured: Sequence[Value], build: Callable[[list[Value]], Graph]
) -> Graph:
    def with_captured(types: list[TensorType]) -> Graph:
        return build([*map(Value, types), *(x.stand_in() for x in captured)])

    return loop_body([x.type for x in carried], with_captured, may_not_run=True)


def build_subgraph(
    primitive: Primitive,
    operands: Sequence[Value],
    attributes: Mapping[str, Any],
    build: Callable[[list[Value]], Graph],
) -> Graph:
    """Calls `build` on new parameters, of which all is known that holds at every step."""
    arguments = arguments_of(primitive, operands)
    carried, start = attributes.get("carried", 0), first_captured(attributes)
    if primitive is p.while_loop:
        return _loop_body(arguments[:carried], arguments[start:], build)
    return build(
        [
            *(Value(x.type) for x in arguments[:carried]),
            *(Value(TensorType(x.dtype, x.shape[1:])) for x in arguments[carried:start]),
            *(x.stand_in() for x in arguments[start:]),
        ]
    )


def failing_branch(branch: Graph, arguments: Sequence[Value], reason: str) -> Graph:
    """Stands for a branch that is not valid for these arguments: an error only if it is taken."""
    shapes = (tuple(s if isinstance(s, int) else 0 for s in y.shape) for y in branch.outputs)
    outputs = (
        p.broadcast(p.check(np.zeros((), y.dtype), False, message=reason), np.array(shape, INT64))
        for y, shape in zip(branch.outputs, shapes, strict=True)
    )
    return Graph(tuple(x.stand_in() for x in arguments), tuple(outputs))
