"""Branches and loops whose bodies may assign variables, and so draw random numbers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeAlias

from edgeflow.core.frames import Body, current
from edgeflow.core.tensor import AssignmentInBodyError, Tensor, operand
from edgeflow.core.types import TensorLike
from edgeflow.core.variable import Variable
from edgeflow_converter.compose import control

Step: TypeAlias = Callable[..., Sequence[TensorLike]]


def _with_assignments(build: Callable[[list[Variable]], Sequence[Tensor]]) -> tuple[Tensor, ...]:
    """Builds a branch or loop that carries the variables that its bodies assign.

    Which those are shows only while tracing, so `build` is tried again whenever it finds more. It
    gives their final values first, and then the results.
    """
    variables: list[Variable] = []
    while True:
        try:
            results = build(variables)
            break
        except AssignmentInBodyError as error:
            if any(variable in set(variables) for variable in error.variables):
                raise
            variables += error.variables
    for variable, result in zip(variables, results, strict=False):
        variable.assign(result)
    return tuple(results[len(variables) :])


def _carrying_variables(
    step: Step, variables: list[Variable], *, takes_values: bool, place: int = 0
) -> Callable[..., list[Tensor]]:
    """The step, with the variables' new values put among its results at `place`.

    With `takes_values`, their old values come before its arguments.
    """

    def body(*arguments: Tensor) -> list[Tensor]:
        frame = current.frame
        assert isinstance(frame, Body)
        count = len(variables) if takes_values else 0
        frame.assigned.update(zip(variables, arguments[:count], strict=False))
        results = [operand(y) for y in step(*arguments[count:])]
        last = [frame.read(variable) for variable in variables]
        for variable in variables:
            frame.assigned.pop(variable, None)
        return [*results[:place], *last, *results[place:]]

    return body


def cond(flag: TensorLike, if_true: Step, if_false: Step) -> tuple[Tensor, ...]:
    """As `compose.control.cond`."""

    def build(variables: list[Variable]) -> Sequence[Tensor]:
        branches = (
            _carrying_variables(branch, variables, takes_values=False)
            for branch in (if_true, if_false)
        )
        return control.cond(operand(flag), *branches)

    return _with_assignments(build)


def while_loop(flag: TensorLike, body: Step, initial: Sequence[TensorLike]) -> tuple[Tensor, ...]:
    """As `compose.control.while_loop`."""

    def build(variables: list[Variable]) -> Sequence[Tensor]:
        step = _carrying_variables(body, variables, takes_values=True, place=1)
        return control.while_loop(operand(flag), step, [operand(x) for x in (*variables, *initial)])

    return _with_assignments(build)


def scan(
    body: Step,
    initial: Sequence[TensorLike],
    sequences: Sequence[TensorLike],
    *,
    reverse: bool = False,
) -> tuple[Tensor, ...]:
    """As `compose.control.scan`."""

    def build(variables: list[Variable]) -> Sequence[Tensor]:
        carried = [operand(x) for x in (*variables, *initial)]
        step = _carrying_variables(body, variables, takes_values=True)
        return control.scan(step, carried, [operand(x) for x in sequences], reverse=reverse)

    return _with_assignments(build)
