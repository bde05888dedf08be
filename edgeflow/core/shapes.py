"""Shapes as users see them, and descriptions of tensors."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any, NoReturn, Protocol, SupportsIndex

import numpy as np

from edgeflow.core.element_types import SHOWN
from edgeflow.core.element_types import STRING as STRING
from edgeflow.core.element_types import as_dtype as as_dtype
from edgeflow.core.types import DTypeLike
from edgeflow_converter.ir import DType, dims


class Shaped(Protocol):
    """A tensor, an array, or a description of one."""

    @property
    def dtype(self) -> DType: ...

    @property
    def shape(self) -> tuple[Any, ...]: ...


class TensorShape(tuple[Any, ...]):
    """A tuple of sizes. A free one is a symbol, a name or None, and compares equal to None."""

    __slots__ = ()

    def __new__(cls, sizes: Iterable[Any] | int | None = ()) -> TensorShape:
        if sizes is None or sizes is UNKNOWN_RANK:
            return UNKNOWN_RANK
        return super().__new__(cls, [sizes] if isinstance(sizes, int) else sizes)

    def as_list(self) -> list[int | None]:
        return [size if isinstance(size, int) else None for size in self]

    @property
    def rank(self) -> int:
        return len(self)

    ndims = rank

    def is_fully_defined(self) -> bool:
        return None not in self.as_list()

    def num_elements(self) -> int | None:
        return math.prod(self) if self.is_fully_defined() else None

    def is_compatible_with(self, other: Iterable[Any] | None) -> bool:
        if other is None or other is UNKNOWN_RANK:
            return True
        mine, theirs = self.as_list(), TensorShape(other).as_list()
        return len(mine) == len(theirs) and all(
            a is None or b is None or a == b for a, b in zip(mine, theirs, strict=True)
        )

    def __getitem__(self, index: SupportsIndex | slice) -> Any:
        item = super().__getitem__(index)
        return TensorShape(item) if isinstance(index, slice) else item

    def __add__(self, other: Iterable[Any]) -> TensorShape:  # type: ignore[override]
        return TensorShape((*self, *other))

    def __radd__(self, other: Iterable[Any]) -> TensorShape:
        return TensorShape((*other, *self))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, tuple | list):
            return NotImplemented
        if other is UNKNOWN_RANK:
            return False
        return tuple(self) == tuple(other) or self.as_list() == list(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = tuple.__hash__


class _UnknownRank(TensorShape):
    """What `TensorShape(None)` gives: it fits every shape, and has no sizes to ask for."""

    __slots__ = ()

    def _refuse(self, *index: object) -> NoReturn:
        raise ValueError("this needs a rank, which the shape None lacks: give None for each size")

    __iter__ = __len__ = __getitem__ = _refuse

    rank = ndims = None  # type: ignore[assignment]

    def is_fully_defined(self) -> bool:
        return False

    def is_compatible_with(self, other: Iterable[object] | None) -> bool:
        return True

    def __bool__(self) -> bool:
        return False

    def __eq__(self, other: object) -> bool:
        return other is None or other is self

    __hash__ = object.__hash__

    def __repr__(self) -> str:
        return "<unknown>"

    def __reduce__(self) -> tuple[type[TensorShape], tuple[None]]:
        return TensorShape, (None,)


UNKNOWN_RANK: TensorShape = tuple.__new__(_UnknownRank)


class TensorSpec:
    """A tensor's type. A size is an int, None for any, or a name that ties free sizes together.

    The shape None takes any rank. A function is then traced once for each rank that it is given.
    """

    __slots__ = ("dtype", "name", "shape")

    def __init__(
        self, shape: Iterable[Any] | None, dtype: DTypeLike = "float32", name: str | None = None
    ):
        self.dtype = SHOWN[as_dtype(dtype)]
        self.name = name
        if shape is None or shape is UNKNOWN_RANK:
            self.shape = UNKNOWN_RANK
            return
        self.shape = TensorShape(
            int(size) if isinstance(size, np.integer) else size for size in TensorShape(shape)
        )
        for size in self.shape:
            free = size is None or isinstance(size, str | dims.Symbol)
            if not free and not (isinstance(size, int) and size >= 0):
                raise ValueError(f"{size!r} is not a size: use None for a free one")

    @classmethod
    def from_tensor(cls, tensor: Shaped, name: str | None = None) -> TensorSpec:
        sizes = (size.name if isinstance(size, dims.Symbol) else size for size in tensor.shape)
        return cls(sizes, tensor.dtype, name)

    def _with_rank_of(self, tensor: Shaped) -> TensorSpec:
        """This spec, with a rank if it had none."""
        if self.shape is not UNKNOWN_RANK:
            return self
        return TensorSpec([None] * len(tensor.shape), self.dtype, self.name)

    def is_compatible_with(self, other: Shaped) -> bool:
        return bool(self.dtype == other.dtype) and self.shape.is_compatible_with(other.shape)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TensorSpec) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def _key(self) -> tuple[Any, ...]:
        return None if self.shape is UNKNOWN_RANK else tuple(self.shape), self.dtype, self.name

    def __repr__(self) -> str:
        return f"TensorSpec(shape={self.shape}, dtype={self.dtype.name}, name={self.name!r})"
