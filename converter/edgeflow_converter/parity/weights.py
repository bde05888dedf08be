"""Finding the layer whose weights a file has wrong, even inside an op that fuses several."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection

import numpy as np

from edgeflow_converter.ir import DEFAULT_SIGNATURE, Array, Graph, Node, Program
from edgeflow_converter.parity.tensors import layers_of
from edgeflow_converter.passes.pipeline import finish, fuse


def changed_weights(source: Graph, converted: Graph, layers: Collection[str]) -> Counter[str]:
    """For each of `layers`, how many of its weights the float model `converted` lacks.

    The source is converted again, since folding changes the values. They are compared as sets,
    so that their layout, and the way in which layers were joined, do not matter.
    """
    apart = fuse(Program({DEFAULT_SIGNATURE: source}))
    joined = finish(apart).signatures[DEFAULT_SIGNATURE]
    lost = np.setdiff1d(_weights(_nodes(joined, layers)), _weights(_nodes(converted, layers)))
    counts: Counter[str] = Counter()
    for node in _nodes(apart.signatures[DEFAULT_SIGNATURE], layers):
        counts[node.layer] += int(np.isin(_weights([node]), lost).sum())
    return +counts


def _nodes(graph: Graph, layers: Collection[str]) -> list[Node]:
    return [node for node in graph.all_nodes() if any(x in layers for x in layers_of(node.layer))]


def _weights(nodes: list[Node]) -> Array:
    """As bits, under which a NaN equals itself."""
    constants = (x.array for node in nodes for x in node.inputs if x is not None)
    arrays = [x.ravel() for x in constants if x is not None and x.dtype == np.float32]
    return np.concatenate([np.zeros(0, np.float32), *arrays]).view(np.uint32)
