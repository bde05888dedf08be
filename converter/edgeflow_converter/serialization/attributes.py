"""A node's attributes as the integers, floats and text that a file holds."""

from __future__ import annotations

import itertools
import typing
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from edgeflow_converter.ir import Graph, Node, Primitive
from edgeflow_converter.ir.types import DTYPES


@cache
def _kinds(primitive: Primitive) -> dict[str, Any]:
    """The class of each attribute, from the annotations of the primitive's rule."""
    hints = typing.get_type_hints(primitive.rule)
    return {name: typing.get_origin(hints[name]) or hints[name] for name in primitive.attributes}


def encode_attributes(node: Node, stored: Any, graph_index: Callable[[Graph], int]) -> None:
    integers: list[int] = []
    floats: list[float] = []
    for name, kind in _kinds(node.primitive).items():
        value = node.attributes[name]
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
    limit = np.iinfo(np.int32).max
    stored.integers = [min(int(x), limit) for x in integers] or None
    stored.floats = floats or None


def decode_attributes(primitive: Primitive, stored: Any) -> tuple[dict[str, Any], dict[str, int]]:
    """The plain attributes, and the index of each that is a subgraph."""
    integers = iter(() if stored.integers is None else stored.integers.tolist())
    floats = iter(() if stored.floats is None else stored.floats.tolist())
    plain: dict[str, Any] = {}
    graphs: dict[str, int] = {}
    for name, kind in _kinds(primitive).items():
        if kind is float:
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
