"""Control flow from Python functions, which may use outer operands.

The operand of highest priority does the tracing, so pass at least one of the kind that is in use.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from edgeflow_converter import primitives as p
from edgeflow_converter.errors import OperandError
from edgeflow_converter.ir import Graph, Operand, TensorType, Value, constant
from edgeflow_converter.ir.loops import loop_body

Body: TypeAlias = Callable[..., Sequence[Any]]


def _operands(values: Sequence[Any]) -> list[Operand]:
    return [x if isinstance(x, Operand) else constant(x) for x in values]


def _kind(operands: Sequence[Operand]) -> type[Operand]:
    return type(max(operands, key=lambda x: x.priority))


def cond(flag: Any, if_true: Body, if_false: Body, *, any_rank: bool = False) -> tuple[Any, ...]:
    """The results of one of two functions of no arguments.

    Their ranks must agree, but with `any_rank`, which is for results that no node will read.
    """
    kind = _kind(_operands([flag]))
    (first, first_used), (second, second_used) = (kind.trace(f, []) for f in (if_true, if_false))
    for a, b in zip(first.outputs, second.outputs, strict=False):
        if a.ndim != b.ndim and not any_rank:
            raise OperandError(f"cond: the branches' {a.type} and {b.type} differ in type or rank")

    def unused(graph: Graph) -> tuple[Value, ...]:
        return tuple(x.stand_in() for x in graph.inputs)

    results: tuple[Any, ...] = p.cond(
        flag,
        *first_used,
        *second_used,
        if_true=Graph(first.inputs + unused(second), first.outputs),
        if_false=Graph(unused(first) + second.inputs, second.outputs),
    )
    return results


def while_loop(flag: Any, body: Body, initial: Sequence[Any]) -> tuple[Any, ...]:
    """While the flag holds: flag, *carried, *emitted = body(*carried). Gives carried and emitted.

    The body is traced again, with those sizes free, while it changes a carried value's sizes.
    """
    carried = _operands(initial)
    kind = _kind(_operands([flag]) + carried)
    captured: list[Operand] = []

    def traced(types: list[TensorType]) -> Graph:
        graph, captured[:] = kind.trace(body, types)
        return graph

    graph = loop_body([TensorType(x.dtype, x.shape) for x in carried], traced, may_not_run=False)
    return tuple(p.while_loop(flag, *carried, *captured, body=graph, carried=len(carried)))


def scan(
    body: Body, initial: Sequence[Any], sequences: Sequence[Any], *, reverse: bool = False
) -> tuple[Any, ...]:
    """Along the first axis: *carried, *emitted = body(*carried, *items). Gives both kinds."""
    carried, scanned = _operands(initial), _operands(sequences)
    types = [TensorType(x.dtype, x.shape) for x in carried]
    types += [TensorType(x.dtype, x.shape[1:]) for x in scanned]
    graph, captured = _kind(carried + scanned).trace(body, types)
    counts = {"carried": len(carried), "scanned": len(scanned)}
    return tuple(p.scan(*carried, *scanned, *captured, body=graph, reverse=reverse, **counts))
