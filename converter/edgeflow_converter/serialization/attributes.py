"""A node's attributes as the integers, floats and text that a file holds.

A node holds those that its op's version has. Later ones are left out, and read as their defaults.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from edgeflow_converter.ir import Graph, Node, Primitive
from edgeflow_converter.ir.signature import LARGEST_INTEGER
from edgeflow_converter.ir.types import DTYPES


def encode_attributes(
    node: Node, version: int, stored: Any, graph_index: Callable[[Graph], int]
) -> None:
    integers: list[int] = []
    floats: list[float] = []
    for name, spec in node.primitive.attributes.items():
        kind, value = spec.type, node.attributes[name]
        if spec.since > version:
            break
        if kind is float:
            floats.append(float(value))
        elif kind is str:
            stored.text = value
        elif kind is tuple:
            integers += [len(value), *value]
        elif kind is np.dtype:
            integers.append(DTYPES.index(value))
        else:
            integers.append(graph_index(value) if kind is Graph else int(value))
    # No axis is as long as the largest int32, so a stride or window beyond it means the same.
    stored.integers = [min(int(x), LARGEST_INTEGER) for x in integers] or None
    stored.floats = floats or None


def decode_attributes(
    primitive: Primitive, version: int, stored: Any
) -> tuple[dict[str, Any], dict[str, int]]:
    """The plain attributes, and the index of each that is a subgraph."""
    integers = iter(() if stored.integers is None else stored.integers.tolist())
    floats = iter(() if stored.floats is None else stored.floats.tolist())
    plain: dict[str, Any] = {}
    graphs: dict[str, int] = {}
    for name, spec in primitive.attributes.items():
        kind = spec.type
        if spec.since > version:
            plain[name] = spec.default
        elif kind is float:
            plain[name] = next(floats)
        elif kind is str:
            plain[name] = (stored.text or b"").decode()
        elif kind is tuple:
            plain[name] = tuple(itertools.islice(integers, next(integers)))
        elif kind is np.dtype:
            plain[name] = DTYPES[next(integers)]
        elif kind is Graph:
            graphs[name] = next(integers)
        else:
            plain[name] = kind(next(integers))
    return plain, graphs
