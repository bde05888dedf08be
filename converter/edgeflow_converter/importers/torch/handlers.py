"""The table of handlers: one small function for each of ATen's operators.

A handler's first parameter is the operator's first argument, and the others have the names of
ATen's schema. The parameter `result` receives the type of the first result, and so stands for an
argument `dtype`. The parameter `site` receives the node's `Site`.

Nothing in a node is dropped unnoticed: an argument that its handler lacks must have its default.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol, TypeAlias, TypeVar

import torch
from torch._ops import HigherOrderOperator, OpOverload

from edgeflow_converter.compose.value_sizes import ValueSize
from edgeflow_converter.errors import ConversionError
from edgeflow_converter.importers.torch.operands import Complex
from edgeflow_converter.ir import Value

# What a node gives. It is None for a result that nothing may read.
Item: TypeAlias = "Value | Complex | float | Sequence[Item] | None"
# Its parameters differ from operator to operator.
HandlerFunction: TypeAlias = Callable[..., Item]
Function = TypeVar("Function", bound=HandlerFunction)

# These say where and how a tensor lies in memory, which changes none of its elements.
_PLACEMENT = frozenset({"device", "layout", "memory_format", "non_blocking", "pin_memory"})


class Site(Protocol):
    """A node where it stands, for the handlers that need more than its arguments."""

    @property
    def node(self) -> torch.fx.Node: ...

    def traced_size(self, axis: int) -> ValueSize | None:
        """A size of the result, if PyTorch knows it to be fixed or to be that of an input."""

    def require(self, flag: Value | bool, message: str) -> None:
        """Makes a run fail with `message` unless the flag holds."""

    def random_key(self) -> Value:
        """It differs from node to node, and from run to run."""


@dataclass(frozen=True, eq=False)
class Handler:
    function: HandlerFunction
    ignores: Mapping[str, str]

    @cached_property
    def parameters(self) -> list[str]:
        return list(inspect.signature(self.function).parameters)

    def keywords(self, target: OpOverload, given: Mapping[str, object]) -> dict[str, object]:
        """The arguments after the first, by name and with the schema's defaults filled in."""
        keywords = {}
        for argument in target._schema.arguments[1:]:
            name, value = argument.name, given.get(argument.name, argument.default_value)
            if name in self.parameters[1:]:
                keywords[name] = value
            elif not self._needs_no(name) and value != argument.default_value:
                raise ConversionError(f"its argument {name}={value} is not supported")
        return keywords

    def _needs_no(self, name: str) -> bool:
        is_result = name == "dtype" and "result" in self.parameters
        return is_result or name in _PLACEMENT or name in self.ignores


# By ATen's name, with or without an overload, or else by the function that the graph calls.
HANDLERS: dict[str | Callable[..., object], Handler] = {}


def handles(
    *operators: str | Callable[..., object], ignores: Mapping[str, str] | None = None
) -> Callable[[Function], Function]:
    """Registers a handler for operators such as "max.dim", or "add" with all of its overloads.

    An operator of another library is written "library::name".

    PyTorch does not decompose an operator that has a handler. `ignores` gives, for each argument
    that the handler lacks, the reason why no result depends on it.
    """

    def register(function: Function) -> Function:
        HANDLERS.update(dict.fromkeys(operators, Handler(function, ignores or {})))
        return function

    return register


def operator_name(target: object) -> str:
    """Such as "aten.add.Tensor", "my_library.warp" or "higher_order.cond"."""
    if isinstance(target, OpOverload):
        return str(target).removesuffix(".default")
    if isinstance(target, HigherOrderOperator):
        return f"higher_order.{target.name()}"
    return getattr(target, "__name__", str(target))


def find_handler(target: str | Callable[..., object]) -> Handler | None:
    """The one place where an operator is looked up."""
    if not isinstance(target, OpOverload):
        return HANDLERS.get(target)
    if target._schema.is_mutable:
        return None
    if target.namespace != "aten":
        return HANDLERS.get(target.name())
    return HANDLERS.get(target.__name__) or HANDLERS.get(target.overloadpacket.__name__)
