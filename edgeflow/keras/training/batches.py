"""Batches of arrays from whatever `fit`, `evaluate` and `predict` are given."""

from __future__ import annotations

import itertools
import warnings
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from edgeflow.core import nest
from edgeflow.keras.engine.state import prefixed, within
from edgeflow_converter.ir import Array

DEFAULT_BATCH_SIZE = 32


def unpack_x_y_sample_weight(data: Any) -> tuple[Any, Any, Any]:
    """The three parts of a batch, with None for those that it lacks."""
    if not isinstance(data, tuple | list):
        return data, None, None
    if not 1 <= len(data) <= 3:
        raise ValueError(f"a batch is x, (x, y) or (x, y, sample_weight), not {len(data)} parts")
    x, y, sample_weight = (*data, None, None)[:3]
    return x, y, sample_weight


def _is_array(x: Any) -> bool:
    while isinstance(x, list) and x and isinstance(x[0], list):
        x = x[0]
    return hasattr(x, "__array__") or (isinstance(x, list) and (not x or np.isscalar(x[0])))


def as_arrays(structure: Any) -> Any:
    """Lists of numbers, tensors and data frames become arrays, without a copy where they can."""
    if structure is None:
        return None
    if nest.is_nested(structure) and not _is_array(structure):
        if isinstance(structure, Mapping):
            return {key: as_arrays(item) for key, item in structure.items()}
        return (tuple if isinstance(structure, tuple) else list)(map(as_arrays, structure))
    array = np.asarray(structure)
    if array.dtype.kind == "O":  # a data frame whose columns differ in type
        try:
            array = array.astype(np.float32)
        except (TypeError, ValueError):
            raise ValueError("the data is ragged or not numeric: pad or encode it first") from None
    if array.dtype.kind not in "fiub":
        raise ValueError(f"the data must be numbers, not {array.dtype}: encode it first")
    return array


def _plain(array: Array) -> Array:
    wanted = np.float32 if array.dtype.kind == "f" else array.dtype.newbyteorder("=")
    return np.asarray(array, wanted, order="C")


def as_batch(data: Any) -> Any:
    """Contiguous arrays, with float32 for all floats."""
    return nest.map_structure(lambda x: None if x is None else _plain(x), as_arrays(data))


def row_count(structure: Any) -> int:
    counts = {x.shape[0] if x.ndim else None for x in nest.flatten(structure) if x is not None}
    if len(counts) != 1 or None in counts:
        shapes = ", ".join(str(x.shape) for x in nest.flatten(structure) if x is not None)
        raise ValueError(
            f"the arrays must have one number of samples, but their shapes are {shapes}"
        )
    return int(counts.pop() or 0)


def rows_of(structure: Any, rows: Any) -> Any:
    return nest.map_structure(lambda x: None if x is None else _plain(x[rows]), structure)


def holds_arrays(x: Any) -> bool:
    """Whether this is the data itself, rather than an iterable of batches."""
    if isinstance(x, list) and x and isinstance(x[0], tuple) and not np.isscalar(x[0][0]):
        return False
    return nest.is_nested(x) or hasattr(x, "__array__")


def with_class_weights(batch: Any, class_weight: Mapping[int, float]) -> Any:
    x, y, sample_weight = unpack_x_y_sample_weight(batch)
    if sample_weight is not None or not isinstance(y, np.ndarray):
        raise ValueError("class_weight needs one array of targets, and no sample_weight")
    classes = y.argmax(-1) if y.ndim > 1 and y.shape[-1] > 1 else np.rint(y)
    weights = np.ones(classes.shape, np.float32)
    for number, weight in class_weight.items():
        weights[classes == int(number)] = weight
    return x, y, weights


class Shuffling:
    """The order of a model's samples is a function of a seed and of its count of passes."""

    def __init__(self) -> None:
        self.seed, self.passes = -1, 0

    def order(self, count: int) -> Array:
        return np.random.default_rng([self.seed, self.passes]).permutation(count)


class Batches:
    """One source's batches, pass after pass, with a place in them that can be stored."""

    def __init__(
        self,
        x: Any,
        y: Any = None,
        sample_weight: Any = None,
        batch_size: int | None = None,
        shuffling: Shuffling | None = None,
    ) -> None:
        self._shuffling = shuffling
        self._iterator: Any = None
        self._taken, self._ended = 0, True
        self._arrays: Any = None
        self._source = x
        self.length: int | None = None  # of a pass, where it is known
        if holds_arrays(x):
            parts = (x,) if y is None and sample_weight is None else (x, y, sample_weight)
            self._arrays = as_arrays(parts if sample_weight is not None else parts[:2])
            self._batch_size = DEFAULT_BATCH_SIZE if batch_size is None else batch_size
            if not isinstance(self._batch_size, int | np.integer) or self._batch_size < 1:
                raise ValueError(f"batch_size must be a positive integer, not {batch_size!r}")
            self.length = -(-row_count(self._arrays) // self._batch_size)
        elif y is not None or sample_weight is not None:
            raise ValueError("with a dataset or a generator, the targets come in its batches")
        elif hasattr(x, "cardinality"):
            self.length = int(x.cardinality()) if x.cardinality() >= 0 else None
        elif hasattr(x, "__len__") and not isinstance(x, str):
            self.length = len(x)
        elif not hasattr(x, "__iter__") or isinstance(x, str):
            raise TypeError(f"the data is arrays or an iterable of batches, not {type(x).__name__}")

    def require_end(self, steps: int | None, argument: str) -> None:
        if steps is None and getattr(self._source, "cardinality", int)() == -1:
            raise ValueError(f"the dataset never ends, so {argument} is needed")
        if steps is not None and steps < 1:
            raise ValueError(f"{argument} must be positive, not {steps}")

    def _order(self, count: int) -> Any:
        return self._shuffling.order(count) if self._shuffling else None

    def _open(self, skipped: int) -> Iterator[Any]:
        source = self._source
        if self._arrays is not None:
            count, size = row_count(self._arrays), self._batch_size
            order = self._order(count)
            spans = (slice(start, start + size) for start in range(skipped * size, count, size))
            return (rows_of(self._arrays, span if order is None else order[span]) for span in spans)
        if hasattr(source, "on_epoch_end") or not hasattr(source, "__iter__"):
            order = self._order(len(source))
            places = range(len(source)) if order is None else order.tolist()
            return (source[place] for place in places[skipped:])
        batches = getattr(source, "as_numpy_iterator", source.__iter__)()
        return itertools.islice(batches, skipped, None) if skipped else batches  # type: ignore[no-any-return]

    def _next(self) -> Any:
        """The next batch of this pass, or of a new one; None at the end of a pass."""
        if self._ended:
            if self._shuffling:
                self._shuffling.passes += 1
            self._iterator, self._taken, self._ended = self._open(0), 0, False
        batch = next(self._iterator, None)
        if batch is None:
            self._ended = True
            getattr(self._source, "on_epoch_end", int)()
            return None
        self._taken += 1
        return batch if self._arrays is not None else as_batch(batch)

    def take(self, steps: int | None = None) -> Iterator[Any]:
        """To the end of the pass, or this many batches, starting new passes as needed."""
        if steps is None:
            while (batch := self._next()) is not None:
                yield batch
            return
        for _ in range(steps):
            if (batch := self._next()) is None and (batch := self._next()) is None:
                warnings.warn("the data ran out before all the steps were taken", stacklevel=3)
                return
            yield batch

    def checkpoint_state(self) -> dict[str, Any]:
        inner: dict[str, Any] = getattr(self._iterator, "checkpoint_state", dict)()
        place = np.array([self._taken, self._ended], np.int64)
        return {"place": place, **prefixed("iterator", inner)}

    def restore_checkpoint_state(self, arrays: Mapping[str, Any]) -> None:
        self._taken, self._ended = int(arrays["place"][0]), bool(arrays["place"][1])
        if inner := within(arrays, "iterator"):
            self._iterator = self._open(0)
            self._iterator.restore_checkpoint_state(inner)
        elif not self._ended:
            self._iterator = self._open(self._taken)
