"""Products of arrays with the same bits on every machine, which BLAS does not promise."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cache

from edgeflow_converter import primitives as p
from edgeflow_converter.importers.language.stepping import compiled
from edgeflow_converter.ir import Array

_STRIP = 256


def strips(start: int, stop: int) -> Iterator[slice]:
    """Cuts up the work on a large matrix, so that no step needs a copy of all of it."""
    return (slice(first, min(first + _STRIP, stop)) for first in range(start, stop, _STRIP))


@cache
def _multiplier(transposed: bool) -> Callable[[Array, Array], Array]:
    return compiled(
        lambda left, right: [p.matmul(left, right, transpose_a=transposed)],
        ("depth", "rows") if transposed else ("rows", "depth"),
        ("depth", "columns"),
    )


def product(left: Array, right: Array) -> Array:
    return _multiplier(False)(left, right)


def transposed_product(left: Array, right: Array) -> Array:
    """leftᵀ @ right."""
    return _multiplier(True)(left, right)
