"""TensorFlow's functions, which Keras 2 stored by name as steps of a functional model."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from typing import Any

import edgeflow as ef
from edgeflow.core import Tensor
from edgeflow.keras.engine.operation import operation


def _subscript(tensor: Any, slice_spec: Any, var: None = None) -> Tensor:
    def index(stored: Any) -> object:
        is_slice = isinstance(stored, Mapping)
        return slice(stored["start"], stored["stop"], stored["step"]) if is_slice else stored

    several = isinstance(slice_spec, list | tuple)
    return tensor[tuple(map(index, slice_spec)) if several else index(slice_spec)]


_OPERATORS = {"add": ef.add, "eq": ef.equal, "ne": ef.not_equal, "getitem": _subscript}
_MODULES = {"": ef.ops, "math": ef.math, "nn": ef.nn, "linalg": ef.linalg, "image": ef.image}
_FUNCTIONS = {f"__operators__.{name}": each for name, each in _OPERATORS.items()} | {
    f"{prefix}.{name}".lstrip("."): getattr(module, name)
    for prefix, module in _MODULES.items()
    for name in module.__all__
}
# It samples at the pixels' corners, where the function of that name now samples at their centres.
_OTHER_IN_VERSION_1 = ("compat.v1.image.resize",)
# Defaults other than None and False, of arguments that our functions of these names lack.
_DEFAULTS = {"bad_indices_policy": "", "beta": 1.0, "data_format": "NHWC"}
KINDS = ("TFOpLambda", "SlicingOpLambda")


def _is_default(name: str, value: object) -> bool:
    is_plain = isinstance(value, str | float)
    return value is None or value is False or (is_plain and value == _DEFAULTS.get(name))


def is_supported(function: str) -> bool:
    """The name is looked up among our own array functions, and nowhere else."""
    found = _FUNCTIONS.get(function.removeprefix("compat.v1."))
    return callable(found) and function not in _OTHER_IN_VERSION_1


@operation(*KINDS)
def tensorflow_function(*args: Any, function: str, name: Any = None, **kwargs: Any) -> Tensor:
    if not is_supported(function):
        raise ValueError(f"the function tf.{function} is not supported")
    found = _FUNCTIONS[function.removeprefix("compat.v1.")]
    # Every argument is stored, also those that we lack and that were left switched off.
    known = inspect.signature(found).parameters
    given = {k: v for k, v in kwargs.items() if k in known or not _is_default(k, v)}
    if unknown := given.keys() - known:
        raise ValueError(f"tf.{function} does not support {', '.join(sorted(unknown))}")
    return found(*args, **given)
