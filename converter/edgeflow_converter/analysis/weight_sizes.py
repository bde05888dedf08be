"""How much of a .eflow file each source layer's weights take."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from edgeflow_converter.ir import Graph
from edgeflow_converter.ir.facts import Layout


def weight_bytes_by_layer(graphs: Iterable[Graph]) -> dict[str, int]:
    """Without padding. A shared weight counts for the first layer that uses it."""
    sizes: dict[str, int] = Counter()
    counted = set()
    for node in (node for graph in graphs for node in graph.all_nodes()):
        for place, value in enumerate(node.inputs):
            if value is not None and value.array is not None and value not in counted:
                counted.add(value)
                in_nibbles = node.preferred_layout(place).layout == Layout.INT4_PANELS
                sizes[node.layer] += value.array.nbytes // (2 if in_nibbles else 1)
    return sizes
