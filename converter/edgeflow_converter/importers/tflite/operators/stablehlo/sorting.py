"""StableHLO's sort, whose order is a subgraph that compares two elements.

The runtime sorts numbers up or down, so the comparator has to be recognised. One that only compares
and selects can tell values apart by nothing but their order among themselves and its constants.
Trying it on a few values around those constants therefore shows all that it does.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from edgeflow_converter import ir
from edgeflow_converter.compose import arrays, reductions
from edgeflow_converter.errors import OperandError
from edgeflow_converter.importers.tflite.handlers import handles
from edgeflow_converter.importers.tflite.model import Subgraph
from edgeflow_converter.importers.tflite.operators.stablehlo.elementwise import (
    as_numbers,
    in_total_order,
)
from edgeflow_converter.importers.tflite.steps import Site, tensors_of
from edgeflow_converter.importers.tflite.translation import translate
from edgeflow_converter.ir import Array, DType, Value

_ORDER_ONLY = (
    "EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL", "LOGICAL_AND",
    "LOGICAL_OR", "LOGICAL_NOT", "SELECT", "SELECT_V2", "STABLEHLO_COMPARE", "STABLEHLO_SELECT",
    "STABLEHLO_AND", "STABLEHLO_OR",
)  # fmt: skip
_UNKNOWN_ORDER = "its comparator does not simply sort its first operand up or down"


def _probes(comparator: Subgraph, dtype: DType) -> Array:
    """The comparator's constants, two values on either side of each, and the special floats."""
    stored = (x.data.ravel() for x in comparator.tensors if x.data is not None and x.dtype == dtype)
    values = np.concatenate([np.array([0, 1], dtype), *stored])
    if dtype.kind == "b":
        return values
    for _ in range(2):
        if dtype.kind == "f":
            beside = np.nextafter(values, -np.inf), np.nextafter(values, np.inf)
        else:
            beside = values - 1, values + 1
        values = np.concatenate([values, *beside])
    special = [-0.0, -np.inf, np.inf, np.nan, -np.nan] if dtype.kind == "f" else []
    return np.concatenate([np.unique(values), np.array(special, dtype)])


def _comes_first(site: Site, index: int, operands: tuple[Value, ...], probes: Array) -> Array:
    """[i, j]: whether the comparator puts probe i before probe j."""
    grids = np.meshgrid(probes, probes, indexing="ij")
    arguments = [ir.parameter(x.dtype, grids[0].shape) for x in operands for _ in grids]
    (verdict,) = tensors_of(translate(site.model, index, arguments, {}))
    graph = ir.Graph(tuple(arguments[:2]), (verdict,))
    if any(other in graph.users for other in arguments[2:]):
        raise OperandError(_UNKNOWN_ORDER)
    return ir.evaluate(graph, list(grids))[0]


def _orders(probes: Array) -> Iterator[tuple[Callable[[Value], Value], bool, Array]]:
    """What `top_k` can sort by: a key, whether it descends, and what then comes before what."""
    for key in as_numbers, in_total_order:
        # np.unique ranks as top_k does: the zeros are equal, and NaN is the largest.
        _, ranks = np.unique(
            np.asarray(ir.constant_of(key(ir.constant(probes)))), return_inverse=True
        )
        yield key, False, np.less.outer(ranks, ranks)
        yield key, True, np.greater.outer(ranks, ranks)


# The sort is always stable.
@handles("STABLEHLO_SORT", ignores=["is_stable"])
def sort(
    *operands: Value, dimension: int, comparator_subgraph_index: int, site: Site
) -> list[Value]:
    comparator, keys = site.model.subgraphs[comparator_subgraph_index], operands[0]
    if any(operator.name not in _ORDER_ONLY for operator in comparator.operators):
        raise OperandError(_UNKNOWN_ORDER)
    probes = _probes(comparator, keys.dtype)
    found = _comes_first(site, comparator_subgraph_index, operands, probes)
    # A comparator that contradicts itself about NaN leaves its place open. A plain < does so, and
    # so do litert-torch's, from which the exporter drops the constants that would put NaN last.
    predecessors = found.sum(0)
    is_consistent = np.array_equal(found, np.less.outer(predecessors, predecessors))
    is_ordered = is_consistent | ~np.isnan(probes)
    decided = np.outer(is_ordered, is_ordered)
    for key, descends, expected in _orders(probes):
        if np.array_equal(found[decided], expected[decided]):
            length = arrays.size(keys, dimension)
            _, places = reductions.top_k(key(keys), length, dimension, largest=descends)
            return [arrays.take_along_axis(x, places, dimension) for x in operands]
    raise OperandError(_UNKNOWN_ORDER)
