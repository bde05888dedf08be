"""Seeded noise for a graph's inputs, shaped by what the graph does with each."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.ir import Array, Graph, Value
from edgeflow_converter.samples.batch import Batch, Spec

# For the free sizes of sequences and of images. Some models need the second, larger pair.
_FREE_SIZES = ((16, 64), (4096, 224))
# Logarithms and roots need the second range.
_RANGES = ((-1.0, 1.0), (0.05, 1.0))
_RUNS = 3
_KEEP_VALUES = (p.reshape, p.transpose, p.cast, p.strided_slice, p.broadcast, p.check)


def noise_candidates(graph: Graph, specs: Sequence[Spec], batch: int = 2) -> Iterator[list[Batch]]:
    """Sets of noise to try in turn, until the source's own engine finds one valid.

    An index stays inside its table. Any other wide integer or bool is taken for a mask or a count.
    """
    tables = [_table_size(graph, value) for value in graph.inputs[: len(specs)]]
    has_floats = any(spec.dtype.kind == "f" for spec in specs)
    shapes_tried = []
    for sizes in _FREE_SIZES:
        shapes = _shapes(specs, batch, *(sizes if has_floats else _FREE_SIZES[0]))
        if shapes in shapes_tried:
            continue
        shapes_tried.append(shapes)
        for span in _RANGES[: 1 + has_floats]:
            random = np.random.default_rng(0)
            inputs = list(zip(specs, shapes, tables, strict=True))
            yield [
                Batch(
                    {s.name: _noise(random, s, shape, table, span) for s, shape, table in inputs},
                    shapes[0][0] if shapes and len(shapes[0]) > 1 else 1,
                )
                for _ in range(_RUNS if specs else 1)
            ]


def _shapes(specs: Sequence[Spec], batch: int, length: int, side: int) -> list[tuple[int, ...]]:
    named: dict[str, int] = {}

    def size_of(spec: Spec, axis: int) -> int:
        size, rank = spec.shape[axis], len(spec.shape)
        if isinstance(size, int):
            return size
        chosen = batch if axis == 0 and rank > 1 else side if rank > 3 else length
        if rank == 1 and any(len(other.shape) > 1 for other in specs):
            chosen = batch
        return named.setdefault(size, chosen) if size else chosen

    return [tuple(size_of(spec, axis) for axis in range(len(spec.shape))) for spec in specs]


def _table_size(graph: Graph, value: Value) -> int | None:
    """The fewest rows of a table that this input indexes."""
    sizes, pending = [], [value]
    while pending:
        each = pending.pop()
        for node in filter(None, graph.users.get(each, ())):
            if node.primitive is p.gather and node.inputs[1] is each:
                sizes.append(node.inputs[0].shape[node.attributes["axis"]])
            elif node.primitive in _KEEP_VALUES and node.inputs[0] is each:
                pending.append(node.output)
    return min((size for size in sizes if isinstance(size, int) and size), default=None)


def _noise(
    random: np.random.Generator,
    spec: Spec,
    shape: tuple[int, ...],
    table: int | None,
    span: tuple[float, float],
) -> Array:
    dtype = np.dtype(spec.dtype)
    if table:
        most = table if dtype.kind not in "iu" else min(table, np.iinfo(dtype).max)
        return np.asarray(random.integers(0, most, shape)).astype(dtype)
    if dtype.kind == "f":
        return np.asarray(random.uniform(*span, shape)).astype(dtype)
    if dtype.kind in "iu" and dtype.itemsize <= 2:
        # Noise over the whole range saturates a quantized model, which would hide a fault.
        limits = np.iinfo(dtype)
        centre = spec.zero_point if spec.scale else (limits.min + limits.max) / 2
        values = random.normal(centre, (limits.max - limits.min) / 8, shape)
        return np.asarray(np.clip(np.rint(values), limits.min, limits.max)).astype(dtype)
    mask = np.ones(shape, dtype)
    if len(shape) > 1 and shape[0] > 1:
        mask[-1, ..., shape[-1] - shape[-1] // 4 :] = 0
    return mask
