"""Passes over whatever `fit`, `evaluate` and `predict` are given, and a place in them to store.

Arrays and Datasets can go straight to a place. A user's code cannot: a Sequence shuffles itself in
`on_epoch_end`, and a generator or a `map` draws from NumPy. So a backup holds the states that
Python's and NumPy's generators had when such code began, and a restored run runs it again.
"""

from __future__ import annotations

import hashlib
import itertools
import math
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from edgeflow.core import nest
from edgeflow.core.shapes import STRING
from edgeflow.keras.engine.state import json_array, json_value, prefixed, within
from edgeflow.keras.training import host_random
from edgeflow.keras.training.batches import (
    as_arrays,
    as_batch,
    holds_arrays,
    pack_x_y_sample_weight,
    row_count,
    rows_of,
)
from edgeflow_converter.ir import Array

DEFAULT_BATCH_SIZE = 32


@dataclass
class _Journal:
    """What it takes to run the user's data code again. The states are from `host_random`."""

    # The state before each call of the source's `on_epoch_end`.
    pass_ends: list[str] = field(default_factory=list)
    # (batches taken, state) where this pass began, and wherever a later epoch took it up again.
    starts: list[tuple[int, str]] = field(default_factory=list)


def _digest(batch: object) -> str:
    digest = hashlib.blake2b(digest_size=16)
    for array in nest.flatten(batch):
        if array is not None:
            digest.update(
                repr(array.tolist()).encode() if array.dtype == STRING else array.tobytes()
            )
    return digest.hexdigest()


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
        self._journal = _Journal()
        self._opened_at: dict[str, Array] = {}  # a Dataset's iterator, before this pass
        self._last_batch: object = None
        self.length: int | None = None  # of a pass, where it is known
        if holds_arrays(x):
            self._arrays = pack_x_y_sample_weight(*as_arrays((x, y, sample_weight)))
            self._batch_size = DEFAULT_BATCH_SIZE if batch_size is None else batch_size
            if not isinstance(self._batch_size, int | np.integer) or self._batch_size < 1:
                raise ValueError(f"batch_size must be a positive integer, not {batch_size!r}")
            self.length = math.ceil(row_count(self._arrays) / self._batch_size)
        elif y is not None or sample_weight is not None:
            raise ValueError("with a dataset or a generator, the targets come in its batches")
        elif hasattr(x, "cardinality"):
            self.length = int(x.cardinality()) if x.cardinality() >= 0 else None
        elif hasattr(x, "__len__") and not isinstance(x, str):
            self.length = len(x)
        elif not hasattr(x, "__iter__") or isinstance(x, str):
            raise TypeError(f"the data is arrays or an iterable of batches, not {type(x).__name__}")

    def checked_steps(self, steps: float | None, argument: str) -> int | None:
        """Programs often count their steps with `np.ceil`, which gives a float."""
        is_endless = hasattr(self._source, "cardinality") and self._source.cardinality() == -1
        if steps is None and is_endless:
            raise ValueError(f"the dataset never ends, so {argument} is needed")
        if steps is not None and steps < 1:
            raise ValueError(f"{argument} must be positive, not {steps}")
        if steps is not None and steps % 1:
            raise ValueError(f"{argument} must be a whole number, not {steps}")
        return None if steps is None else int(steps)

    def _order(self, count: int) -> Array | None:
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

    def _iterator_state(self) -> dict[str, Array]:
        has_state = hasattr(self._iterator, "checkpoint_state")
        return self._iterator.checkpoint_state() if has_state else {}

    def _note_start(self) -> None:
        if self._arrays is None:
            self._journal.starts.append((self._taken, host_random.capture(self._source)))

    def _begin_pass(self) -> None:
        if self._shuffling:
            self._shuffling.passes += 1
        self._taken, self._ended = 0, False
        self._journal.starts.clear()
        self._note_start()
        self._iterator = self._open(0)
        self._opened_at = self._iterator_state()

    def _end_pass(self) -> None:
        self._ended = True
        if hasattr(self._source, "on_epoch_end"):
            self._journal.pass_ends.append(host_random.capture(self._source))
            self._source.on_epoch_end()

    def _next(self) -> object:
        """The next batch of this pass, or of a new one; None at the end of a pass."""
        if self._ended:
            self._begin_pass()
        batch = next(self._iterator, None)
        if batch is None:
            self._end_pass()
            return None
        self._taken += 1
        self._last_batch = batch if self._arrays is not None else as_batch(batch)
        return self._last_batch

    def take(self, steps: int | None = None, *, resumed: bool = False) -> Iterator[Any]:
        """To the end of the pass, or this many batches, starting new passes as needed.

        `resumed` says that a restored run goes on within an epoch.
        """
        if not self._ended and not resumed:
            self._note_start()
        if steps is None:
            while (batch := self._next()) is not None:
                yield batch
            return
        for _ in range(steps):
            if (batch := self._next()) is None and (batch := self._next()) is None:
                warnings.warn("the data ran out before all the steps were taken", stacklevel=3)
                return
            yield batch

    def checkpoint_state(self, *, within_epoch: bool = False) -> dict[str, Array]:
        now, iterator = host_random.capture(self._source), self._iterator_state()
        has_drawn = any(state != now for _, state in self._journal.starts)
        goes_straight = self._ended or self._arrays is not None or (iterator and not has_drawn)
        notes = {
            **asdict(self._journal),
            "now": now,
            "may_draw_ahead": bool(iterator) and within_epoch,
            "last_batch": None if goes_straight else _digest(self._last_batch),
        }
        return {
            "place": np.array([self._taken, self._ended], np.int64),
            "journal": json_array(notes),
            **prefixed("iterator", iterator),
            **prefixed("opened_at", self._opened_at),
        }

    def restore_checkpoint_state(self, arrays: Mapping[str, Array]) -> None:
        self._taken, self._ended = int(arrays["place"][0]), bool(arrays["place"][1])
        self._opened_at = within(arrays, "opened_at")
        # The first release's backups have no journal.
        notes = json_value(arrays["journal"]) if "journal" in arrays else {}
        self._journal = _Journal(notes.get("pass_ends", []), notes.get("starts", []))
        for state in self._journal.pass_ends:
            host_random.restore(self._source, state)
            self._source.on_epoch_end()
        if notes.get("last_batch"):
            has_drawn = self._read_again(notes["last_batch"])
            if has_drawn and notes["may_draw_ahead"]:
                return  # a Dataset's threads are drawing again, and end up where they were
        elif iterator := within(arrays, "iterator"):
            self._iterator = self._open(0)
            self._iterator.restore_checkpoint_state(iterator)
        elif not self._ended:
            self._iterator = self._open(self._taken)
        if notes.get("now"):
            host_random.restore(self._source, notes["now"])

    def _read_again(self, digest_of_last: str) -> bool:
        """Reads this pass up to its place, with the random numbers that it had.

        Says whether it drew any.
        """
        starts = dict(self._journal.starts)
        host_random.restore(self._source, state := starts.pop(0))
        self._iterator = self._open(0)
        if self._opened_at:
            self._iterator.restore_checkpoint_state(self._opened_at)
        batch = None
        for taken in range(self._taken):
            if taken in starts:
                host_random.restore(self._source, state := starts[taken])
            batch = next(self._iterator, None)
        self._last_batch = as_batch(batch)
        if _digest(self._last_batch) != digest_of_last:
            warnings.warn(
                "the data gives other batches than before the backup, so training goes on, but not "
                "to the same bytes. Seed the random numbers that it draws.",
                stacklevel=2,
            )
        return bool(host_random.capture(self._source) != state)
