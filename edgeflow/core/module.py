"""Module: an object whose attributes hold variables."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterator, Mapping

from edgeflow.core.variable import Variable


def _members_of(item: object, seen: set[int]) -> Iterator[Variable | Module]:
    if id(item) in seen:
        return
    seen.add(id(item))
    if isinstance(item, Variable):
        yield item
    elif isinstance(item, Module):
        yield item
        yield from _members_of(vars(item), seen)
    elif isinstance(item, Mapping | list | tuple):
        for each in item.values() if isinstance(item, Mapping) else item:
            yield from _members_of(each, seen)
    elif hasattr(type(item), "trainable_variables"):  # a Keras layer
        for variable in getattr(item, "variables", ()):
            yield from _members_of(variable, seen)


# By a module's identity: a function from an attribute's name and new value to the value to keep.
_attribute_hooks: dict[int, Callable[[str, object], object]] = {}


def set_attribute_hook(module: Module, hook: Callable[[str, object], object] | None) -> None:
    """The hook sees each attribute that is set from now on, and must not refer to the module."""
    if hook is None:
        _attribute_hooks.pop(id(module), None)
        return
    if id(module) not in _attribute_hooks:
        weakref.finalize(module, _attribute_hooks.pop, id(module), None)
    _attribute_hooks[id(module)] = hook


class Module:
    """Finds the variables in its attributes: in lists, dicts, other modules and Keras layers."""

    def __init__(self, name: str | None = None) -> None:
        self.name = name or type(self).__name__.lower()

    def __setattr__(self, name: str, value: object) -> None:
        hook = _attribute_hooks.get(id(self))
        super().__setattr__(name, hook(name, value) if hook else value)

    @property
    def variables(self) -> tuple[Variable, ...]:
        return tuple(x for x in _members_of(self, set()) if isinstance(x, Variable))

    @property
    def trainable_variables(self) -> tuple[Variable, ...]:
        return tuple(variable for variable in self.variables if variable.trainable)

    @property
    def submodules(self) -> tuple[Module, ...]:
        return tuple(x for x in _members_of(self, set()) if isinstance(x, Module) and x is not self)
