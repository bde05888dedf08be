"""`custom_operator`: a source's operator, defined by a function of tensors."""

from __future__ import annotations

import inspect
import os
import runpy
import traceback
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TypeVar

from edgeflow.core import Tensor, Variable
from edgeflow.core.frames import Trace, entered
from edgeflow.core.loops import share_loops
from edgeflow.core.markers import without_markers
from edgeflow.core.tensor import operand
from edgeflow.core.types import TensorLike
from edgeflow_converter.errors import ConversionError
from edgeflow_converter.importers.custom import DEFINITIONS, Definition
from edgeflow_converter.ir import Graph, Value
from edgeflow_converter.ir.rewrite import inline

Function = TypeVar("Function", bound=Callable[..., TensorLike])


def custom_operator(name: str) -> Callable[[Function], Function]:
    """Makes the decorated function the definition of an operator, for every later conversion.

    `name` is the operator as the converter's error lists it. The function takes the node's inputs
    as tensors, in order, and its attributes as keywords. It returns a tensor, or a tuple of them.
    """
    if not isinstance(name, str):
        raise TypeError('custom_operator takes the name: @ef.custom_operator("com.example.Name")')

    def define(function: Function) -> Function:
        DEFINITIONS[name] = Definition(
            name, inspect.signature(function), partial(_traced, function)
        )
        return function

    return define


def run_definitions(path: str) -> None:
    """Runs a Python file that the user has named, for the operators that it defines."""
    before = dict(DEFINITIONS)
    try:
        runpy.run_path(path)
    except Exception as error:  # it is the user's own code
        raise ConversionError(f"cannot run {path}: {_described(error, path)}") from error
    if before == DEFINITIONS:
        raise ConversionError(f'{path} defines no operator with @ef.custom_operator("NAME")')


def _described(error: Exception, path: str | None) -> str:
    """With the line of the user's file at which it was raised."""
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno for frame in frames if frame.filename == path]
    place = f" at line {lines[-1]} of {os.path.basename(path)}" if path and lines else ""
    return f"{type(error).__name__}{place}: {error}"


class _StatelessTrace(Trace):
    """Variables are constants here, since an operator has nowhere to keep a state."""

    def read(self, variable: Variable) -> Tensor:
        return variable.snapshot()

    def write(self, variable: Variable, tensor: Tensor) -> None:
        raise TypeError(f"an operator cannot assign the variable {variable.name}")


def _traced(
    function: Callable[..., TensorLike], inputs: Sequence[object], attributes: Mapping[str, object]
) -> list[Value]:
    """Constant inputs stay constants, so that the function can read them as Python numbers."""
    frame = _StatelessTrace()
    parameters: dict[Value, Value] = {}

    def as_tensors(item: object) -> object:
        if isinstance(item, list | tuple):
            return [as_tensors(each) for each in item]
        if not isinstance(item, Value):
            return item
        if item.array is not None:
            return Tensor(item)
        return Tensor(parameters.setdefault(item, item.stand_in()), frame)

    try:
        with entered(frame):
            keywords = {name: as_tensors(item) for name, item in attributes.items()}
            returned = function(*map(as_tensors, inputs), **keywords)
            results = returned if isinstance(returned, list | tuple) else [returned]
            outputs = tuple(frame.admit(operand(y)) for y in results)
    except Exception as error:  # it is the user's own code
        path = getattr(getattr(inspect.unwrap(function), "__code__", None), "co_filename", None)
        raise ConversionError(f"your definition raised {_described(error, path)}") from error
    graph = without_markers(share_loops(Graph(tuple(parameters.values()), outputs)))
    return inline(graph, list(parameters))
