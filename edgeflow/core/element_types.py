"""The type of a tensor's elements as users see it: NumPy's dtype with TensorFlow's attributes."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from edgeflow.core.types import DTypeLike
from edgeflow_converter import ir
from edgeflow_converter.ir.types import DTYPES

if TYPE_CHECKING:
    _StandsFor = np.dtype[Any]
else:
    _StandsFor = object


class DType(_StandsFor):  # type: ignore[misc]
    """Stands in for a NumPy dtype, which can have neither subclasses nor further attributes.

    NumPy takes any object that has a `dtype`. This one also equals that dtype, hashes and prints
    as it does, and has its attributes. There is one object for each type.
    """

    __slots__ = ("dtype", "itemsize", "kind", "name")

    dtype: ir.DType

    def __new__(cls, type_value: DTypeLike) -> DType:
        return SHOWN[as_dtype(type_value)]

    @property  # type: ignore[misc]
    def __class__(self) -> type:  # type: ignore[override]
        """So that `isinstance(x.dtype, np.dtype)` holds, as it did in the first releases."""
        return type(self.dtype)

    @property
    def __numpy_dtype__(self) -> ir.DType:
        """Newer versions of NumPy look for this before `dtype`, and a failed search is slow."""
        return self.dtype

    def __getattr__(self, name: str) -> object:
        return getattr(self.dtype, name)

    def __eq__(self, other: object) -> bool:
        if type(other) is DType:
            return self is other
        if isinstance(other, str) and other == "string":
            return self.kind == "O"
        return bool(self.dtype == other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash(self.dtype)

    def __repr__(self) -> str:
        return repr(self.dtype)

    def __str__(self) -> str:
        return str(self.dtype)

    def __reduce__(self) -> tuple[type[DType], tuple[str]]:
        return DType, (self.name,)

    @property
    def as_numpy_dtype(self) -> type:
        return object if self.kind == "O" else self.dtype.type

    @property
    def base_dtype(self) -> DType:
        return self

    real_dtype = base_dtype

    @property
    def size(self) -> int:
        """In bytes."""
        return self.dtype.itemsize

    @property
    def is_floating(self) -> bool:
        return self.kind == "f"

    @property
    def is_integer(self) -> bool:
        return self.kind in "iu"

    @property
    def is_unsigned(self) -> bool:
        return self.kind == "u"

    @property
    def is_bool(self) -> bool:
        return self.kind == "b"

    @property
    def is_complex(self) -> bool:
        return self.kind == "c"

    @property
    def min(self) -> float | np.floating:
        return self._limits().min

    @property
    def max(self) -> float | np.floating:
        return self._limits().max

    def _limits(self) -> np.finfo[np.floating] | np.iinfo[np.integer]:
        if not (self.is_floating or self.is_integer):
            raise TypeError(f"{self.name} has no smallest or largest value")
        return np.finfo(self.dtype) if self.is_floating else np.iinfo(self.dtype)

    def is_compatible_with(self, other: DTypeLike) -> bool:
        return self is DType(other)


# A string tensor's elements are `bytes` objects.
STRING: ir.DType = np.dtype(object)
_PYTHON_TYPES: dict[object, DTypeLike] = {
    float: "float32", int: "int32", str: STRING, bytes: STRING, "string": STRING,
}  # fmt: skip


def as_dtype(type_value: DTypeLike) -> ir.DType:
    """NumPy's own dtype, which is what graphs and arrays hold."""
    if type(type_value) is DType:
        return type_value.dtype
    dtype: ir.DType = np.dtype(_PYTHON_TYPES.get(type_value, type_value))
    if dtype not in DTYPES and dtype != STRING:
        raise TypeError(f"tensors hold numbers, bools and strings, not {dtype}")
    return dtype


def _standing_for(dtype: ir.DType) -> DType:
    """The attributes that ops read most are stored, which is quicker than `__getattr__`."""
    made = object.__new__(DType)
    name = "string" if dtype == STRING else dtype.name
    stored = {"dtype": dtype, "itemsize": dtype.itemsize, "kind": dtype.kind, "name": name}
    for attribute, value in stored.items():
        setattr(made, attribute, value)
    return made


# For each of NumPy's dtypes, the one that a tensor shows.
SHOWN = {dtype: _standing_for(dtype) for dtype in (*DTYPES, STRING)}
