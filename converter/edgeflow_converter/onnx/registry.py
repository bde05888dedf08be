"""The table of handlers: one small function for each operator, or for each of its versions.

A handler's positional parameters are the inputs, where None is one left out, and its keyword-only
parameters are the attributes. An attribute that later versions made an input reaches the
positional parameter of its name as a constant. The parameter `site` receives the node's `Site`.
It gives one result or a tuple of them, or NotImplemented to leave the node to ONNX's function body.
"""

from __future__ import annotations

import inspect
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

OLDEST_OPSET = 7
# A version of an operator that is newer than this may mean something that no handler knows.
NEWEST_OPSET = 29

Function = TypeVar("Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class Handler:
    function: Callable[..., Any]
    since: int

    @cached_property
    def signature(self) -> inspect.Signature:
        return inspect.signature(self.function)

    @cached_property
    def inputs(self) -> set[str]:
        parameters = self.signature.parameters.values()
        return {each.name for each in parameters if each.kind is each.POSITIONAL_OR_KEYWORD}

    def takes(self, attribute: str) -> bool:
        """One that passes attributes on, through `**`, is trusted to take those of its schema."""
        parameters = self.signature.parameters
        passes_on = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
        return attribute != "site" and (attribute in parameters or passes_on)


# By name, with its domain before it unless that is the default; the newest version first.
HANDLERS: dict[str, list[Handler]] = defaultdict(list)


def handles(*names: str, since: int = 1) -> Callable[[Function], Function]:
    """Registers a handler from the opset `since` on, up to that of the operator's next one."""

    def register(function: Function) -> Function:
        for name in names:
            HANDLERS[name].append(Handler(function, since))
            HANDLERS[name].sort(key=lambda handler: -handler.since)
        return function

    return register


def find_handler(name: str, opset: int) -> Handler | None:
    return next((handler for handler in HANDLERS.get(name, ()) if handler.since <= opset), None)
