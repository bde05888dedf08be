"""The stages that join consecutive elements, and the one that splits them again."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import numpy.typing as npt

from edgeflow.core.shapes import STRING
from edgeflow.core.strings import as_strings
from edgeflow.core.types import DeclaredShape
from edgeflow.data.elements import Element, ElementArray, Layout, leaves_of, stacked
from edgeflow.data.sources import Slices
from edgeflow.data.stage import UNKNOWN_CARDINALITY, Pass, Step
from edgeflow_converter.ir import Array, DType


def _common_dtype(items: Sequence[ElementArray]) -> DType:
    dtypes = {item.dtype for item in items}
    if len(dtypes) > 1 and {dtype.kind for dtype in dtypes} not in ({"U"}, {"S"}):
        raise ValueError(f"a batch cannot mix {' and '.join(sorted(map(str, dtypes)))}")
    return np.result_type(*dtypes)


@dataclass(frozen=True, eq=False)
class Batch(Step):
    size: int
    drop_remainder: bool

    def cardinality(self) -> int:
        total = self.upstream.cardinality()
        if total < 0:
            return total
        whole, remainder = divmod(total, self.size)
        return whole + 1 if remainder and not self.drop_remainder else whole

    def elements(self, run: Pass, start: int) -> Iterator[Element]:
        upstream = self.upstream.elements(run, start * self.size)
        while group := list(islice(upstream, self.size)):
            if len(group) == self.size or not self.drop_remainder:
                yield self.batch_of(group)

    def batch_of(self, group: Sequence[Element]) -> Element:
        layout = group[0].layout
        if any(each.layout is not layout and each.layout != layout for each in group):
            raise ValueError("the elements of a batch differ in structure")
        columns = list(zip(*(each.leaves for each in group), strict=True))
        return Element(layout, self._joined(layout, columns))

    def _joined(self, layout: Layout, columns: list[tuple[Any, ...]]) -> list[Array]:
        for column in columns:
            if len(shapes := sorted({item.shape for item in column})) > 1:
                raise ValueError(
                    f"a batch cannot hold the shapes {shapes[0]} and {shapes[-1]}: use padded_batch"
                )
        return [stacked(column, _common_dtype(column)) for column in columns]


def _padded(
    items: Sequence[ElementArray], shape: DeclaredShape | int | None, value: npt.ArrayLike | None
) -> Array:
    # Python's [] is float32, whatever the other sequences hold.
    dtype = _common_dtype([item for item in items if item.size] or items)
    if len({item.ndim for item in items}) > 1:
        raise ValueError("the elements of a padded batch differ in rank")
    largest = [max(sizes) for sizes in zip(*(item.shape for item in items), strict=True)]
    wanted = [None] * len(largest) if shape is None else np.asarray(shape).ravel().tolist()
    sizes = [
        most if size in (None, -1) else size for size, most in zip(wanted, largest, strict=False)
    ]
    if len(wanted) != len(largest) or any(s < most for s, most in zip(sizes, largest, strict=True)):
        raise ValueError(f"an element of the shape {largest} cannot be padded to {wanted}")
    if value is not None and dtype.kind in "SU":
        dtype = np.result_type(dtype, np.array(value, dtype.kind))
    batch = np.zeros((len(items), *sizes), dtype)
    if dtype == STRING:
        batch[...] = as_strings(b"" if value is None else value).array  # type: ignore[arg-type]
    elif value is not None:
        batch[...] = np.asarray(value)
    for index, item in enumerate(items):
        batch[index, ...][tuple(map(slice, item.shape))] = item
    return batch


@dataclass(frozen=True, eq=False)
class PaddedBatch(Batch):
    """`shapes` and `values` are nests like the elements, or None. A lone value pads them all."""

    shapes: Any
    values: Any

    def _joined(self, layout: Layout, columns: list[tuple[Any, ...]]) -> list[Array]:
        shapes = [None] * len(columns) if self.shapes is None else leaves_of(self.shapes, layout)
        nested = isinstance(self.values, tuple | list | dict)
        values = leaves_of(self.values, layout) if nested else [self.values] * len(columns)
        return list(map(_padded, columns, shapes, values))


@dataclass(frozen=True, eq=False)
class Unbatch(Step):
    def cardinality(self) -> int:
        total = self.upstream.cardinality()
        return UNKNOWN_CARDINALITY if total > 0 else total

    def elements(self, run: Pass, start: int) -> Iterator[Element]:
        batches = map(Slices, self.upstream.elements(run, 0))
        return islice((row for batch in batches for row in batch.elements(run, 0)), start, None)
