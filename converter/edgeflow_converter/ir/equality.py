"""Finding arrays with the same bits, without reading large ones that differ."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable

import numpy as np

from edgeflow_converter.ir import Array

_SAMPLES = 256


def _same_bits(a: Array, b: Array) -> bool:
    if a.__array_interface__ == b.__array_interface__:
        return True
    bits = np.dtype(f"u{a.itemsize}")
    return bool(np.array_equal(a.view(bits), b.view(bits)))


class ArraySet:
    """Arrays by type, shape and bits: 0 and -0 differ, and a NaN equals itself."""

    def __init__(self) -> None:
        self._by_sample: dict[Hashable, list[Array]] = defaultdict(list)
        # Each entry keeps its array alive, so that no other takes its id.
        self._by_id: dict[int, tuple[Array, Array]] = {}

    def add(self, array: Array) -> Array:
        """The first array that was added with these contents."""
        if id(array) not in self._by_id:
            whole = array.size <= _SAMPLES
            sample = array if whole else array.flat[:: array.size // _SAMPLES | 1]
            alike = self._by_sample[array.dtype, array.shape, sample.tobytes()]
            first = next((other for other in alike if whole or _same_bits(array, other)), None)
            if first is None:
                alike.append(first := array)
            self._by_id[id(array)] = array, first
        return self._by_id[id(array)][1]
