"""Lowering rules of control flow. Each subgraph takes and gives the code of the first fault."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypeVar

import jax
import jax.numpy as jnp
from jax import lax

from edgeflow.xla.lowering import Lowered, faults, lower, lowers, require
from edgeflow_converter import primitives as p
from edgeflow_converter.errors import OperandError
from edgeflow_converter.ir import Graph

Result = TypeVar("Result")
# The code of the first fault, and a subgraph's values.
_Carry: TypeAlias = tuple[jax.Array, list[Lowered]]


def _within(code: jax.Array, graph: Graph, arguments: Sequence[Lowered]) -> _Carry:
    faults.get().code = code
    results = lower(graph, arguments)
    return faults.get().code, results


def _of_fixed_shapes(
    construct: Callable[..., Result], *arguments: object, **options: Any
) -> Result:
    try:
        return construct(*arguments, **options)
    except TypeError as error:
        reason = str(error).splitlines()[0]
        raise OperandError(f"XLA needs one shape in every branch and step: {reason}") from None


@lowers(p.check)
def _check(x: Lowered, flag: Lowered, *, message: str) -> Lowered:
    require(flag, message)
    return x


@lowers(p.cond)
def _cond(flag: Lowered, *operands: Lowered, if_true: Graph, if_false: Graph) -> Sequence[Lowered]:
    if not isinstance(flag, jax.Array):
        return lower(if_true if flag else if_false, operands)
    state = faults.get()
    branches = (lambda code, g=graph: _within(code, g, operands) for graph in (if_true, if_false))
    state.code, results = _of_fixed_shapes(lax.cond, flag, *branches, state.code)
    return results


@lowers(p.scan)
def _scan(
    *operands: Lowered, body: Graph, carried: int, scanned: int, reverse: bool
) -> Sequence[Lowered]:
    def step(before: _Carry, items: Sequence[Lowered]) -> tuple[_Carry, list[Lowered]]:
        code, values = before
        code, results = _within(code, body, [*values, *items, *operands[carried + scanned :]])
        return (code, results[:carried]), results[carried:]

    state = faults.get()
    start, sequences = (state.code, list(operands[:carried])), operands[carried : carried + scanned]
    (state.code, values), emitted = _of_fixed_shapes(
        lax.scan, step, start, sequences, reverse=reverse
    )
    return [*values, *emitted]


def _unrolled(
    flag: Lowered, operands: Sequence[Lowered], body: Graph, carried: int
) -> list[Lowered]:
    """A loop that emits. Its length is a shape, so it must not depend on the data."""
    values, steps = list(operands[:carried]), []
    while not isinstance(flag, jax.Array) and flag:
        flag, *results = lower(body, [*values, *operands[carried:]])
        values = results[:carried]
        steps.append(results[carried:])
    if isinstance(flag, jax.Array):
        raise OperandError("on XLA, the gradient of a while_loop needs a fixed maximum_iterations")
    if steps:
        return [*values, *(jnp.stack(column) for column in zip(*steps, strict=True))]
    code = faults.get().code
    examples = _within(code, body, operands)[1][1 + carried :]
    faults.get().code = code
    return [*values, *(jnp.zeros((0, *y.shape), y.dtype) for y in examples)]


@lowers(p.while_loop)
def _while_loop(flag: Lowered, *operands: Lowered, body: Graph, carried: int) -> Sequence[Lowered]:
    if len(body.outputs) > 1 + carried:
        return _unrolled(flag, operands, body, carried)

    def step(before: _Carry) -> _Carry:
        code, (_, *values) = before
        return _within(code, body, [*values, *operands[carried:]])

    state = faults.get()
    start = state.code, [flag, *operands[:carried]]
    state.code, (_, *values) = _of_fixed_shapes(lax.while_loop, lambda now: now[1][0], step, start)
    return values
