"""An iterator over a Dataset, whose place can be saved and restored."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping

import numpy as np

from edgeflow.core import Tensor
from edgeflow.core.frames import current, is_tracing, require_eager
from edgeflow.core.types import Structure
from edgeflow.data.elements import Element, ElementArray, unpacked
from edgeflow.data.stage import Draws, Pass, Stage
from edgeflow_converter.ir import Array

# The largest position that is restored. Stages multiply it by batch sizes, and must not overflow.
_MOST_ELEMENTS = 2**40


def saved_draws(stage: Stage) -> Array:
    return np.array([(d.seed, d.passes) for d in stage.all_draws()], np.int64).reshape(-1, 2)


def paired(stage: Stage, saved: Array) -> Iterator[tuple[Draws, tuple[int, int]]]:
    """Each of a pipeline's random stages, with its saved seed and number of a pass."""
    draws = stage.all_draws()
    if saved.ndim != 2 or saved.dtype != np.int64 or (saved[:, 1:] < 0).any():
        raise ValueError("the saved random state of the pipeline is damaged")
    if saved.shape != (len(draws), 2):
        raise ValueError(
            f"the saved pipeline had {len(saved)} maps, filters and shuffles; this has {len(draws)}"
        )
    return zip(draws, map(tuple, saved.tolist()), strict=True)


def restore_draws(stage: Stage, saved: Array) -> None:
    for draws, (seed, passes) in paired(stage, saved):
        draws.seed, draws.passes = seed, passes


class DatasetIterator:
    """Its place counts the elements that it has given out, not those that were fetched ahead."""

    def __init__(
        self, stage: Stage, convert: Callable[[ElementArray], Tensor | ElementArray]
    ) -> None:
        self._stage, self._convert = stage, convert
        self._keys = saved_draws(stage)
        for draws in stage.all_draws():
            draws.passes += 1
        self._position = 0
        # A whole pass over fixed arrays is the same on every call, so a trace may unroll it.
        self._unrolling_trace = current.frame if is_tracing() and stage.is_constant() else None
        self._elements: Iterator[Element] | None = None
        self._process = os.getpid()
        self._inherited: list[Iterator[Element] | None] = []

    def __iter__(self) -> DatasetIterator:
        return self

    def __next__(self) -> Structure[Tensor | ElementArray]:
        if current.frame is not self._unrolling_trace:
            require_eager("reading from a Dataset")
        if self._process != os.getpid():
            # The pass that a fork copied has lost its threads, and closing it would remove the
            # parent's partial cache file. So it is set aside, and a new one starts at this place.
            self._inherited.append(self._elements)
            self._elements, self._process = None, os.getpid()
        if self._elements is None:
            run = Pass(dict(paired(self._stage, self._keys)))
            self._elements = self._stage.elements(run, self._position)
        element = next(self._elements)
        self._position += 1
        return unpacked(element, self._convert)

    next = get_next = __next__

    def checkpoint_state(self) -> dict[str, Array]:
        position = np.array(self._position, np.int64)
        return {"position": position, "keys": self._keys, "draws": saved_draws(self._stage)}

    def restore_checkpoint_state(self, state: Mapping[str, Array]) -> None:
        keys, position = state["keys"], state["position"]
        paired(self._stage, keys)
        if position.shape or position.dtype != np.int64 or not 0 <= position < _MOST_ELEMENTS:
            raise ValueError(f"{position} is not a place in a pipeline")
        restore_draws(self._stage, state["draws"])
        self._keys, self._position, self._elements = keys, int(position), None
