"""Making what a caller passes into what a port takes, where that loses nothing."""

from __future__ import annotations

import difflib
from collections.abc import Iterable

import numpy as np

from edgeflow_runtime.errors import InputError
from edgeflow_runtime.specs import Array, Spec

MOST_THREADS = 256


def require_count(name: str, value: int | None, least: int = 1) -> None:
    if value is not None and not (isinstance(value, int | np.integer) and value >= least):
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}")


def unknown_name(kind: str, name: object, known: Iterable[str]) -> InputError:
    names = list(known)
    listed = ", ".join(f'"{each}"' for each in names[:20]) or "none"
    nearest = difflib.get_close_matches(str(name), names, 1)
    hint = f'. Did you mean "{nearest[0]}"?' if nearest and len(names) > 1 else ""
    return InputError(f'the model has no {kind} "{name}"; it has {listed}{hint}')


def _fits(shape: tuple[int, ...], spec: Spec) -> bool:
    return len(shape) == len(spec.shape) and all(
        size == wanted or not isinstance(wanted, int)
        for size, wanted in zip(shape, spec.shape, strict=True)
    )


def _shape_hint(shape: tuple[int, ...], spec: Spec) -> str:
    if _fits((1, *shape), spec):
        return ". Add a batch axis: x[None]"
    if _fits((*shape, 1), spec):
        return ". Add a channel axis: x[..., None]"
    if len(shape) == 4:
        for axes in (0, 3, 1, 2), (0, 2, 3, 1):
            if _fits(tuple(shape[axis] for axis in axes), spec):
                return f". Move the channels: x.transpose{axes}"
    if shape and _fits((1, *shape[1:]), spec):
        return ". This model takes one sample at a time"
    return ""


def as_port_array(value: object, spec: Spec, kind: str = "input") -> Array:
    """Floats are rounded to the port's precision. Any other change of a value is an error."""
    try:
        array = np.asarray(value)
    except (ValueError, TypeError) as error:
        raise InputError(f'{kind} "{spec.name}" is not an array of numbers: {error}') from None
    if array.dtype.kind not in "fiub" and array.dtype.name != "bfloat16":
        raise InputError(f'{kind} "{spec.name}" must be {spec}, not of type {array.dtype}')
    if not _fits(array.shape, spec):
        given = f"{array.dtype.name}{list(array.shape)}"
        raise InputError(
            f'{kind} "{spec.name}" must be {spec}, not {given}{_shape_hint(array.shape, spec)}'
        )
    if spec.scale and array.dtype.kind == "f":
        raise InputError(
            f'{kind} "{spec.name}" takes quantized {spec.dtype.name}, not floats: '
            f"pass round(x / {spec.scale:.9g}) + {spec.zero_point}"
        )
    with np.errstate(all="ignore"):
        converted = np.require(array, spec.dtype, ("C", "A", "E"))
        if array.dtype == spec.dtype:
            return converted
        changed = (
            np.isinf(converted) & ~np.isinf(array) if spec.dtype.kind == "f" else converted != array
        )
    if changed.any():
        raise InputError(
            f'{kind} "{spec.name}" must be {spec}, which cannot hold {array[changed].flat[0]}'
        )
    return converted
