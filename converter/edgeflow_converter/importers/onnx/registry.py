"""The table of handlers: one small function for each operator, or for each of its versions.

A handler's positional parameters are the inputs, where None is one left out, and its keyword-only
parameters are the attributes. An attribute that later versions made an input reaches the
positional parameter of its name as a constant. The parameter `site` receives the node's `Site`.
It gives one result or a tuple of them, or NotImplemented to leave the node to ONNX's function body.

Nothing in a node is dropped unnoticed. A node with an attribute or input that its handler lacks is
refused, and a handler that never reads one of its parameters raises when it is first looked up.
"""

from __future__ import annotations

import dis
import inspect
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import TypeAlias, TypeVar

from edgeflow_converter.importers.onnx.branching import Item

OLDEST_OPSET = 7
# A version of an operator that is newer than this may mean something that no handler knows.
NEWEST_OPSET = 29

# Its parameters differ from operator to operator.
HandlerFunction: TypeAlias = Callable[..., Item | tuple[Item, ...]]
Function = TypeVar("Function", bound=HandlerFunction)


@dataclass(frozen=True, eq=False)
class Handler:
    operator: str
    function: HandlerFunction
    since: int
    passes_to: Sequence[Callable[..., object]]
    ignores: Mapping[str, str]

    @cached_property
    def signature(self) -> inspect.Signature:
        return inspect.signature(self.function)

    @cached_property
    def inputs(self) -> set[str]:
        parameters = self.signature.parameters.values()
        return {each.name for each in parameters if each.kind is each.POSITIONAL_OR_KEYWORD}

    @cached_property
    def attributes(self) -> dict[str, inspect.Parameter]:
        """Its own keyword-only parameters, and those of the functions that it passes others to."""
        return {
            name: parameter
            for function in (*self.passes_to, self.function)
            for name, parameter in inspect.signature(function).parameters.items()
            if parameter.kind is parameter.KEYWORD_ONLY and name != "site"
        }

    def takes(self, attribute: str) -> bool:
        return attribute in self.attributes or attribute in self.inputs


# By name, with its domain before it unless that is the default; the newest version first.
HANDLERS: dict[str, list[Handler]] = defaultdict(list)


def _unread_parameters(function: Callable[..., object]) -> set[str]:
    code = inspect.unwrap(function).__code__
    # A variable that an inner function uses is a cell.
    read = set(code.co_cellvars)
    for instruction in dis.get_instructions(code):
        if "LOAD_FAST" in instruction.opname:
            # From Python 3.13 on, one instruction can load two variables.
            names = instruction.argval
            read.update([names] if isinstance(names, str) else names)
    return inspect.signature(function).parameters.keys() - read


@cache
def require_reads_all(handler: Handler) -> None:
    """It reads bytecode, which is too slow to do for every handler at import."""
    functions = (handler.function, *handler.passes_to)
    unread = {name for function in functions for name in _unread_parameters(function)}
    if dropped := unread - handler.ignores.keys():
        raise TypeError(
            f"the handler of {handler.operator} never reads {', '.join(sorted(dropped))}. Honour "
            "or refuse each, or say in `ignores` why it cannot change a result"
        )
    if stale := handler.ignores.keys() - unread:
        raise TypeError(
            f"the handler of {handler.operator} does not ignore {', '.join(sorted(stale))}"
        )


def handles(
    *names: str,
    since: int = 1,
    passes_to: Sequence[Callable[..., object]] = (),
    ignores: Mapping[str, str] | None = None,
) -> Callable[[Function], Function]:
    """Registers a handler from the opset `since` on, up to that of the operator's next one.

    `passes_to` lists the functions that receive the attributes which it collects with `**`.
    `ignores` gives, for each parameter that it never reads, the reason why no result depends on it.
    """

    def register(function: Function) -> Function:
        for name in names:
            HANDLERS[name].append(Handler(name, function, since, passes_to, ignores or {}))
            HANDLERS[name].sort(key=lambda handler: -handler.since)
        return function

    return register


def find_handler(name: str, opset: int) -> Handler | None:
    for handler in HANDLERS.get(name, ()):
        if handler.since <= opset:
            require_reads_all(handler)
            return handler
    return None
