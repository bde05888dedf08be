"""Control flow. Opcodes 100 to 109. `compose.control` builds these from Python functions.

A subgraph sees only its own inputs, so the outer values that it needs come as the last operands.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from edgeflow_converter.ir import dims
from edgeflow_converter.ir.dims import Shape
from edgeflow_converter.ir.evaluate import evaluate
from edgeflow_converter.ir.facts import (
    EVERY_TYPE,
    IntegerForm,
    Kind,
)
from edgeflow_converter.ir.graph import Graph
from edgeflow_converter.ir.primitive import MultiResult, Primitive
from edgeflow_converter.ir.rewrite import inline
from edgeflow_converter.ir.signature import (
    PlannedFlag,
)
from edgeflow_converter.ir.types import BOOL, Array, TensorType, Typed
from edgeflow_converter.ir.value import Value, constant
from edgeflow_converter.primitives import axes
from edgeflow_converter.primitives.checks import require, require_compatible, unify

__all__ = ["check", "cond", "scan", "while_loop"]


def _require_flag(flag: Typed) -> None:
    require(flag.dtype == BOOL and flag.shape == (), "the condition must be a bool scalar")


def _result_types(graph: Graph, arguments: Sequence[TensorType]) -> list[TensorType]:
    """The types that a subgraph gives. Its symbols are those of the graph that it was traced in."""
    require(len(graph.inputs) == len(arguments), "the subgraph takes another number of operands")
    for parameter, argument in zip(graph.inputs, arguments, strict=True):
        require_compatible(parameter.type, argument)
    return [y.type for y in graph.outputs]


def _types(operands: Sequence[Typed]) -> list[TensorType]:
    return [TensorType(x.dtype, x.shape) for x in operands]


def _either(a: TensorType, b: TensorType) -> TensorType:
    require(
        a.dtype == b.dtype and len(a.shape) == len(b.shape), f"{a} and {b} differ in type or rank"
    )
    sizes = zip(a.shape, b.shape, strict=True)
    return TensorType(a.dtype, tuple(x if x == y else dims.unknown() for x, y in sizes))


def _cond_rule(
    flag: Typed, *operands: Typed, if_true: Graph, if_false: Graph
) -> tuple[TensorType, ...]:
    """Runs one branch on the operands. The branches' results may differ in size.

    They may differ in rank only if they are the signature's outputs, which no node computes on.
    The type is then that of `if_true`.
    """
    _require_flag(flag)
    first, second = (_result_types(branch, _types(operands)) for branch in (if_true, if_false))
    require(len(first) == len(second), "the branches give different numbers of results")
    return tuple(
        a if a.dtype == b.dtype and len(a.shape) != len(b.shape) else _either(a, b)
        for a, b in zip(first, second, strict=True)
    )


def _cond(flag: Array, *operands: Array, if_true: Graph, if_false: Graph) -> list[Array]:
    return evaluate(if_true if flag else if_false, operands)


cond = MultiResult(
    "cond",
    100,
    _cond_rule,
    _cond,
    kind=Kind.CONTROL,
    axes=axes.mixes_all,
    native_dtypes=EVERY_TYPE,
    numpy_exact=False,
    integer_form=IntegerForm.NONE,
    layouts={},
    in_place=(),
    alike=(),
    foldable=False,
)


def _stacked(
    steps: list[list[Array]], body: Graph, first: int, arguments: Sequence[TensorType]
) -> list[Array]:
    """The body's results from `first` on, over all steps. With no step, its shape rules tell."""
    if steps:
        return [np.stack(column) for column in zip(*steps, strict=True)]
    if first == len(body.outputs):
        return []
    types = [constant(y).type for y in inline(body, [Value(type) for type in arguments])[first:]]
    return [
        np.zeros((0, *(s if isinstance(s, int) else 0 for s in t.shape)), t.dtype) for t in types
    ]


def _emitted(length: dims.Dim, type: TensorType) -> TensorType:
    return TensorType(type.dtype, (length, *type.shape))


def _while_rule(flag: Typed, *operands: Typed, body: Graph, carried: int) -> tuple[TensorType, ...]:
    """While the flag holds: flag, *carried, *emitted = body(*carried, *captured).

    Gives the last carried values, whose sizes may change from step to step, then the emitted ones
    stacked along a new first axis.
    """
    _require_flag(flag)
    results = _result_types(body, _types(operands))
    require(0 <= carried <= len(operands) and carried < len(results), "too few carried values")
    require_compatible(results[0], TensorType(BOOL, ()))
    length = dims.unknown()
    final = map(_either, _types(operands[:carried]), results[1:])
    return (*final, *(_emitted(length, type) for type in results[1 + carried :]))


def _while(flag: Array, *operands: Array, body: Graph, carried: int) -> list[Array]:
    values, steps = list(operands[:carried]), []
    while flag:
        flag, *results = evaluate(body, [*values, *operands[carried:]])
        values = results[:carried]
        steps.append(results[carried:])
    return values + _stacked(steps, body, 1 + carried, [constant(x).type for x in operands])


while_loop = MultiResult(
    "while_loop",
    101,
    _while_rule,
    _while,
    kind=Kind.CONTROL,
    axes=axes.mixes_all,
    native_dtypes=EVERY_TYPE,
    numpy_exact=False,
    integer_form=IntegerForm.NONE,
    layouts={},
    in_place=(),
    alike=(),
    foldable=False,
)


def _step_types(operands: Sequence[Typed], carried: int, scanned: int) -> list[TensorType]:
    shapes: list[Shape] = [
        x.shape[1:] if carried <= i < carried + scanned else x.shape for i, x in enumerate(operands)
    ]
    return [TensorType(x.dtype, shape) for x, shape in zip(operands, shapes, strict=True)]


def _scan_rule(
    *operands: Typed, body: Graph, carried: int, scanned: int, reverse: bool = False
) -> tuple[TensorType, ...]:
    """For each index i of the first axis: *carried, *emitted = body(*carried, *x[i], *captured).

    The carried values keep their shapes. Step i emits at index i, also in reverse.
    """
    sequences = operands[carried : carried + scanned]
    require(carried >= 0 and len(sequences) == scanned > 0, "there is nothing to scan")
    require(all(x.shape for x in sequences), "a scalar cannot be scanned")
    length = sequences[0].shape[0]
    for x in sequences:
        length = unify(length, x.shape[0], "the sequences' lengths differ")
    results = _result_types(body, _step_types(operands, carried, scanned))
    require(carried <= len(results), "the body gives too few carried values")
    for before, after in zip(_types(operands[:carried]), results, strict=False):
        require_compatible(before, after)
    return (*_types(operands[:carried]), *(_emitted(length, type) for type in results[carried:]))


def _scan(*operands: Array, body: Graph, carried: int, scanned: int, reverse: bool) -> list[Array]:
    values, sequences = list(operands[:carried]), operands[carried : carried + scanned]
    steps, direction = [], -1 if reverse else 1
    for i in range(len(sequences[0]))[::direction]:
        results = evaluate(
            body, [*values, *(x[i] for x in sequences), *operands[carried + scanned :]]
        )
        require(
            [y.shape for y in results[:carried]] == [x.shape for x in values],
            "a carried value changed its shape",
        )
        values = results[:carried]
        steps.append(results[carried:])
    types = _step_types([constant(x) for x in operands], carried, scanned)
    return values + _stacked(steps[::direction], body, carried, types)


scan = MultiResult(
    "scan",
    102,
    _scan_rule,
    _scan,
    kind=Kind.CONTROL,
    axes=axes.mixes_all,
    native_dtypes=EVERY_TYPE,
    numpy_exact=False,
    integer_form=IntegerForm.NONE,
    layouts={},
    in_place=(),
    alike=(),
    foldable=False,
)


def _check_rule(x: Typed, flag: PlannedFlag, *, message: str) -> TensorType:
    """x itself, or an error with `message` if the flag is false."""
    _require_flag(flag)
    return TensorType(x.dtype, x.shape)


def _check(x: Array, flag: Array, *, message: str) -> Array:
    require(flag, message)
    return x


check = Primitive(
    "check",
    103,
    _check_rule,
    _check,
    kind=Kind.CONTROL,
    axes=axes.keeps_all,
    native_dtypes=EVERY_TYPE,
    numpy_exact=True,
    integer_form=IntegerForm.NONE,
    layouts={},
    in_place=(),
    alike=(),
    foldable=False,
)
