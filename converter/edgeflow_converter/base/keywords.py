"""Calling a function with a user's options, which are checked against its annotations."""

from __future__ import annotations

import dataclasses
import inspect
import math
import numbers
import os
import types
import typing
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from functools import partial
from typing import Literal

import numpy as np


class OptionError(ValueError):
    """An option is unknown, missing, or of the wrong type."""


class Written(str):
    """A value from the command line, which is read as whatever type its option has."""


class _Misfit(Exception):
    pass


_DESCRIPTIONS: Mapping[object, str] = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "a text",
    os.PathLike: "a path",
    np.ndarray: "an array",
    Mapping: "a dict",
}


def checked_keywords(
    function: Callable[..., object], options: Mapping[str, object], *, complete: bool = True
) -> dict[str, object]:
    """The options as the types that `function` declares. Without `complete`, any may be missing."""
    parameters = inspect.signature(function).parameters
    hints = typing.get_type_hints(function.func if isinstance(function, partial) else function)
    checked = {}
    for name, value in options.items():
        if name not in parameters:
            raise OptionError(f'there is no option "{name}"; there are {", ".join(parameters)}')
        try:
            checked[name] = _as_declared(value, hints[name])
        except _Misfit:
            raise OptionError(
                f"{name} takes {_described(hints[name])}, not {value!r:.60}"
            ) from None
    for name, parameter in parameters.items():
        if complete and parameter.default is parameter.empty and name not in options:
            raise OptionError(f'the option "{name}" is needed: {_described(hints[name])}')
    return checked


def _is_union(hint: object) -> bool:
    return typing.get_origin(hint) in (typing.Union, types.UnionType)


def _as_declared(value: object, hint: object) -> object:
    origin, arguments = typing.get_origin(hint) or hint, typing.get_args(hint)
    if _is_union(hint):
        for alternative in arguments:
            try:
                return _as_declared(value, alternative)
            except _Misfit:
                continue
        raise _Misfit
    if isinstance(value, Written):
        value = _parsed(value, origin)
    if isinstance(value, Mapping) and isinstance(origin, type) and dataclasses.is_dataclass(origin):
        return origin(**checked_keywords(origin, value))
    if isinstance(value, Mapping) and origin is Mapping:
        return {key: _as_declared(each, arguments[1]) for key, each in value.items()}
    if origin is Literal:
        if not isinstance(value, str | int) or value not in arguments:
            raise _Misfit
        return value
    if origin in (tuple, Sequence):
        return _as_tuple(value, arguments if origin is tuple else (arguments[0], ...))
    if origin in (int, float):
        return _as_number(value, whole=origin is int)
    if origin is str and isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(origin, type) and not isinstance(value, origin):
        raise _Misfit
    return value


def _parsed(text: Written, kind: object) -> object:
    if kind in (tuple, Sequence):
        return [Written(part.strip()) for part in text.strip("[]() ").split(",")]
    if kind is bool:
        return {"true": True, "false": False}.get(text.lower(), text)
    try:
        return int(text) if kind is int else float(Fraction(text)) if kind is float else str(text)
    except (ValueError, ZeroDivisionError, OverflowError):
        raise _Misfit from None


def _as_number(value: object, *, whole: bool) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not math.isfinite(value):
        raise _Misfit
    if whole and not isinstance(value, numbers.Integral):
        raise _Misfit
    return int(value) if isinstance(value, numbers.Integral) and whole else float(value)


def _as_tuple(value: object, hints: Sequence[object]) -> tuple[object, ...]:
    """Where any length will do, a lone value is a tuple of one."""
    is_several = isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim)
    items = list(typing.cast(Sequence[object], value)) if is_several else [value]
    if hints[-1] is ...:
        hints = [hints[0]] * len(items)
    if len(items) != len(hints):
        raise _Misfit
    return tuple(map(_as_declared, items, hints))


def _described(hint: object) -> str:
    origin, arguments = typing.get_origin(hint) or hint, typing.get_args(hint)
    if _is_union(hint):
        described = (_described(each) for each in arguments if each is not types.NoneType)
        return " or ".join(dict.fromkeys(described))
    if origin is Literal:
        return " or ".join(f'"{each}"' for each in arguments)
    if origin in (tuple, Sequence):
        count = f"{len(arguments)} " if origin is tuple and arguments[-1] is not ... else ""
        return f"a list of {count}values, each {_described(arguments[0])}"
    if dataclasses.is_dataclass(origin):
        return f"a dict of {', '.join(field.name for field in dataclasses.fields(origin))}"
    return _DESCRIPTIONS.get(origin, f"a {getattr(origin, '__name__', origin)}")
