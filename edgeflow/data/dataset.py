"""Dataset: a recipe for a sequence of elements, each a nest of tensors."""

from __future__ import annotations

import builtins
import copy
import math
import operator
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, SupportsIndex

import numpy as np

from edgeflow.core import Tensor, TensorSpec, as_dtype, constant, nest
from edgeflow.core.types import DeclaredShape, DTypeLike, Structure
from edgeflow.data import batching, caching, mapping, ordering, sources
from edgeflow.data.capture import Captured
from edgeflow.data.elements import (
    ArraySource,
    Element,
    as_array,
    as_tensor,
    layout_of,
    source_element,
)
from edgeflow.data.iterator import DatasetIterator, restore_draws, saved_draws
from edgeflow.data.stage import INFINITE_CARDINALITY, UNKNOWN_CARDINALITY, Draws, Stage
from edgeflow_converter.ir import Array

AUTOTUNE = -1
_AUTOMATIC_PREFETCH = 2


def _at_least(least: int, name: str, value: SupportsIndex) -> int:
    if operator.index(value) < least:
        raise ValueError(f"{name} must be at least {least}, not {value}")
    return operator.index(value)


def _or_all(name: str, count: SupportsIndex | None) -> int | None:
    return None if count is None or count == -1 else _at_least(0, name, count)


class Dataset:
    """Start with one of the static methods. Each other method gives a new Dataset."""

    def __init__(self, stage: Stage) -> None:
        self.stage = stage

    @staticmethod
    def from_tensor_slices(tensors: Structure[ArraySource]) -> Dataset:
        """The rows of an array, or of a tuple or dict of arrays.

        An array is copied, as in TensorFlow, unless it is read-only or mapped from a file.
        """
        return Dataset(sources.Slices(source_element(tensors)))

    @staticmethod
    def from_tensors(tensors: Structure[ArraySource]) -> Dataset:
        layout, leaves = source_element(tensors)
        return Dataset(sources.Slices(Element(layout, [leaf[None] for leaf in leaves])))

    @staticmethod
    def range(*bounds: int, output_type: DTypeLike = np.int64) -> Dataset:
        return Dataset(sources.Range(builtins.range(*bounds), as_dtype(output_type)))

    @staticmethod
    def from_generator(
        generator: Callable[..., Iterable[Any]],
        output_types: Structure[DTypeLike] | None = None,
        *,
        args: Sequence[Any] | None = None,
        output_signature: Structure[TensorSpec] | None = None,
    ) -> Dataset:
        """`generator(*args)` is called for each pass. Its items are cast to any types given."""
        if not callable(generator):
            raise TypeError("from_generator takes a function that starts a pass, not an iterator")
        signature = output_types if output_signature is None else output_signature
        signature = tuple(signature) if isinstance(signature, list) else signature
        arguments = tuple(x.copy() if type(x) is np.ndarray else x for x in args or ())
        return Dataset(sources.Generated(generator, arguments, signature))

    @staticmethod
    def zip(*datasets: Structure[Dataset]) -> Dataset:
        """Several Datasets, or one tuple or dict of them, side by side until one ends."""
        nested = datasets[0] if len(datasets) == 1 and nest.is_nested(datasets[0]) else datasets
        nested = tuple(nested) if isinstance(nested, list) else nested
        members = nest.flatten(nested)
        if not members or not all(isinstance(member, Dataset) for member in members):
            raise TypeError("zip takes Datasets")
        return Dataset(sources.Zip(layout_of(nested), tuple(each.stage for each in members)))

    def map(
        self,
        map_func: Callable[..., Any],
        num_parallel_calls: int | None = None,
        deterministic: bool | None = None,
    ) -> Dataset:
        """Calls the function on each element's eager tensors. The order is always kept.

        The function sees the values that its globals and its closure have now, as in TensorFlow.
        """
        threads = (os.cpu_count() or 1) if num_parallel_calls == AUTOTUNE else num_parallel_calls
        count = 1 if threads is None else _at_least(1, "num_parallel_calls", threads)
        return Dataset(mapping.Map(self.stage, Captured(map_func), count, Draws()))

    def filter(self, predicate: Callable[..., Any]) -> Dataset:
        return Dataset(ordering.Filter(self.stage, Captured(predicate), Draws()))

    def shuffle(
        self,
        buffer_size: int,
        seed: int | None = None,
        reshuffle_each_iteration: bool | None = True,
    ) -> Dataset:
        """Each element is drawn from the next `buffer_size`; from all for UNKNOWN_CARDINALITY."""
        whole = buffer_size == UNKNOWN_CARDINALITY
        size = math.inf if whole else _at_least(1, "buffer_size", buffer_size)
        anew = reshuffle_each_iteration is not False
        return Dataset(ordering.Shuffle(self.stage, size, seed, anew, Draws(seed)))

    def batch(
        self,
        batch_size: int,
        drop_remainder: bool = False,
        num_parallel_calls: int | None = None,
        deterministic: bool | None = None,
    ) -> Dataset:
        size = _at_least(1, "batch_size", batch_size)
        return Dataset(batching.Batch(self.stage, size, drop_remainder))

    def padded_batch(
        self,
        batch_size: int,
        padded_shapes: Structure[DeclaredShape] | None = None,
        padding_values: Structure[ArraySource] | None = None,
        drop_remainder: bool = False,
    ) -> Dataset:
        """Pads the end of each axis with zeros, by default to the batch's largest size."""
        size = _at_least(1, "batch_size", batch_size)
        shapes, values = copy.deepcopy((padded_shapes, padding_values))
        return Dataset(batching.PaddedBatch(self.stage, size, drop_remainder, shapes, values))

    def unbatch(self) -> Dataset:
        return Dataset(batching.Unbatch(self.stage))

    def concatenate(self, dataset: Dataset) -> Dataset:
        return Dataset(ordering.Concatenate(self.stage, dataset.stage))

    def enumerate(self, start: int = 0) -> Dataset:
        return Dataset(mapping.Enumerate(self.stage, operator.index(start)))

    def repeat(self, count: int | None = None) -> Dataset:
        return Dataset(ordering.Repeat(self.stage, _or_all("count", count)))

    def take(self, count: int) -> Dataset:
        return Dataset(ordering.Every(self.stage, end=_or_all("count", count)))

    def skip(self, count: int) -> Dataset:
        first = _or_all("count", count)
        return self.take(0) if first is None else Dataset(ordering.Every(self.stage, first))

    def shard(self, num_shards: int, index: int) -> Dataset:
        if _at_least(0, "index", index) >= num_shards:
            raise ValueError(f"there is no shard {index} among {num_shards}")
        return Dataset(ordering.Every(self.stage, int(index), step=int(num_shards)))

    def prefetch(self, buffer_size: int) -> Dataset:
        """Runs all that comes before on a thread, up to `buffer_size` elements ahead."""
        depth = (
            _AUTOMATIC_PREFETCH
            if buffer_size == AUTOTUNE
            else _at_least(0, "buffer_size", buffer_size)
        )
        return Dataset(mapping.Prefetch(self.stage, depth)) if depth else self

    def cache(self, filename: str | os.PathLike[str] = "", *, key: object = None) -> Dataset:
        """Keeps the first complete pass in memory, or in a file that later processes reuse.

        The file is rebuilt when the pipeline's steps, functions or arrays change, or `key` does:
        put there what the functions read from elsewhere, such as a data file's modification time.
        """
        if filename == "":
            return Dataset(caching.MemoryCache(self.stage))
        return Dataset(caching.FileCache(self.stage, key, caching.cache_path(filename)))

    def cardinality(self) -> Tensor:
        """The number of elements, or INFINITE_CARDINALITY or UNKNOWN_CARDINALITY."""
        return constant(self.stage.cardinality(), np.int64)

    def __len__(self) -> int:
        if (count := self.stage.cardinality()) < 0:
            infinite = count == INFINITE_CARDINALITY
            raise TypeError(f"this Dataset's length is {'infinite' if infinite else 'unknown'}")
        return count

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> DatasetIterator:
        return DatasetIterator(self.stage, as_tensor)

    def as_numpy_iterator(self) -> DatasetIterator:
        return DatasetIterator(self.stage, as_array)

    def checkpoint_state(self) -> dict[str, Array]:
        """What decides the order of the passes that are still to begin."""
        return {"draws": saved_draws(self.stage)}

    def restore_checkpoint_state(self, state: Mapping[str, Array]) -> None:
        restore_draws(self.stage, state["draws"])
