"""The type of a tensor, and what a shape rule may know of an operand."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias

import numpy as np
import numpy.typing as npt

from edgeflow_converter.ir.dims import Shape, element_count

Array: TypeAlias = npt.NDArray[Any]
DType: TypeAlias = np.dtype[Any]

# In the order of the schema's DataType.
DTYPES: tuple[DType, ...] = tuple(
    np.dtype(name)
    for name in (
        *("float32", "float16", "float64", "int8", "int16", "int32", "int64"),
        *("uint8", "uint16", "uint32", "uint64", "bool"),
    )
)
FLOAT32: DType = np.dtype(np.float32)
INT64: DType = np.dtype(np.int64)
BOOL: DType = np.dtype(np.bool_)
MAX_RANK = 8
_MOST_TRACKED_ELEMENTS = 4 * MAX_RANK


@dataclass(frozen=True)
class TensorType:
    """A rank is always known; a dimension may be symbolic."""

    dtype: DType
    shape: Shape

    def __repr__(self) -> str:
        return f"{self.dtype.name}{list(self.shape)}"


class Typed(Protocol):
    """An operand as a shape rule sees it."""

    @property
    def dtype(self) -> DType: ...

    @property
    def shape(self) -> Shape: ...

    @property
    def contents(self) -> Array | None:
        """The elements as an object array of Dim, for operands that `tracks_contents` names."""


def tracks_contents(dtype: DType, shape: Shape) -> bool:
    """Whether a tensor is small and integral enough to take part in shape arithmetic."""
    integral = dtype in (INT64, BOOL, np.dtype(np.int32))
    return integral and element_count(shape) <= _MOST_TRACKED_ELEMENTS


def contents_of(array: Array) -> Array | None:
    return array.astype(INT64).astype(object) if tracks_contents(array.dtype, array.shape) else None
