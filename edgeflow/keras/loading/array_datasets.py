"""Datasets of data in memory: the windows of a series, and the two parts of a split."""

from __future__ import annotations

import random
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

import edgeflow as ef
from edgeflow.core import Tensor, TensorSpec, nest
from edgeflow.data import Dataset, batching, mapping
from edgeflow.data.elements import Element
from edgeflow_converter.ir import Array


def timeseries_dataset_from_array(
    data: ArrayLike,
    targets: ArrayLike | None,
    sequence_length: int,
    sequence_stride: int = 1,
    sampling_rate: int = 1,
    batch_size: int | None = 128,
    shuffle: bool = False,
    seed: int | None = None,
    start_index: int | None = None,
    end_index: int | None = None,
) -> Dataset:
    """Batches of windows along the first axis, each with the target at the place where it starts.

    A window takes every `sampling_rate`-th step, and one starts at every `sequence_stride`-th.
    """
    count = len(series := _as_array(data))
    start, end = start_index or 0, count if end_index is None else end_index
    if not 0 <= start < end <= count:
        raise ValueError(f"start_index {start} and end_index {end} do not fit {count} steps")
    if min(sequence_length, sequence_stride, sampling_rate) < 1:
        raise ValueError("sequence_length, sequence_stride and sampling_rate must be at least 1")
    series, offsets = series[start:end], np.arange(sequence_length) * sampling_rate
    answers = None if targets is None else _as_array(targets)[start:end]
    room = len(series) - offsets[-1]
    starts = np.arange(0, room if answers is None else min(room, len(answers)), sequence_stride)

    def windows(chosen: Tensor) -> Array | tuple[Array, Array]:
        places = chosen.numpy()
        steps = series[places[..., None] + offsets]
        return steps if answers is None else (steps, answers[places])

    rows = Dataset.from_tensor_slices(starts)
    if shuffle:
        rows = rows.shuffle(max(len(starts), 1), seed)
    batch = () if batch_size is None else (None,)
    rows = (rows if batch_size is None else rows.batch(batch_size)).map(windows)
    specs = [TensorSpec((*batch, None, *series.shape[1:]), series.dtype)]
    if answers is not None:
        specs.append(TensorSpec((*batch, *answers.shape[1:]), answers.dtype))
    layout = None if answers is None else (None, None)
    return Dataset(mapping.Declared(rows.stage, Element(layout, specs)))


def _as_array(values: ArrayLike) -> Array:
    """A copy. Python's numbers get TensorFlow's types."""
    return ef.constant(values).numpy() if isinstance(values, list | tuple) else np.array(values)


def _sizes(left: float | None, right: float | None, total: int) -> tuple[int, int]:
    if left is None and right is None:
        raise ValueError("give left_size, right_size or both")
    first, last = (round(x * total) if isinstance(x, float) else x for x in (left, right))
    first = total - (last or 0) if first is None else first
    last = total - first if last is None else last
    if min(first, last) < 1 or first + last > total:
        raise ValueError(
            f"left_size={left} and right_size={right} do not make two parts of {total} samples"
        )
    return first, last


def _batch_size(dataset: Dataset) -> int | None:
    stage = dataset.stage
    while isinstance(stage, mapping.Prefetch):
        stage = stage.upstream
    return stage.size if isinstance(stage, batching.Batch) else None


def split_dataset(
    dataset: Dataset | Array | Sequence[Array],
    left_size: float | None = None,
    right_size: float | None = None,
    shuffle: bool = False,
    seed: int | None = None,
) -> tuple[Dataset, Dataset]:
    """The first samples and the last. A size is a share if it is a float, and otherwise a count.

    A Dataset is read into memory. One that ends with `batch` is split by samples and batched again.
    """
    if not isinstance(dataset, Dataset):
        dataset = Dataset.from_tensor_slices(
            tuple(dataset) if isinstance(dataset, list) else dataset
        )
    batch_size = _batch_size(dataset)
    samples = list(dataset if batch_size is None else dataset.unbatch())
    if shuffle:
        random.Random(random.getrandbits(32) if seed is None else seed).shuffle(samples)
    first, last = _sizes(left_size, right_size, len(samples))

    def part(chosen: Sequence[object]) -> Dataset:
        rows = Dataset.from_tensor_slices(nest.map_structure(lambda *x: ef.stack(x), *chosen))
        return rows if batch_size is None else rows.batch(batch_size)

    return part(samples[:first]), part(samples[-last:])
