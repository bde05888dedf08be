"""Control flow from Python functions, which may use outer operands.

The operand of highest priority does the tracing, so pass at least one of the kind that is in use.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeAlias

from edgeflow_converter import primitives as p
from edgeflow_converter.compose.arrays import OperandLike
from edgeflow_converter.errors import OperandError
from edgeflow_converter.ir import AnyOperand, Array, Graph, Operand, TensorType, Value, constant
from edgeflow_converter.ir.loops import loop_body

# It is called with one operand for each of its subgraph's parameters.
Body: TypeAlias = Callable[..., Sequence[OperandLike]]


def _operands(values: Sequence[OperandLike]) -> list[Operand]:
    return [x if isinstance(x, Operand) else constant(x) for x in values]


def _tracing_class(operands: Sequence[Operand]) -> type[Operand]:
    return type(max(operands, key=lambda x: x.priority))


def cond(
    flag: AnyOperand, if_true: Body, if_false: Body, *, any_rank: bool = False
) -> tuple[AnyOperand, ...]:
    """The results of one of two functions of no arguments.

    Their ranks must agree, unless `any_rank` is set, which is for results that no node will read.
    """
    tracer = _tracing_class(_operands([flag]))
    (first, first_used), (second, second_used) = (tracer.trace(f, []) for f in (if_true, if_false))
    for a, b in zip(first.outputs, second.outputs, strict=False):
        if a.ndim != b.ndim and not any_rank:
            raise OperandError(f"cond: the branches' {a.type} and {b.type} differ in type or rank")

    def unused(graph: Graph) -> tuple[Value, ...]:
        return tuple(x.stand_in() for x in graph.inputs)

    return p.cond(
        flag,
        *first_used,
        *second_used,
        if_true=Graph(first.inputs + unused(second), first.outputs),
        if_false=Graph(unused(first) + second.inputs, second.outputs),
    )


def while_loop(
    flag: AnyOperand | Array | bool, body: Body, initial: Sequence[AnyOperand | Array]
) -> tuple[AnyOperand, ...]:
    """While the flag holds: flag, *carried, *emitted = body(*carried). Gives carried and emitted.

    The body is traced again, with those sizes free, while it changes a carried value's sizes.
    """
    carried = _operands(initial)
    tracer = _tracing_class(_operands([flag]) + carried)
    captured: list[Operand] = []

    def traced(types: list[TensorType]) -> Graph:
        graph, captured[:] = tracer.trace(body, types)
        return graph

    graph = loop_body([TensorType(x.dtype, x.shape) for x in carried], traced, may_not_run=False)
    return p.while_loop.apply(flag, *carried, *captured, body=graph, carried=len(carried))


def scan(
    body: Body,
    initial: Sequence[OperandLike],
    sequences: Sequence[AnyOperand],
    *,
    reverse: bool = False,
) -> tuple[AnyOperand, ...]:
    """Along axis 0: *carried, *emitted = body(*carried, *items). Gives carried and emitted."""
    carried, scanned = _operands(initial), _operands(sequences)
    types = [TensorType(x.dtype, x.shape) for x in carried]
    types += [TensorType(x.dtype, x.shape[1:]) for x in scanned]
    graph, captured = _tracing_class(carried + scanned).trace(body, types)
    counts = {"carried": len(carried), "scanned": len(scanned)}
    return p.scan.apply(*carried, *scanned, *captured, body=graph, reverse=reverse, **counts)
