"""Constructors that were released with their positional arguments in another order than Keras's.

Programs of both kinds must work, so a call is read in both orders. `Attention(False, "dot")` fits
only the order of Keras, since the released second argument is a number. `AdamW(1e-3, 0.05)` fits
both: it keeps the released meaning, with a warning.
"""

from __future__ import annotations

import functools
import inspect
import warnings
from collections.abc import Callable, Collection, Mapping, Sequence
from types import UnionType
from typing import Any, TypeAlias, TypeVar

from edgeflow.keras.engine.foreign_options import honoured

_Class = TypeVar("_Class", bound=type)
# What an argument may be: an instance of some types, or one of some words.
_Kind: TypeAlias = type | UnionType | Collection[str | None]


def also_in_keras_order(order: str, **kinds: _Kind) -> Callable[[_Class], _Class]:
    """`order` names Keras's positional arguments, and `kinds` tell the values of some apart."""

    def decorate(cls: _Class) -> _Class:
        construct = cls.__init__  # type: ignore[misc]
        _, *parameters = inspect.signature(construct).parameters.values()
        released_order = [p.name for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD]
        defaults = {p.name: p.default for p in parameters}

        @functools.wraps(construct)
        def construct_either_way(self: object, *args: Any, **kwargs: Any) -> None:
            released = _reading(released_order, args, kwargs, kinds)
            of_keras = _reading(order.split(), args, kwargs, kinds)
            if released is None and of_keras is not None:
                construct(self, **honoured(cls, of_keras, defaults), **kwargs)
                return
            if released is not None and of_keras is not None:
                _warn_of_difference(cls.__name__, released, of_keras, defaults)
            construct(self, *args, **kwargs)

        cls.__init__ = construct_either_way  # type: ignore[misc]
        cls._keras_order = order.split()  # type: ignore[attr-defined]
        return cls

    return decorate


def _reading(
    order: Sequence[str], args: Sequence[object], named: Collection[str], kinds: Mapping[str, _Kind]
) -> dict[str, object] | None:
    """The positional arguments by name, or None if they do not fit this order."""
    reading = dict(zip(order, args, strict=False))
    if len(args) > len(order) or any(name in named for name in reading):
        return None
    fits = all(_is_of(kinds.get(name, object), value) for name, value in reading.items())
    return reading if fits else None


def _is_of(kind: _Kind, value: object) -> bool:
    if isinstance(kind, type | UnionType):
        return isinstance(value, kind)
    return isinstance(value, str | None) and value in kind


def _warn_of_difference(
    owner: str,
    released: Mapping[str, object],
    of_keras: Mapping[str, object],
    defaults: Mapping[str, object],
) -> None:
    for (ours, value), theirs in zip(released.items(), of_keras, strict=True):
        is_unset_in_both = value is None and defaults[ours] is None and defaults.get(theirs) is None
        if ours != theirs and not is_unset_in_both:
            warnings.warn(
                f"{owner} takes this positional {value!r:.40} as {ours}, where Keras takes it as "
                f"{theirs}. Name the argument to say which you mean.",
                stacklevel=3,
            )
            return
