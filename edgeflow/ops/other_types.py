"""The array functions that also take strings or spectra, which are not tensors of the graph."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import ParamSpec, TypeVar, cast

import numpy as np

from edgeflow import core
from edgeflow.core import Tensor, nest
from edgeflow.core.shapes import STRING, as_dtype
from edgeflow.core.strings import StringTensor, TextLike, as_strings, each_string, is_text
from edgeflow.core.types import DTypeLike, TensorLike
from edgeflow.ops import elementwise, indexing, shaping
from edgeflow.ops.signal import Spectrum

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")


class _Numbering:
    """Stands for each distinct string by a number, and the reverse."""

    def __init__(self) -> None:
        self._numbers: dict[bytes, int] = {}

    def encoded(self, texts: TextLike) -> Tensor:
        numbers = self._numbers
        array = each_string(lambda x: numbers.setdefault(x, len(numbers)), as_strings(texts).array)
        return core.constant(array.astype(np.int32))

    def decoded(self, numbers: Tensor) -> StringTensor:
        return StringTensor(each_string(list(self._numbers).__getitem__, numbers.array))


def _with_strings(
    function: Callable[_Parameters, _Result], *operands: str, gives_strings: bool = True
) -> Callable[_Parameters, _Result]:
    """For a function that only moves or compares its `operands`, so numbers can stand in."""
    signature = inspect.signature(function)
    first = list(signature.parameters).index(operands[0])

    @functools.wraps(function)
    def dispatch(*arguments: _Parameters.args, **keywords: _Parameters.kwargs) -> _Result:
        if not is_text(arguments[first] if first < len(arguments) else keywords.get(operands[0])):
            return function(*arguments, **keywords)
        numbering, bound = _Numbering(), signature.bind(*arguments, **keywords)
        given = bound.arguments
        for name in operands:
            if name == "values":  # a list of tensors
                given[name] = [numbering.encoded(each) for each in given[name]]
            else:
                given[name] = numbering.encoded(given[name])
        results = function(*bound.args, **bound.kwargs)
        if not gives_strings:
            return results
        return cast(_Result, nest.map_structure(numbering.decoded, results))

    return dispatch


def _with_first_as_strings(
    function: Callable[_Parameters, _Result], *, gives_strings: bool = True
) -> Callable[_Parameters, _Result]:
    first = next(iter(inspect.signature(function).parameters))
    return _with_strings(function, first, gives_strings=gives_strings)


boolean_mask = _with_first_as_strings(indexing.boolean_mask)
broadcast_to = _with_first_as_strings(shaping.broadcast_to)
concat = _with_first_as_strings(shaping.concat)
expand_dims = _with_first_as_strings(shaping.expand_dims)
gather = _with_first_as_strings(indexing.gather)
identity = _with_first_as_strings(shaping.identity)
repeat = _with_first_as_strings(shaping.repeat)
reshape = _with_first_as_strings(shaping.reshape)
reverse = _with_first_as_strings(shaping.reverse)
split = _with_first_as_strings(shaping.split)
squeeze = _with_first_as_strings(shaping.squeeze)
stack = _with_first_as_strings(shaping.stack)
tile = _with_first_as_strings(shaping.tile)
transpose = _with_first_as_strings(shaping.transpose)
unstack = _with_first_as_strings(shaping.unstack)
rank = _with_first_as_strings(shaping.rank, gives_strings=False)
shape = _with_first_as_strings(shaping.shape, gives_strings=False)
size = _with_first_as_strings(shaping.size, gives_strings=False)
fill = _with_strings(shaping.fill, "value")
where = _with_strings(indexing.where, "x", "y")
equal = _with_strings(elementwise.equal, "x", "y", gives_strings=False)
not_equal = _with_strings(elementwise.not_equal, "x", "y", gives_strings=False)


def _wants_strings(value: object, dtype: DTypeLike | None) -> bool:
    return is_text(value) if dtype is None else as_dtype(dtype) == STRING


def convert_to_tensor(
    value: TensorLike | TextLike,
    dtype: DTypeLike | None = None,
    dtype_hint: DTypeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """Python floats become float32 and ints int32. Arrays keep their type, and are copied.

    Strings give a string tensor, which has the same methods where they make sense.
    """
    if _wants_strings(value, dtype):
        return cast(Tensor, as_strings(cast(TextLike, value)))
    return core.convert_to_tensor(cast(TensorLike, value), dtype, dtype_hint)


def constant(
    value: TensorLike | TextLike,
    dtype: DTypeLike | None = None,
    shape: Sequence[int] | None = None,
    name: str | None = None,
) -> Tensor:
    if not _wants_strings(value, dtype):
        return core.constant(cast(TensorLike, value), dtype, shape)
    texts = convert_to_tensor(value, STRING)
    if shape is None:
        return texts
    return (
        broadcast_to(reshape(texts, []), shape) if texts.array.size == 1 else reshape(texts, shape)
    )


def abs(x: TensorLike | Spectrum, name: str | None = None) -> Tensor:
    return x.magnitude() if isinstance(x, Spectrum) else elementwise.abs(x)
