"""TensorArray: a list of tensors of one shape, which a traced loop can fill."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from edgeflow.core import nest
from edgeflow.core.frames import Body, current, entered
from edgeflow.core.location import located
from edgeflow.core.shapes import TensorShape, as_dtype
from edgeflow.core.tensor import Tensor, as_size, operand
from edgeflow.core.types import DeclaredShape, DTypeLike, SizeLike, TensorLike
from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays

_Values = TypeVar("_Values")


class TensorArray:
    """It never changes: `write` gives a new one. An element that was not written is zeros.

    `rows` is all the elements as one tensor, or None while their shape is not known.
    """

    def __init__(
        self,
        dtype: DTypeLike,
        size: SizeLike | None = None,
        dynamic_size: bool | None = None,
        clear_after_read: bool | None = None,
        *,
        element_shape: DeclaredShape | None = None,
        name: str | None = None,
    ) -> None:
        self.dtype, self.dynamic_size = as_dtype(dtype), bool(dynamic_size)
        self._size = as_size(0 if size is None else size)
        self.rows: Tensor | None = None
        if element_shape is not None and TensorShape(element_shape).is_fully_defined():
            self.rows = self._zeros(list(TensorShape(element_shape)))

    def _zeros(self, element_shape: Sequence[arrays.Size]) -> Tensor:
        return operand(arrays.broadcast(operand(0, self.dtype), [self._size, *element_shape]))

    def with_rows(self, rows: Tensor) -> TensorArray:
        result = copy.copy(self)
        result.rows = rows
        return result

    def size(self, name: str | None = None) -> Tensor:
        count = self._size if self.rows is None else arrays.size(self.rows, 0)
        return arrays.cast(operand(count), np.int32)

    def write(self, index: SizeLike, value: TensorLike, name: str | None = None) -> TensorArray:
        element, place = operand(value, self.dtype), operand(as_size(index), np.dtype(np.int64))
        sizes = arrays.sizes(element)
        rows = self._zeros(sizes) if self.rows is None else self.rows
        if self.dynamic_size:
            missing = p.maximum(place + 1 - arrays.size(rows, 0), 0)
            rows = arrays.pad(rows, [0] * rows.ndim, [as_size(missing), *[0] * element.ndim])
        # An empty array fits any element, as that of a loop must before its first turn.
        rows = arrays.reshape(rows, [arrays.size(rows, 0), *sizes])
        return self.with_rows(p.scatter_nd(rows, arrays.reshape(place, [1]), element))

    def read(self, index: SizeLike, name: str | None = None) -> Tensor:
        return self.stack()[index]

    def stack(self, name: str | None = None) -> Tensor:
        if self.rows is None:
            raise ValueError(located("nothing was written to this TensorArray: give element_shape"))
        return self.rows

    def unstack(self, value: TensorLike, name: str | None = None) -> TensorArray:
        return self.with_rows(operand(value, self.dtype))

    def concat(self, name: str | None = None) -> Tensor:
        count, first, *rest = arrays.sizes(self.stack())
        return arrays.reshape(self.stack(), [count * first, *rest])


def with_element_shapes(values: _Values, body: Callable[[_Values], object]) -> _Values:
    """A loop's first values, where each blank TensorArray has the shape that `body` writes to it.

    The body is traced once for this alone, and that trace is dropped.
    """
    leaves = nest.flatten(values)
    if not any(isinstance(leaf, TensorArray) and leaf.rows is None for leaf in leaves):
        return values
    with entered(Body(current.frame)):
        written = nest.flatten(body(values))

    def shaped(before: object, after: object) -> object:
        if not isinstance(before, TensorArray) or before.rows is not None:
            return before
        if not isinstance(after, TensorArray) or after.rows is None:
            return before
        sizes = [as_size(size) for size in after.rows.shape[1:]]
        return before.with_rows(before._zeros(sizes))

    result: _Values = nest.pack_sequence_as(values, list(map(shaped, leaves, written)))
    return result
