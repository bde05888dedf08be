"""Rewriting a user's function, and those that it calls, with diastatic-malt."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable, Mapping, Sequence
from types import FunctionType, MethodType
from typing import TypeVar, cast

from malt.core import converter
from malt.impl import api
from malt.operators import py_builtins
from malt.pyct.errors import PyCTError

from edgeflow.core.autograph import statements

_Function = TypeVar("_Function", bound=Callable[..., object])

# Their functions never branch on a traced tensor.
_LIBRARIES = {"edgeflow", "edgeflow_converter", "edgeflow_runtime", "malt", "numpy"}
# These look at their caller's frame, which has to be the user's function.
_FRAME_READERS = {
    super: py_builtins.super_in_original_context,
    eval: py_builtins.eval_in_original_context,
}


def _call(
    function: Callable[..., object],
    arguments: Sequence[object],
    keywords: Mapping[str, object] | None,
    scope: object = None,
) -> object:
    """Every call in a rewritten function goes through this."""
    if function is super or function is eval:
        return _FRAME_READERS[function](function, arguments, scope)
    if function is range:
        return statements.range_of(*arguments)
    if function is len:
        return statements.length_of(*arguments)  # type: ignore[arg-type]
    return rewritten(function)(*arguments, **(keywords or {}))


class _Transpiler(api.PyToPy):
    def get_extra_locals(self) -> Mapping[str, object]:
        names: Mapping[str, object] = super().get_extra_locals()
        vars(names["ag__"]).update(statements.OPERATORS, converted_call=_call)
        return names


_TRANSPILER = _Transpiler()
_CONTEXT = converter.ProgramContext(
    converter.ConversionOptions(recursive=True, user_requested=False, optional_features=None)
)


def _is_users(function: FunctionType) -> bool:
    package = (function.__globals__.get("__name__") or "").partition(".")[0]
    is_rewritten = "ag__" in function.__code__.co_freevars
    return package not in _LIBRARIES | sys.stdlib_module_names and not is_rewritten


def rewritten(function: _Function) -> _Function:
    """One that cannot be rewritten stays as it is, and fails only if it branches on a tensor."""
    result: Callable[..., object] = function
    if isinstance(function, MethodType):
        result = MethodType(rewritten(function.__func__), function.__self__)
    elif isinstance(function, functools.partial):
        result = functools.partial(rewritten(function.func), *function.args, **function.keywords)
    elif isinstance(function, FunctionType):
        if _is_users(function) and not inspect.isgeneratorfunction(function):
            try:
                result, _, _ = _TRANSPILER.transform(function, _CONTEXT)
            except (PyCTError, OSError):  # it has no source, or a statement that malt refuses
                return function
    elif not isinstance(function, type):
        method = inspect.getattr_static(type(function), "__call__", None)
        if isinstance(method, FunctionType):
            result = MethodType(rewritten(method), function)
    return cast(_Function, result)
