"""Products of arrays with the same bits on every machine, which BLAS does not promise."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache

from edgeflow_converter import primitives as p
from edgeflow_converter.importers.language.stepping import compiled
from edgeflow_converter.ir import Array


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
