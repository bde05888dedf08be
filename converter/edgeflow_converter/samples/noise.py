"""Seeded noise for a graph's inputs, shaped by what the graph does with each."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from edgeflow_converter.ir import Array, Graph, Value
from edgeflow_converter.samples import usage
from edgeflow_converter.samples.batch import Batch, Spec

# The length of a sequence and the side of an image, where those are free, in the order of trying.
_FREE_SIZES = ((16, 64), (4096, 224), (512, 32), (4, 8), (1, 64))
_MOST_TOKENS = 16
_CACHED_STEPS = 5
# Logarithms and roots need the second range.
_RANGES = ((-1.0, 1.0), (0.05, 1.0))
_RUNS = 3
# As large as a pixel, and its square overflows float16.
_LARGE = 300


@dataclass(frozen=True)
class _Style:
    """One guess at what the model wants."""

    batch: int
    length: int
    side: int
    span: tuple[float, float]
    # Whether a flag's True means "attend to this", or else "this is padding".
    true_attends: bool
    # Whether a free middle axis is the batch, as in the [layers, batch, units] of an RNN's state.
    batch_in_middle: bool


def noise_candidates(graph: Graph, specs: Sequence[Spec], batch: int = 2) -> Iterator[list[Batch]]:
    """Sets of consecutive runs to try in turn, until the source's own engine finds one valid.

    An index stays inside its table, positions count on, and a mask covers a cache and the new
    steps. Any other wide integer or flag is taken for a mask or a count.
    """
    inputs = _Inputs(graph, specs)
    has_floats = any(spec.dtype.kind == "f" for spec in specs)
    has_flags = any(spec.dtype.kind == "b" and spec.shape for spec in specs)
    # Decoders often take a batch, or several new steps after a cache, but not both.
    batch = 1 if inputs.caches else batch
    free_sizes = [
        (min(length, _MOST_TOKENS) if inputs.has_ids else length, side)
        for length, side in _FREE_SIZES
    ]
    tried = set()
    for (length, side), batch_in_middle, true_attends, span in product(
        free_sizes, (False, True), (True, False)[: 1 + has_flags], _RANGES[: 1 + has_floats]
    ):
        style = _Style(batch, length, side, span, true_attends, batch_in_middle)
        key = (tuple(inputs.shapes(style, run=0)), span, true_attends)
        if key not in tried:
            tried.add(key)
            random = np.random.default_rng(0)
            yield [inputs.batch(style, run, random) for run in range(_RUNS if specs else 1)]


def enlarged(batch: Batch, specs: Sequence[Spec]) -> Batch | None:
    """With far larger floats, and quantized values out to their ends; None if it has neither."""
    larger = {}
    for spec in specs:
        array = batch.feeds[spec.name]
        if spec.dtype.kind == "f":
            larger[spec.name] = np.asarray(array * _LARGE, spec.dtype)
        elif spec.scale:
            steps = array.astype(np.int64) - spec.zero_point
            larger[spec.name] = _saturated(spec.zero_point + 4 * steps, spec)
    return replace(batch, feeds=batch.feeds | larger) if larger else None


class _Inputs:
    """A graph's inputs, with what it does with them."""

    def __init__(self, graph: Graph, specs: Sequence[Spec]) -> None:
        self._graph, self._specs = graph, specs
        self._values = graph.inputs[: len(specs)]
        found = ((x, usage.as_cache(graph, x)) for x in graph.inputs)
        self.caches = {x: cache for x, cache in found if cache}
        self.has_ids = any(usage.table_size(graph, x) for x in self._values)
        self._states = dict(zip(graph.inputs[len(specs) :], graph.states, strict=True))

    def _cached_steps(self, style: _Style, run: int) -> tuple[int, int]:
        """How many steps the cache holds before this run, and how many the run adds."""
        for x, cache in self.caches.items():
            size = cache.appended[cache.axis]
            added = size if isinstance(size, int) else self._new_steps(style)
            if x in self._states:
                return self._states[x].initial.shape[cache.axis] + run * added, added
            pinned = self._specs[self._values.index(x)].shape[cache.axis]
            return pinned if isinstance(pinned, int) else _CACHED_STEPS, added
        return 0, 0

    def _new_steps(self, style: _Style) -> int:
        """The length of the token ids, if that was pinned."""
        for spec, x in zip(self._specs, self._values, strict=True):
            if spec.shape and isinstance(spec.shape[-1], int) and usage.table_size(self._graph, x):
                return spec.shape[-1]
        return style.length

    def shapes(self, style: _Style, run: int) -> Iterator[tuple[int, ...]]:
        cached, added = self._cached_steps(style, run)
        names = Counter(size for spec in self._specs for size in set(spec.shape))
        names[None] = 1  # sizes without a name are not shared
        chosen: dict[str, int] = {}

        def size_of(spec: Spec, x: Value, axis: int) -> int:
            name, rank = spec.shape[axis], len(spec.shape)
            if isinstance(name, int):
                return name
            if cache := self.caches.get(x):
                if axis == cache.axis:
                    return cached
                if isinstance(implied := cache.appended[axis], int):
                    return implied
            # A last axis that no other input shares spans the cache and the new steps.
            elif self.caches and axis == rank - 1 > 0 and names[name] < 2 and self._is_mask(x):
                return cached + added
            is_batch = axis == 0 and (rank > 1 or self._has_batches())
            if is_batch or (style.batch_in_middle and (axis, rank) == (1, 3)):
                size = style.batch
            else:
                size = style.side if rank > 3 and not self.caches else style.length
            return chosen.setdefault(name, size) if name else size

        for spec, x in zip(self._specs, self._values, strict=True):
            yield tuple(size_of(spec, x, axis) for axis in range(len(spec.shape)))

    def _has_batches(self) -> bool:
        return any(len(spec.shape) > 1 for spec in self._specs)

    def _is_mask(self, x: Value) -> bool:
        return not usage.table_size(self._graph, x) and not usage.holds_positions(self._graph, x)

    def batch(self, style: _Style, run: int, random: np.random.Generator) -> Batch:
        shapes = list(self.shapes(style, run))
        feeds = {
            spec.name: np.asarray(self._array(spec, x, shape, style, run, random), spec.dtype)
            for spec, x, shape in zip(self._specs, self._values, shapes, strict=True)
        }
        return Batch(feeds, shapes[0][0] if shapes and len(shapes[0]) > 1 else 1)

    def _array(
        self,
        spec: Spec,
        x: Value,
        shape: tuple[int, ...],
        style: _Style,
        run: int,
        random: np.random.Generator,
    ) -> Array:
        dtype = spec.dtype
        if rows := usage.table_size(self._graph, x):
            most = min(rows, np.iinfo(dtype).max) if dtype.kind in "iu" else rows
            return np.asarray(random.integers(0, most, shape))
        if dtype.kind == "f":
            return np.asarray(random.uniform(*style.span, shape))
        if dtype.kind in "iu" and dtype.itemsize <= 2:
            # Noise over the whole range saturates a quantized model, which would hide a fault.
            limits = np.iinfo(dtype)
            centre = spec.zero_point if spec.scale else (limits.min + limits.max) / 2
            return _saturated(random.normal(centre, (limits.max - limits.min) / 8, shape), spec)
        if usage.holds_positions(self._graph, x):
            first = self._cached_steps(style, run)[0]
            return (
                np.broadcast_to(first + np.arange(shape[-1]), shape) if shape else np.array(first)
            )
        if not shape and (choices := usage.compared_with(self._graph, x)):
            return np.array(choices[run % len(choices)])
        mask = np.ones(shape, bool)
        # The last row ends in padding. A lone row does so from the second run on.
        if len(shape) > 1 and (shape[0] > 1 or run) and not self.caches:
            mask[-1, ..., shape[-1] - shape[-1] // 4 :] = False
        return ~mask if dtype.kind == "b" and shape and not style.true_attends else mask


def _saturated(values: Array | float, spec: Spec) -> Array:
    limits = np.iinfo(spec.dtype)
    return np.asarray(np.clip(np.rint(values), limits.min, limits.max)).astype(spec.dtype)
