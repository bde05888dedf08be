"""Branches and loops whose bodies may assign variables, and so draw random numbers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from edgeflow.core.frames import Body, current
from edgeflow.core.tensor import AssignmentInBodyError, Tensor, operand
from edgeflow.core.variable import Variable
from edgeflow_converter.compose import control

Step: TypeAlias = Callable[..., Sequence[Any]]


def _carrying(build: Callable[[list[Variable]], Sequence[Tensor]]) -> tuple[Tensor, ...]:
    """`build` gives the variables' last values first. Which they are shows only on tracing."""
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


def _threaded(step: Step, variables: list[Variable], *, takes: bool, place: int = 0) -> Step:
    """The step, with the variables' values as its first arguments, and its results at `place`."""

    def body(*arguments: Tensor) -> list[Any]:
        frame = current.frame
        assert isinstance(frame, Body)
        count = len(variables) if takes else 0
        frame.assigned.update(zip(variables, arguments[:count], strict=False))
        results = [operand(y) for y in step(*arguments[count:])]
        last = [frame.read(variable) for variable in variables]
        for variable in variables:
            frame.assigned.pop(variable, None)
        return [*results[:place], *last, *results[place:]]

    return body


def cond(flag: Any, if_true: Step, if_false: Step) -> tuple[Tensor, ...]:
    """As `compose.control.cond`."""

    def build(variables: list[Variable]) -> Sequence[Tensor]:
        branches = (_threaded(branch, variables, takes=False) for branch in (if_true, if_false))
        return control.cond(operand(flag), *branches)

    return _carrying(build)


def while_loop(flag: Any, body: Step, initial: Sequence[Any]) -> tuple[Tensor, ...]:
    """As `compose.control.while_loop`."""

    def build(variables: list[Variable]) -> Sequence[Tensor]:
        step = _threaded(body, variables, takes=True, place=1)
        return control.while_loop(operand(flag), step, [operand(x) for x in (*variables, *initial)])

    return _carrying(build)


def scan(
    body: Step, initial: Sequence[Any], sequences: Sequence[Any], *, reverse: bool = False
) -> tuple[Tensor, ...]:
    """As `compose.control.scan`."""

    def build(variables: list[Variable]) -> Sequence[Tensor]:
        carried = [operand(x) for x in (*variables, *initial)]
        step = _threaded(body, variables, takes=True)
        return control.scan(step, carried, [operand(x) for x in sequences], reverse=reverse)

    return _carrying(build)
