"""`x[index]` with NumPy's meaning, made of primitives."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from types import EllipsisType
from typing import Generic, NamedTuple, TypeAlias, cast

import numpy as np

from edgeflow.core.location import located
from edgeflow.core.shapes import TensorShape
from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays, selection
from edgeflow_converter.compose.arrays import END, Size
from edgeflow_converter.ir import AnyOperand, Array, dims
from edgeflow_converter.ir.types import INT64


@dataclass(frozen=True)
class Selector(Generic[AnyOperand]):
    """An index that is an integer, a tensor of integers or a mask, with its value if it has one."""

    tensor: AnyOperand
    constant: Array | None

    @property
    def is_mask(self) -> bool:
        return self.tensor.dtype.kind == "b"


# One entry between the brackets. A slice's bounds are None, ints or int64 scalars.
IndexEntry: TypeAlias = Selector[AnyOperand] | slice | EllipsisType | None


class _Bounds(NamedTuple):
    start: Size = 0
    end: Size = END
    step: Size = 1

    @property
    def keeps_all(self) -> bool:
        return all(isinstance(bound, int) for bound in self) and self == _Bounds()


def _bounds(cut: slice) -> _Bounds:
    step = 1 if cut.step is None else cut.step
    first: Size
    last: Size
    if isinstance(step, int):
        first, last = (0, END) if step > 0 else (-1, -END)
    else:
        first, last = p.select(step > 0, np.int64(0), -1), p.select(step > 0, np.int64(END), -END)
    start = first if cut.start is None else cut.start
    return _Bounds(start, last if cut.stop is None else cut.stop, step)


def as_indices(indices: AnyOperand) -> AnyOperand:
    """As int32 or int64. An empty tensor may have any type, since Python's [] is float32."""
    if indices.dtype.kind not in "iu" and dims.product(indices.shape) != 0:
        raise TypeError(located(f"indices are integers, not {indices.dtype.name}: use ef.cast"))
    return indices if indices.dtype == np.int32 else arrays.cast(indices, INT64)


def masked(x: AnyOperand, mask: AnyOperand, axis: int) -> AnyOperand:
    """The parts of x where the mask is true. The mask's axes, from `axis` on, become one."""
    first, sizes = arrays.axis_of(axis, x.ndim), arrays.sizes(x)
    last = first + mask.ndim
    if not mask.ndim or not TensorShape(mask.shape).is_compatible_with(x.shape[first:last]):
        raise ValueError(located(f"a mask of {mask.shape} does not fit {x.shape} at axis {first}"))
    count = arrays.size_product(arrays.sizes(mask))
    rows = arrays.reshape(x, [*sizes[:first], count, *sizes[last:]])
    return p.gather(rows, selection.true_indices(mask), axis=first)


def _axes_used(entry: IndexEntry[AnyOperand]) -> int:
    if isinstance(entry, Selector):
        return entry.tensor.ndim if entry.is_mask else 1
    return 1 if isinstance(entry, slice) else 0


def _first_axes(x: AnyOperand, entries: Sequence[IndexEntry[AnyOperand]]) -> list[int]:
    """For each entry, the first axis of x that it applies to."""
    unnamed = x.ndim - sum(map(_axes_used, entries))
    if unnamed < 0 or sum(entry is ... for entry in entries) > 1:
        raise IndexError(located(f"too many indices for a tensor of shape {x.shape}"))
    axes, axis = [], 0
    for entry in entries:
        axes.append(axis)
        axis += unnamed if entry is ... else _axes_used(entry)
    return axes


def _require_plain_selectors(entries: Sequence[IndexEntry[AnyOperand]]) -> None:
    """NumPy pairs up several arrays, and moves an array's axes to the front if it stands apart."""
    selectors = {i: entry for i, entry in enumerate(entries) if isinstance(entry, Selector)}
    array_count = sum(selector.tensor.ndim > 0 for selector in selectors.values())
    adjacent = not selectors or max(selectors) - min(selectors) < len(selectors)
    if array_count > 1 or (array_count and not adjacent):
        raise IndexError(located("this index is beyond [...]: use ef.gather or ef.gather_nd"))


def _selected(x: AnyOperand, selector: Selector[AnyOperand], axis: int) -> AnyOperand:
    if selector.is_mask:
        return masked(x, selector.tensor, axis)
    size, known = x.shape[axis], selector.constant
    if isinstance(size, int) and known is not None and np.any((known >= size) | (known < -size)):
        raise IndexError(located(f"the index {known} is outside an axis of {size}"))
    return cast(AnyOperand, p.gather(x, as_indices(selector.tensor), axis=axis))


def subscript(x: AnyOperand, entries: Sequence[IndexEntry[AnyOperand]]) -> AnyOperand:
    """One entry may be an array of integers or a mask."""
    by_axis = list(zip(_first_axes(x, entries), entries, strict=True))
    _require_plain_selectors(entries)
    cuts = {axis: _bounds(entry) for axis, entry in by_axis if isinstance(entry, slice)}
    if not all(bounds.keeps_all for bounds in cuts.values()):
        starts_ends_steps = zip(*(cuts.get(axis, _Bounds()) for axis in range(x.ndim)), strict=True)
        x = p.strided_slice(x, *map(arrays.size_vector, starts_ends_steps))
    # From the last axis back, so that adding and removing axes does not move those still to come.
    for axis, entry in reversed(by_axis):
        if entry is None:
            x = arrays.expand_dims(x, axis)
        elif isinstance(entry, Selector):
            x = _selected(x, entry, axis)
    return x
