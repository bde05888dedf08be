"""Whether each row of a signature's outputs depends on the same row of its inputs alone."""

from __future__ import annotations

from edgeflow_converter.ir import Graph


def has_independent_rows(graph: Graph) -> bool:
    """True only where it is proved."""
    return False
