"""The stages that carry something from one element to the next: a state, or waiting batches."""

from __future__ import annotations

import bisect
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

from edgeflow.core import random_state
from edgeflow.data.batching import PaddedBatch
from edgeflow.data.capture import Captured
from edgeflow.data.elements import Element, as_tensor, call_seeded, element_of, unpacked
from edgeflow.data.stage import UNKNOWN_CARDINALITY, Draws, Pass, Step


@dataclass(frozen=True, eq=False)
class Scan(Step):
    initial: Element
    captured: Captured
    draws: Draws = field(compare=False)

    def calls_python(self) -> bool:
        return True

    def elements(self, run: Pass, start: int) -> Iterator[Element]:
        self.captured.warn_of_changes()
        return islice(self._scanned(run), start, None)

    def _scanned(self, run: Pass) -> Iterator[Element]:
        state = self.initial
        for seed, element in enumerate(self.upstream.elements(run, 0), run.seed(self.draws)):
            with random_state.use_seed(seed):
                pair = self.captured.function(*(unpacked(x, as_tensor) for x in (state, element)))
            if not isinstance(pair, tuple | list) or len(pair) != 2:
                raise TypeError("scan_func must give a pair: the new state and an element")
            state, result = map(element_of, pair)
            yield result


@dataclass(frozen=True, eq=False)
class Buckets(Step):
    """`batchers` has one for each bucket, and so one more than there are boundaries."""

    length: Captured
    boundaries: tuple[int, ...]
    batchers: tuple[PaddedBatch, ...]
    draws: Draws = field(compare=False)

    def cardinality(self) -> int:
        return UNKNOWN_CARDINALITY

    def calls_python(self) -> bool:
        return True

    def elements(self, run: Pass, start: int) -> Iterator[Element]:
        self.length.warn_of_changes()
        return islice(self._batches(run), start, None)

    def _batches(self, run: Pass) -> Iterator[Element]:
        waiting: list[list[Element]] = [[] for _ in self.batchers]
        for seed, element in enumerate(self.upstream.elements(run, 0), run.seed(self.draws)):
            length = int(call_seeded(self.length.function, element, seed))
            bucket = bisect.bisect_right(self.boundaries, length)
            waiting[bucket].append(element)
            if len(waiting[bucket]) == self.batchers[bucket].size:
                yield self.batchers[bucket].batch_of(waiting[bucket])
                waiting[bucket] = []
        for batcher, rest in zip(self.batchers, waiting, strict=True):
            if rest and not batcher.drop_remainder:
                yield batcher.batch_of(rest)
