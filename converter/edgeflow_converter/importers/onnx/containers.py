"""Sequences and optionals, which exist inside a graph alone and become plain tensors.

A sequence is `Listed` while its length is fixed, and else `Packed`. An optional is its content or
None while that is fixed, and else a `Maybe`. Control flow carries each as the tensors of a `Form`.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays, reductions, selection
from edgeflow_converter.compose.value_sizes import ValueSize
from edgeflow_converter.errors import ConversionError
from edgeflow_converter.importers.onnx.operands import fixed_size
from edgeflow_converter.ir import DType, Value, constant


@dataclass(frozen=True)
class Packed:
    """The elements flattened one after another, and their shapes as int64 [length, rank].

    `fixed` gives the axes on which all elements are known to have one size, with that size.
    """

    data: Value
    shapes: Value
    fixed: Mapping[int, int] = field(default_factory=dict)

    @property
    def dtype(self) -> DType:
        return self.data.dtype

    @property
    def rank(self) -> int:
        return fixed_size(self.shapes, 1, "the rank of a sequence's tensors")

    @property
    def length(self) -> ValueSize:
        return arrays.size(self.shapes, 0)

    def element_shape(self, place: ValueSize) -> list[ValueSize]:
        shape = p.gather(self.shapes, place)
        return [self.fixed.get(a, p.maximum(p.gather(shape, a), 0)) for a in range(self.rank)]

    def offsets(self) -> Value:
        """Where in the data each element starts, and where the last one ends."""
        counts = arrays.reduce(p.reduce_product, self.shapes, 1)
        return reductions.cumulate(arrays.pad(counts, [1], [0]), 0)

    def between(self, start: ValueSize, end: ValueSize) -> Packed:
        first, last = (p.gather(self.offsets(), place) for place in (start, end))
        data = arrays.slice_axis(self.data, 0, first, last)
        return Packed(data, arrays.slice_axis(self.shapes, 0, start, end), self.fixed)

    def packed(self, rank: int | None = None) -> Packed:
        return self


def joined(parts: Sequence[Packed]) -> Packed:
    if len({part.rank for part in parts}) > 1:
        raise ConversionError("the tensors of a sequence of free length must have one rank")
    data = arrays.concatenate([part.data for part in parts], 0)
    return Packed(data, arrays.concatenate([part.shapes for part in parts], 0))


@dataclass(frozen=True)
class Listed:
    items: tuple[Value, ...]
    dtype: DType

    @property
    def rank(self) -> int | None:
        return self.items[0].ndim if self.items else None

    @property
    def length(self) -> ValueSize:
        return len(self.items)

    def packed(self, rank: int | None = None) -> Packed:
        """`rank` is for an empty sequence, which has none of its own."""
        if not self.items:
            return Packed(constant([], self.dtype), constant(np.zeros((0, rank or 0), np.int64)))
        return joined(
            [Packed(selection.flatten(x), arrays.expand_dims(p.shape_of(x), 0)) for x in self.items]
        )


@dataclass(frozen=True)
class Maybe:
    """`item` is a placeholder where the bool scalar `present` is false."""

    present: Value
    item: Value | Packed


# What a name in an ONNX graph stands for. None is an absent input, or an empty optional.
Content: TypeAlias = Value | Listed | Packed | Maybe | None


@dataclass(frozen=True)
class Form:
    """What a branch or a loop passes on in one place, whichever way it goes."""

    dtype: DType | None
    rank: int | None
    sequence: bool
    optional: bool

    @classmethod
    def holding(cls, *items: Content) -> Form:
        contents = [item.item if isinstance(item, Maybe) else item for item in items]
        known = [item for item in contents if item is not None]
        ranks = (item.ndim if isinstance(item, Value) else item.rank for item in known)
        return cls(
            known[0].dtype if known else None,
            next((rank for rank in ranks if rank is not None), None),
            any(not isinstance(item, Value) for item in known),
            any(item is None or isinstance(item, Maybe) for item in items),
        )

    def tensors(self, item: Content) -> list[Value]:
        present = item.present if isinstance(item, Maybe) else constant(item is not None)
        item = item.item if isinstance(item, Maybe) else item
        if self.dtype is None:
            return []
        if isinstance(item, Value):
            if self.sequence:
                raise ConversionError(
                    "it passes on a tensor in one case, and a sequence in another"
                )
            parts = [item]
        elif self.sequence or item is not None:
            packed = (item or Listed((), self.dtype)).packed(self.rank)
            parts = [packed.data, packed.shapes]
        else:
            parts = [constant(np.zeros([0] * (self.rank or 0), self.dtype))]
        return [present, *parts] if self.optional else parts

    def take(self, tensors: Iterator[Value]) -> Content:
        if self.dtype is None:
            return None
        present = next(tensors) if self.optional else None
        item = Packed(next(tensors), next(tensors)) if self.sequence else next(tensors)
        return item if present is None else Maybe(present, item)


def as_tensors(forms: Sequence[Form], items: Sequence[Content]) -> list[Value]:
    return [x for form, item in zip(forms, items, strict=True) for x in form.tensors(item)]


def from_tensors(forms: Sequence[Form], tensors: Sequence[Value]) -> list[Content]:
    """One item for each form, followed by the tensors that are left."""
    rest = iter(tensors)
    return [*(form.take(rest) for form in forms), *rest]
