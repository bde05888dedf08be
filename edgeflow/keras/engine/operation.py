"""Functions that, given placeholders, become a step of a functional model."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any

from edgeflow.keras.backend import unique_name
from edgeflow.keras.engine.configuration import deserialize
from edgeflow.keras.engine.foreign_options import honoured
from edgeflow.keras.engine.layer import Layer
from edgeflow.keras.engine.symbolic import placeholders_in

# By the name of the class that Keras stores for each.
OPERATIONS: dict[str, Callable[..., Any]] = {}


class Operation(Layer):
    """A function as a layer. `options` are keyword arguments for each of its calls."""

    _drops_mask = False

    def __init__(self, kind: str, name: str = "", options: Mapping[str, Any] | None = None) -> None:
        super().__init__(name=name or unique_name(OPERATIONS[kind].__name__), autocast=False)
        self.kind = kind
        self.options = dict(options or {})

    def _adapted(self, inputs: Any) -> Any:
        return inputs

    def call(self, *args: Any, **kwargs: Any) -> Any:
        return OPERATIONS[self.kind](*args, **self.options, **kwargs)

    def get_config(self) -> dict[str, Any]:
        return {"name": self.name, **self.options}

    @classmethod
    def stored(cls, kind: str, config: Mapping[str, Any]) -> Operation:
        # Some versions of Keras store a dtype policy with every operation.
        policy = isinstance(config.get("dtype"), Mapping)
        options = {k: v for k, v in config.items() if k != "name" and not (k == "dtype" and policy)}
        parameters = inspect.signature(OPERATIONS[kind]).parameters
        options = honoured(cls, options, parameters)
        return cls(kind, config.get("name", ""), deserialize(options))


def operation(*kinds: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        OPERATIONS.update(dict.fromkeys(kinds, function))

        @functools.wraps(function)
        def either(*args: Any, **kwargs: Any) -> Any:
            applied = Operation(kinds[0]) if placeholders_in((args, kwargs)) else function
            return applied(*args, **kwargs)

        return either

    return decorate
