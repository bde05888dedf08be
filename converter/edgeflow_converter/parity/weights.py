"""Finding the layer whose weights a file has wrong, even inside an op that fuses several."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection

import numpy as np

from edgeflow_converter.ir import DEFAULT_SIGNATURE, Array, Graph, Node, Program
from edgeflow_converter.passes.pipeline import finish, fuse


def changed_weights(source: Graph, converted: Graph, layers: Collection[str]) -> Counter[str]:
    """For each of `layers`, how many of its weights the float model `converted` lacks.

    The source is converted again, since folding changes the values. They are counted wherever
    they lie, so that their layout, and the way in which layers were joined, do not matter.
    Where a lost value, such as 0, could be any of several layers', none is named.
    """
    apart = fuse(Program({DEFAULT_SIGNATURE: source}))
    right = _weights(_nodes(finish(apart).signatures[DEFAULT_SIGNATURE], layers))
    values = np.unique(right)
    shortfall = _occurrences(values, right) - _occurrences(
        values, _weights(_nodes(converted, layers))
    )
    lost, shortfall = values[shortfall > 0], shortfall[shortfall > 0]
    counts: Counter[str] = Counter()
    for node in _nodes(apart.signatures[DEFAULT_SIGNATURE], layers):
        counts[node.layer] += int(np.minimum(_occurrences(lost, _weights([node])), shortfall).sum())
    is_tie = list(counts.values()).count(max(counts.values(), default=0)) > 1
    return Counter() if is_tie else counts


def _occurrences(values: Array, ordered: Array) -> Array:
    return np.searchsorted(ordered, values, "right") - np.searchsorted(ordered, values, "left")


def _nodes(graph: Graph, layers: Collection[str]) -> list[Node]:
    return [node for node in graph.all_nodes() if node.layer in layers]


def _weights(nodes: list[Node]) -> Array:
    """Sorted, and as bits, under which a NaN equals itself."""
    constants = (x.array for node in nodes for x in node.inputs if x is not None)
    arrays = [x.ravel() for x in constants if x is not None and x.dtype == np.float32]
    return np.sort(np.concatenate([np.zeros(0, np.float32), *arrays]).view(np.uint32))
