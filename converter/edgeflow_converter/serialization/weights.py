"""The weights section: each distinct tensor once, in the layout that its uses prefer."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from edgeflow_converter.ir import Array
from edgeflow_converter.ir.equality import ArraySet
from edgeflow_converter.ir.facts import Layout, PreferredLayout
from edgeflow_converter.ir.types import DTYPES
from edgeflow_converter.serialization.container import ALIGNMENT
from edgeflow_converter.serialization.model_generated import ConstantT
from edgeflow_converter.serialization.packing import pack, packed_size, rounded_up

_SMALL_ALIGNMENT = 8
# Panels may pad any tensor by this share of its own size ...
_PADDING_OF_TENSOR = 1 / 8
# ... and the others, cheapest first, while all padding stays within this share of the weights.
_PADDING_OF_FILE = 0.02


@dataclass
class _Tensor:
    array: Array
    index: int
    uses: set[PreferredLayout] = field(default_factory=set)
    layout: Layout = Layout.PLAIN
    offset: int = 0
    # An earlier tensor with the same bytes, which this one shares.
    duplicate_of: _Tensor | None = None

    def size_in(self, layout: Layout) -> int:
        return packed_size(self.array.dtype, self.array.shape, layout)

    def preferred_layout(self) -> Layout:
        layouts = {use.layout for use in self.uses}
        eager = any(not use.reluctant for use in self.uses)
        return layouts.pop() if len(layouts) == 1 and eager and self.array.size else Layout.PLAIN


class Weights:
    """Collects constants with `add`; then `place` lays them out, and `pieces` gives their bytes."""

    def __init__(self) -> None:
        self._distinct = ArraySet()
        self._tensors: dict[tuple[int, int | None], _Tensor] = {}

    def add(self, array: Array, use: PreferredLayout) -> int:
        """The index of the constant for this use. Only a required layout makes a second copy."""
        array = self._distinct.add(array)
        key = (id(array), use.layout if use.required else None)
        if key not in self._tensors:
            self._tensors[key] = _Tensor(array, len(self._tensors))
        tensor = self._tensors[key]
        tensor.uses.add(use)
        if use.required:
            tensor.layout = use.layout
        return tensor.index

    def _choose_layouts(self) -> None:
        def padding(tensor: _Tensor) -> int:
            return tensor.size_in(tensor.preferred_layout()) - tensor.array.nbytes

        tensors = self._tensors.values()
        budget = _PADDING_OF_FILE * sum(tensor.array.nbytes for tensor in tensors)
        for tensor in sorted(tensors, key=padding):
            if padding(tensor) <= max(budget, _PADDING_OF_TENSOR * tensor.array.nbytes):
                tensor.layout = tensor.preferred_layout()
                budget -= max(padding(tensor), 0)

    def _find_duplicates(self) -> None:
        """Panels ignore leading axes, so a tied embedding is one copy whatever its uses' ranks."""
        first: dict[int, _Tensor] = {}
        for tensor in self._tensors.values():
            if tensor.layout == Layout.INT8_PANELS and tensor.array.size:
                matrix = self._distinct.add(tensor.array.reshape(-1, tensor.array.shape[-1]))
                found = first.setdefault(id(matrix), tensor)
                tensor.duplicate_of = None if found is tensor else found

    def _in_file_order(self) -> list[_Tensor]:
        """The small ones together, and the others in order of use, as a run will read them."""
        own = (tensor for tensor in self._tensors.values() if tensor.duplicate_of is None)
        return sorted(own, key=lambda t: t.size_in(t.layout) >= ALIGNMENT)

    def place(self) -> list[ConstantT]:
        self._choose_layouts()
        self._find_duplicates()
        end = 0
        for tensor in self._in_file_order():
            size = tensor.size_in(tensor.layout)
            tensor.offset = rounded_up(end, ALIGNMENT if size >= ALIGNMENT else _SMALL_ALIGNMENT)
            end = tensor.offset + size
        entries = []
        for tensor in self._tensors.values():
            entry = ConstantT()
            entry.type, entry.shape = DTYPES.index(tensor.array.dtype), list(tensor.array.shape)
            entry.layout, entry.offset = tensor.layout, (tensor.duplicate_of or tensor).offset
            entries.append(entry)
        return entries

    def pieces(self) -> Iterator[bytes]:
        end = 0
        for tensor in self._in_file_order():
            yield bytes(tensor.offset - end)
            yield from pack(tensor.array, tensor.layout)
            end = tensor.offset + tensor.size_in(tensor.layout)
