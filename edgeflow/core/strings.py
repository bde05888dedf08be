"""StringTensor: an array of byte strings. It exists only eagerly, since no graph holds text."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from typing import NoReturn, TypeAlias, cast

import numpy as np

from edgeflow.core.element_types import SHOWN
from edgeflow.core.location import located
from edgeflow.core.shapes import STRING, TensorShape
from edgeflow.core.tensor import Index, Tensor, operand
from edgeflow.core.types import DTypeLike
from edgeflow_converter.ir import Array

TextLike: TypeAlias = "StringTensor | Array | str | bytes | os.PathLike[str] | Sequence[TextLike]"

_TEXT_TYPES = (str, bytes, os.PathLike)


def is_text(value: object) -> bool:
    """Whether it is a string, or a tensor, array or nested list whose first item is one."""
    while isinstance(value, list | tuple) and value:
        value = value[0]
    if isinstance(value, Tensor | int | float):
        return False
    if isinstance(value, StringTensor | str | bytes | os.PathLike):
        return True
    kind = getattr(getattr(value, "dtype", None), "kind", None)
    if kind != "O":
        return kind in ("S", "U", "T")
    return isinstance(next(np.asarray(value).flat, ""), _TEXT_TYPES)


def _as_bytes(item: object) -> bytes:
    if isinstance(item, str | os.PathLike):
        return os.fsencode(item) if isinstance(item, os.PathLike) else item.encode()
    if not isinstance(item, bytes):
        problem = "its rows differ in length" if isinstance(item, list | tuple) else f"{item!r:.40}"
        raise TypeError(located(f"a string tensor holds only strings, but there is {problem}"))
    return bytes(item) if isinstance(item, np.bytes_) else item


def _unwrapped(value: object) -> object:
    if isinstance(value, list | tuple):
        return [_unwrapped(item) for item in value]
    return value.array.tolist() if isinstance(value, StringTensor) else value


def each_string(function: Callable[..., object], *arrays: Array) -> Array:
    """An array of objects: `function` of the arrays' elements, which are broadcast together."""
    together = np.broadcast_arrays(*arrays)
    results = np.empty(together[0].shape, object)
    flat = results.reshape(-1)
    for place, items in enumerate(zip(*(x.flat for x in together), strict=True)):
        flat[place] = function(*items)
    return results


def as_strings(value: TextLike) -> StringTensor:
    """A str is encoded as UTF-8."""
    if isinstance(value, StringTensor):
        return value
    if isinstance(value, bytes):  # NumPy would drop trailing zeros on the way
        return StringTensor.of_one(_as_bytes(value))
    return StringTensor(each_string(_as_bytes, np.array(_unwrapped(value), object)))


class StringTensor:
    """Make one with `constant`. `array` is an array of `bytes` objects."""

    dtype = SHOWN[STRING]
    __array_priority__ = 100

    def __init__(self, array: Array) -> None:
        self.array = array

    @classmethod
    def of_one(cls, item: bytes) -> StringTensor:
        array = np.empty((), object)
        array[()] = item
        return cls(array)

    @property
    def shape(self) -> TensorShape:
        return TensorShape(self.array.shape)

    def set_shape(self, shape: Sequence[int | None] | None) -> None:
        if not self.shape.is_compatible_with(shape):
            raise ValueError(located(f"the shape {self.shape} is not {TensorShape(shape)}"))

    @property
    def ndim(self) -> int:
        return self.array.ndim

    def numpy(self) -> Array | bytes:
        return self.array.copy() if self.ndim else bytes(self.array[()])

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.array(self.array, dtype)

    def __fspath__(self) -> str:
        return os.fsdecode(self.one("a path"))

    def one(self, what: str) -> bytes:
        if self.ndim:
            raise ValueError(located(f"{what} is one string, not a tensor of shape {self.shape}"))
        item: bytes = self.array.item()
        return item

    def __len__(self) -> int:
        return len(self.array)

    def __bool__(self) -> bool:
        return bool(self.array)

    def __iter__(self) -> Iterator[StringTensor]:
        return (StringTensor(self.array[place, ...]) for place in range(len(self)))

    def __getitem__(self, index: Index) -> StringTensor:
        entries = index if isinstance(index, tuple) else (index,)
        plain = tuple(x.array[()] if isinstance(x, Tensor) else x for x in entries)
        found = self.array[plain]  # type: ignore[index]
        return StringTensor(found) if isinstance(found, np.ndarray) else self.of_one(found)

    def _compared(self, other: object, equal: bool) -> Tensor:
        if not is_text(other):
            return NotImplemented
        same = each_string(bytes.__eq__, self.array, as_strings(other).array)  # type: ignore[arg-type]
        return operand(np.asarray(same.astype(bool) == equal))

    def __eq__(self, other: object) -> Tensor:  # type: ignore[override]
        return self._compared(other, equal=True)

    def __ne__(self, other: object) -> Tensor:  # type: ignore[override]
        return self._compared(other, equal=False)

    __hash__ = object.__hash__

    def __add__(self, other: TextLike) -> StringTensor:
        return StringTensor(each_string(bytes.__add__, self.array, as_strings(other).array))

    def __radd__(self, other: TextLike) -> StringTensor:
        return as_strings(other) + self

    def __format__(self, specification: str) -> str:
        return format(self.numpy(), specification)

    def __repr__(self) -> str:
        return f"Tensor({self.numpy()!r}, shape={self.shape}, dtype=string)"


def is_tensor(x: object) -> bool:
    return isinstance(x, Tensor | StringTensor)


class StringRewrites:
    """Stands for any strings, and lists the `strings` functions that it has been through.

    Each step is a function's name and its other arguments. Any other use is a TypeError.
    """

    def __init__(self, *steps: tuple[str | bytes | bool, ...]) -> None:
        self.steps = steps

    def then(self, *step: str | bytes | bool) -> StringTensor:
        return cast(StringTensor, StringRewrites(*self.steps, step))

    def __bool__(self) -> NoReturn:
        raise TypeError("these strings have no value")

    def __eq__(self, other: object) -> bool:
        return bool(self)

    __hash__ = object.__hash__
