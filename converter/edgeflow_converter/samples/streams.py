"""Cutting sample data of any kind into batches, without holding more than one in memory."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import tee
from typing import TypeGuard

import numpy as np
from numpy.typing import ArrayLike

from edgeflow_converter.ir import Array, Program
from edgeflow_converter.samples import fitting
from edgeflow_converter.samples.batch import Batch, SampleError, Spec, names_of
from edgeflow_converter.samples.files import Files

# Activations are far larger than inputs, so large samples go a few at a time.
_MOST_ELEMENTS_IN_A_BATCH = 1 << 18
# What Dataset.cardinality gives for one that repeats for ever.
_ENDLESS = -1


def by_signature(data: object, program: Program) -> Mapping[str, object]:
    """`data` is for the first signature and its aliases, or else a dict by signature."""
    default, graph = next(iter(program.signatures.items()))
    names = {port.name for port in graph.input_ports}
    if isinstance(data, Mapping) and data and set(data) <= set(program.signatures) - names:
        return data
    takers = [default, *program.aliases]
    if program.aliases and isinstance(data, Iterator):
        return dict(zip(takers, tee(data, len(takers)), strict=True))
    return dict.fromkeys(takers, data)


def batches(
    data: object,
    specs: Sequence[Spec],
    *,
    labels: ArrayLike | None = None,
    batch_size: int | None = 32,
    finite: bool = False,
) -> Iterator[Batch]:
    """Batches of `data` with the names, types and shapes of `specs`.

    `data` is an array whose first axis counts samples; a dict, tuple or list with such an array
    for each input; an iterable of any of those or of (inputs, labels) pairs; a function that
    returns one; a path; or `Files`. A free first axis is cut only with a `batch_size`.
    `finite` refuses NaN. Infinities pass, since an additive mask holds them.
    """
    truth = None if labels is None else np.asarray(labels)
    seen = 0
    for chunk in _chunks(data, specs):
        for batch in _cut(chunk, specs, batch_size):
            feeds = {spec.name: fitting.with_dtype(batch.feeds[spec.name], spec) for spec in specs}
            for spec in specs if finite else ():
                fitting.refuse_nan(feeds[spec.name], spec, seen)
            if truth is not None:
                if not truth.ndim or len(truth) < seen + batch.count:
                    raise SampleError("there are fewer labels than samples")
                batch = replace(batch, labels=truth[seen : seen + batch.count])
            seen += batch.count
            yield replace(batch, feeds=feeds)
    if not seen:
        raise SampleError("the data is empty: it has no samples")
    if truth is not None and len(truth) != seen:
        raise SampleError(f"there are {len(truth)} labels for {seen} samples")


def _chunks(data: object, specs: Sequence[Spec]) -> Iterator[Batch]:
    if isinstance(data, str | os.PathLike):
        data = Files([data])
    if isinstance(data, Files):
        yield from data.chunks(specs)
    elif (
        isinstance(data, Mapping)
        or _is_array(data)
        or _is_one_for_each(data, specs)
        or _is_pair(data)
    ):
        yield _chunk(data, specs)
    elif isinstance(data, Iterable):
        if hasattr(data, "cardinality") and data.cardinality() == _ENDLESS:
            raise SampleError("the data never ends: give dataset.take(n)")
        yield from (_chunk(element, specs) for element in data)
    elif callable(data):
        yield from _chunks(data(), specs)
    else:
        raise SampleError(
            f"sample data is an array, a dict, a Dataset or a path, not {type(data).__name__}"
        )


def _is_array(data: object) -> bool:
    """An array, or nested lists of numbers. A list of arrays is a list of batches."""
    nested = isinstance(data, list)
    while isinstance(data, list) and data:
        data = data[0]
    if isinstance(data, int | float | np.generic):
        return True
    return hasattr(data, "__array__") and not nested


def _is_one_for_each(data: object, specs: Sequence[Spec]) -> TypeGuard[Sequence[object]]:
    return isinstance(data, list | tuple) and len(data) == len(specs) and all(map(_is_array, data))


def _is_pair(data: object) -> bool:
    """Whether this is inputs and their labels, rather than two batches."""
    if not isinstance(data, tuple) or len(data) != 2 or not _is_array(data[1]):
        return False
    inputs, labels = data
    return not _is_array(inputs) or np.shape(inputs)[1:] != np.shape(labels)[1:]


def _chunk(element: object, specs: Sequence[Spec]) -> Batch:
    if isinstance(element, Batch):
        return element
    if isinstance(element, Mapping):
        return Batch(dict(element))
    if _is_one_for_each(element, specs) and (len(specs) != 1 or not _is_array(element)):
        return Batch({spec.name: x for spec, x in zip(specs, element, strict=True)})
    if isinstance(element, tuple) and len(element) in (2, 3):
        labels = np.asarray(element[1]) if _is_array(element[1]) else None
        return replace(_chunk(element[0], specs), labels=labels)
    if len(specs) != 1:
        raise SampleError(f"the model has the inputs {names_of(specs)}: give an array for each")
    return Batch({specs[0].name: element})


def _cut(chunk: Batch, specs: Sequence[Spec], batch_size: int | None) -> Iterator[Batch]:
    require_names(chunk.feeds, specs)
    given = [(fitting.as_numbers(chunk.feeds[spec.name], spec), spec) for spec in specs]
    whole = all(fitting.fits(array.shape, spec.shape) for array, spec in given)
    rows = {
        spec.name: samples
        for array, spec in given
        if (samples := fitting.with_sample_axis(array, spec)) is not None
    }
    counts = {len(array) for array in rows.values()}
    fixed = {spec.shape[0] for spec in specs if spec.shape and isinstance(spec.shape[0], int)}
    # A lone axis is the input's own (a signal, a vector of sizes) rather than a batch.
    flat = all(len(spec.shape) < 2 for spec in specs)
    if len(rows) == len(specs) and len(counts) == 1 and len(fixed) < 2 and not flat:
        (count,) = counts
        elements = sum(math.prod(array.shape[1:]) for array in rows.values())
        most = max(1, _MOST_ELEMENTS_IN_A_BATCH // max(elements, 1))
        step = count
        if fixed:
            (step,) = fixed
        elif batch_size:
            step = min(batch_size, most)
        yield from _cut_rows(replace(chunk, feeds=rows, count=count), max(step, 1), bool(fixed))
    elif whole:
        yield replace(chunk, feeds={spec.name: array for array, spec in given}, count=1)
    else:
        yield from _cut_runs(chunk, given)


def _cut_rows(chunk: Batch, step: int, fixed: bool) -> Iterator[Batch]:
    labels = chunk.labels
    if labels is not None and (not labels.ndim or len(labels) != chunk.count):
        labels = labels[None] if chunk.count == 1 else None
    for start in range(0, chunk.count, step):
        stop = min(start + step, chunk.count)
        padded = fixed and stop - start < step
        # A fixed batch is filled up with copies of its last sample.
        places = np.arange(start, start + step).clip(max=stop - 1) if padded else slice(start, stop)
        yield Batch(
            {name: array[places] for name, array in chunk.feeds.items()},
            stop - start,
            None if labels is None else labels[start:stop],
            chunk.names[start:stop],
            padded,
        )


def _cut_runs(chunk: Batch, given: Sequence[tuple[Array, Spec]]) -> Iterator[Batch]:
    """Data with one axis more than the inputs holds a whole run at each index of the first."""
    stacked = {
        spec.name: array
        for array, spec in given
        if array.ndim and fitting.fits(array.shape[1:], spec.shape)
    }
    shared = {spec.name: array for array, spec in given if fitting.fits(array.shape, spec.shape)}
    for array, spec in given:
        if spec.name not in stacked and spec.name not in shared:
            if (rows := fitting.with_sample_axis(array, spec)) is None or not spec.shape[1:]:
                if not array.size:
                    raise SampleError(f'the data for "{spec.name}" is empty')
                raise fitting.shape_error(array, spec)
            if not fitting.fits(rows[:1].shape, spec.shape):
                raise fitting.shape_error(array, spec)
            stacked[spec.name] = rows[:, None]
    counts = {len(array) for array in stacked.values()}
    if len(counts) != 1:
        listed = ", ".join(f'{len(array)} for "{name}"' for name, array in stacked.items())
        raise SampleError(f"the inputs have different numbers of samples: {listed}")
    for i in range(counts.pop()):
        feeds = shared | {name: array[i] for name, array in stacked.items()}
        labels = None if chunk.labels is None else np.atleast_1d(chunk.labels)[i : i + 1]
        yield Batch(feeds, 1, labels, chunk.names[i : i + 1])


def require_names(feeds: Mapping[str, object], specs: Sequence[Spec]) -> None:
    names = [spec.name for spec in specs]
    if unknown := [name for name in feeds if name not in names]:
        raise SampleError(
            f'the model has no input "{unknown[0]}"; its inputs are {names_of(specs)}'
        )
    if missing := [spec for spec in specs if spec.name not in feeds]:
        raise SampleError(f"there is no data for the input {names_of(missing)}")
