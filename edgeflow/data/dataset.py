"""Dataset: a recipe for a sequence of elements, each a nest of tensors."""

from __future__ import annotations

import builtins
import copy
import functools
import glob
import math
import operator
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, SupportsIndex, cast

import numpy as np

from edgeflow.core import Tensor, TensorSpec, as_dtype, constant, nest
from edgeflow.core.strings import TextLike, as_strings
from edgeflow.core.types import DeclaredShape, DTypeLike, Structure
from edgeflow.data import batching, caching, mapping, nesting, ordering, sources, stateful
from edgeflow.data.capture import Captured
from edgeflow.data.elements import (
    ArraySource,
    Element,
    as_array,
    as_tensor,
    element_of,
    layout_of,
    leaves_of,
    source_element,
    unpacked,
)
from edgeflow.data.iterator import DatasetIterator, restore_draws, saved_draws
from edgeflow.data.options import Options
from edgeflow.data.purity import only_computes
from edgeflow.data.specs import specs_of
from edgeflow.data.stage import INFINITE_CARDINALITY, UNKNOWN_CARDINALITY, Draws, Stage
from edgeflow.data.traced_map import Traces
from edgeflow_converter.ir import Array

AUTOTUNE = -1
_AUTOMATIC_PREFETCH = 2
# TensorFlow takes the number of cores, which would make the order depend on the machine.
_AUTOMATIC_CYCLE = 4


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
    def from_tensor_slices(tensors: Structure[ArraySource], name: str | None = None) -> Dataset:
        """The rows of an array, or of a tuple or dict of arrays.

        An array is copied, as in TensorFlow, unless it is read-only or mapped from a file.
        """
        return Dataset(sources.Slices(source_element(tensors)))

    @staticmethod
    def from_tensors(tensors: Structure[ArraySource], name: str | None = None) -> Dataset:
        layout, leaves = source_element(tensors)
        return Dataset(sources.Slices(Element(layout, [leaf[None] for leaf in leaves])))

    @staticmethod
    def range(*bounds: int, output_type: DTypeLike = np.int64, name: str | None = None) -> Dataset:
        return Dataset(sources.Range(builtins.range(*bounds), as_dtype(output_type)))

    @staticmethod
    def from_generator(
        generator: Callable[..., Iterable[Any]],
        output_types: Structure[DTypeLike] | None = None,
        output_shapes: Structure[DeclaredShape] | None = None,
        args: Sequence[Any] | None = None,
        output_signature: Structure[TensorSpec] | None = None,
        name: str | None = None,
    ) -> Dataset:
        """`generator(*args)` is called for each pass. Its items are cast to any types given."""
        if not callable(generator):
            raise TypeError("from_generator takes a function that starts a pass, not an iterator")
        signature = output_types if output_signature is None else output_signature
        signature = tuple(signature) if isinstance(signature, list) else signature
        if output_shapes is not None:
            if output_types is None or output_signature is not None:
                raise TypeError("output_shapes goes with output_types, and not output_signature")
            layout = layout_of(signature)
            pairs = zip(leaves_of(output_shapes, layout), leaves_of(signature, layout), strict=True)
            specs = [dtype if shape is None else TensorSpec(shape, dtype) for shape, dtype in pairs]
            signature = nest.pack_sequence_as(layout, specs)
        arguments = tuple(x.copy() if type(x) is np.ndarray else x for x in args or ())
        return Dataset(sources.Generated(generator, arguments, signature))

    @staticmethod
    def zip(*datasets: Structure[Dataset], name: str | None = None) -> Dataset:
        """Several Datasets, or one tuple or dict of them, side by side until one ends."""
        nested = datasets[0] if len(datasets) == 1 and nest.is_nested(datasets[0]) else datasets
        nested = tuple(nested) if isinstance(nested, list) else nested
        members = nest.flatten(nested)
        if not members or not all(isinstance(member, Dataset) for member in members):
            raise TypeError("zip takes Datasets")
        return Dataset(sources.Zip(layout_of(nested), tuple(each.stage for each in members)))

    @staticmethod
    def counter(
        start: int = 0, step: int = 1, dtype: DTypeLike = np.int64, name: str | None = None
    ) -> Dataset:
        return Dataset(sources.Counter(int(start), int(step), as_dtype(dtype)))

    @staticmethod
    def list_files(
        file_pattern: TextLike,
        shuffle: bool | None = None,
        seed: int | None = None,
        name: str | None = None,
    ) -> Dataset:
        """The paths that match, as string tensors. They are shuffled unless `shuffle` is False."""
        patterns = [os.fsdecode(each) for each in as_strings(file_pattern).array.flat]
        # As in TensorFlow, * matches hidden files too.
        found = sorted(x for each in patterns for x in glob.glob(each, include_hidden=True))
        if not found:
            raise ValueError(f"no file matches {', '.join(patterns)}")
        paths = Dataset.from_tensor_slices(as_strings(list(map(os.fsencode, found))))
        return paths if shuffle is False else paths.shuffle(len(found), seed)

    @staticmethod
    def sample_from_datasets(
        datasets: Sequence[Dataset],
        weights: Sequence[float] | None = None,
        seed: int | None = None,
        stop_on_empty_dataset: bool = False,
        rerandomize_each_iteration: bool | None = None,
    ) -> Dataset:
        """Takes each element from one of the Datasets, at random."""
        members = tuple(each.stage for each in datasets)
        shares = [1.0] * len(members) if weights is None else np.asarray(weights, float).tolist()
        if len(shares) != len(members) or not any(shares) or not all(x >= 0 for x in shares):
            raise ValueError(f"{len(members)} datasets need as many weights, of 0 or more")
        anew = seed is None or bool(rerandomize_each_iteration)
        stops = stop_on_empty_dataset
        return Dataset(nesting.Sampled(members, stops, shares, seed, anew, Draws(seed)))

    @staticmethod
    def choose_from_datasets(
        datasets: Sequence[Dataset], choice_dataset: Dataset, stop_on_empty_dataset: bool = True
    ) -> Dataset:
        members = tuple(each.stage for each in datasets)
        return Dataset(nesting.Chosen(members, stop_on_empty_dataset, choice_dataset.stage))

    def map(
        self,
        map_func: Callable[..., Any],
        num_parallel_calls: int | None = None,
        deterministic: bool | None = None,
        name: str | None = None,
    ) -> Dataset:
        """Applies the function to each element. The order is always kept.

        A function that only computes is traced, and runs on the runtime. Any other is called on
        each element's eager tensors. The function sees the values that its globals and its closure
        have now, as in TensorFlow.
        """
        threads = (os.cpu_count() or 1) if num_parallel_calls == AUTOTUNE else num_parallel_calls
        count = 1 if threads is None else _at_least(1, "num_parallel_calls", threads)
        captured = Captured(map_func)
        traces = Traces(captured.function) if only_computes(captured.function) else None
        return Dataset(mapping.Map(self.stage, captured, count, Draws(), traces))

    def scan(
        self,
        initial_state: Structure[ArraySource],
        scan_func: Callable[..., tuple[Structure[ArraySource], Structure[ArraySource]]],
        name: str | None = None,
    ) -> Dataset:
        """`scan_func(state, element)` gives the next state and the element to pass on."""
        initial = element_of(initial_state)
        return Dataset(stateful.Scan(self.stage, initial, Captured(scan_func), Draws()))

    def flat_map(self, map_func: Callable[..., Dataset], name: str | None = None) -> Dataset:
        return self.interleave(map_func, cycle_length=1)

    def interleave(
        self,
        map_func: Callable[..., Dataset],
        cycle_length: int | None = None,
        block_length: int | None = None,
        num_parallel_calls: int | None = None,
        deterministic: bool | None = None,
        name: str | None = None,
    ) -> Dataset:
        """Takes blocks in turn from `cycle_length` of the Datasets that the function gives."""
        if cycle_length is None or cycle_length == AUTOTUNE:
            cycle_length = _AUTOMATIC_CYCLE
        cycle = _at_least(1, "cycle_length", cycle_length)
        block = 1 if block_length is None else _at_least(1, "block_length", block_length)
        mixed = Dataset(nesting.Interleave(self.stage, Captured(map_func), cycle, block, Draws()))
        return mixed if num_parallel_calls is None else mixed.prefetch(cycle * block)

    def window(
        self,
        size: int,
        shift: int | None = None,
        stride: int = 1,
        drop_remainder: bool = False,
        name: str | None = None,
    ) -> Dataset:
        """Each array of an element becomes a Dataset of `size` consecutive ones."""
        size, stride = _at_least(1, "size", size), _at_least(1, "stride", stride)
        shift = size if shift is None else _at_least(1, "shift", shift)
        return Dataset(nesting.Window(self.stage, size, shift, stride, drop_remainder, Dataset))

    def take_while(self, predicate: Callable[..., object], name: str | None = None) -> Dataset:
        return Dataset(ordering.TakeWhile(self.stage, Captured(predicate), Draws()))

    def filter(self, predicate: Callable[..., Any], name: str | None = None) -> Dataset:
        return Dataset(ordering.Filter(self.stage, Captured(predicate), Draws()))

    def shuffle(
        self,
        buffer_size: int,
        seed: int | None = None,
        reshuffle_each_iteration: bool | None = True,
        name: str | None = None,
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
        name: str | None = None,
    ) -> Dataset:
        size = _at_least(1, "batch_size", batch_size)
        return Dataset(batching.Batch(self.stage, size, drop_remainder))

    def padded_batch(
        self,
        batch_size: int,
        padded_shapes: Structure[DeclaredShape] | None = None,
        padding_values: Structure[ArraySource] | None = None,
        drop_remainder: bool = False,
        name: str | None = None,
    ) -> Dataset:
        """Pads the end of each axis with zeros, by default to the batch's largest size."""
        size = _at_least(1, "batch_size", batch_size)
        shapes, values = copy.deepcopy((padded_shapes, padding_values))
        return Dataset(batching.PaddedBatch(self.stage, size, drop_remainder, shapes, values))

    def bucket_by_sequence_length(
        self,
        element_length_func: Callable[..., SupportsIndex],
        bucket_boundaries: Sequence[int],
        bucket_batch_sizes: Sequence[int],
        padded_shapes: Structure[DeclaredShape] | None = None,
        padding_values: Structure[ArraySource] | None = None,
        *,
        drop_remainder: bool = False,
        name: str | None = None,
    ) -> Dataset:
        """`padded_batch` of elements of similar lengths. Each boundary starts a new bucket."""
        boundaries = tuple(map(operator.index, bucket_boundaries))
        if list(boundaries) != sorted(boundaries):
            raise ValueError(f"bucket_boundaries must rise, and {list(boundaries)} do not")
        if len(bucket_batch_sizes) != len(boundaries) + 1:
            raise ValueError(f"{len(boundaries) + 1} buckets need as many bucket_batch_sizes")
        padding = copy.deepcopy((padded_shapes, padding_values))
        sizes = (_at_least(1, "a batch size", size) for size in bucket_batch_sizes)
        batchers = tuple(
            batching.PaddedBatch(self.stage, size, drop_remainder, *padding) for size in sizes
        )
        length = Captured(element_length_func)
        return Dataset(stateful.Buckets(self.stage, length, boundaries, batchers, Draws()))

    def unbatch(self, name: str | None = None) -> Dataset:
        return Dataset(batching.Unbatch(self.stage))

    def concatenate(self, dataset: Dataset, name: str | None = None) -> Dataset:
        return Dataset(ordering.Concatenate(self.stage, dataset.stage))

    def enumerate(self, start: int = 0, name: str | None = None) -> Dataset:
        return Dataset(mapping.Enumerate(self.stage, operator.index(start)))

    def repeat(self, count: int | None = None, name: str | None = None) -> Dataset:
        return Dataset(ordering.Repeat(self.stage, _or_all("count", count)))

    def take(self, count: int, name: str | None = None) -> Dataset:
        return Dataset(ordering.Every(self.stage, end=_or_all("count", count)))

    def skip(self, count: int, name: str | None = None) -> Dataset:
        first = _or_all("count", count)
        return self.take(0) if first is None else Dataset(ordering.Every(self.stage, first))

    def shard(self, num_shards: int, index: int, name: str | None = None) -> Dataset:
        if _at_least(0, "index", index) >= num_shards:
            raise ValueError(f"there is no shard {index} among {num_shards}")
        return Dataset(ordering.Every(self.stage, int(index), step=int(num_shards)))

    def prefetch(self, buffer_size: int, name: str | None = None) -> Dataset:
        """Runs all that comes before on a thread, up to `buffer_size` elements ahead."""
        depth = (
            _AUTOMATIC_PREFETCH
            if buffer_size == AUTOTUNE
            else _at_least(0, "buffer_size", buffer_size)
        )
        return Dataset(mapping.Prefetch(self.stage, depth)) if depth else self

    def cache(
        self, filename: str | os.PathLike[str] = "", name: str | None = None, *, key: object = None
    ) -> Dataset:
        """Keeps the first complete pass in memory, or in a file that later processes reuse.

        The file is rebuilt when the pipeline's steps, functions or arrays change, or `key` does:
        put there what the functions read from elsewhere, such as a data file's modification time.
        """
        if filename == "":
            return Dataset(caching.MemoryCache(self.stage))
        return Dataset(caching.FileCache(self.stage, key, caching.cache_path(filename)))

    def apply(self, transformation_func: Callable[[Dataset], Dataset]) -> Dataset:
        return transformation_func(self)

    def with_options(self, options: Options, name: str | None = None) -> Dataset:
        if not isinstance(options, Options):
            raise TypeError(f"with_options takes a data.Options, not {options!r:.60}")
        return self

    def reduce(
        self,
        initial_state: Structure[ArraySource],
        reduce_func: Callable[..., Structure[ArraySource]],
        name: str | None = None,
    ) -> Structure[Tensor]:
        """Calls `reduce_func(state, element)` for each element, and gives the last state."""
        state = unpacked(element_of(initial_state), as_tensor)
        for element in self:
            state = unpacked(element_of(reduce_func(state, element)), as_tensor)
        return cast(Structure[Tensor], state)

    def get_single_element(self, name: str | None = None) -> Structure[Tensor]:
        elements = list(self.take(2))
        if len(elements) != 1:
            raise ValueError(f"this Dataset has {'several elements' if elements else 'none'}")
        return cast(Structure[Tensor], elements[0])

    @functools.cached_property
    def element_spec(self) -> Structure[TensorSpec]:
        """After a function that cannot be traced, all sizes are None, and one element is read."""
        return nest.pack_sequence_as(*specs_of(self.stage))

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
