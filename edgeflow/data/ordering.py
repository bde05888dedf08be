"""The stages that choose and order elements without changing them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, count, islice, takewhile
from operator import itemgetter

import numpy as np

from edgeflow.core import random_state
from edgeflow.data.capture import Captured
from edgeflow.data.elements import Element, call_on
from edgeflow.data.purity import only_computes
from edgeflow.data.stage import INFINITE_CARDINALITY, UNKNOWN_CARDINALITY, Draws, Pass, Stage, Step

_DRAWS_AT_ONCE = 1024


def random_integers(seed: int) -> Iterator[int]:
    """Raw bits, which NumPy promises never to change, unlike its distributions."""
    generator = np.random.PCG64(seed % 2**64)
    while True:
        yield from generator.random_raw(_DRAWS_AT_ONCE).tolist()


@dataclass(frozen=True, eq=False)
class Shuffle(Step):
    buffer_size: float
    seed: int | None
    reshuffle: bool
    draws: Draws = field(compare=False)

    def elements(self, run: Pass, start: int) -> Iterator[Element]:
        return islice(self._shuffled(run), start, None)

    def _shuffled(self, run: Pass) -> Iterator[Element]:
        bits = random_integers((run if self.reshuffle else run.frozen()).seed(self.draws))
        buffer: list[Element] = []

        def drawn() -> Element:
            place = next(bits) % len(buffer)
            buffer[place], buffer[-1] = buffer[-1], buffer[place]
            return buffer.pop()

        for element in self.upstream.elements(run, 0):
            buffer.append(element)
            if len(buffer) >= self.buffer_size:
                yield drawn()
        while buffer:
            yield drawn()


@dataclass(frozen=True, eq=False)
class Filter(Step):
    predicate: Captured
    draws: Draws = field(compare=False)

    def cardinality(self) -> int:
        return UNKNOWN_CARDINALITY

    def calls_python(self) -> bool:
        return not only_computes(self.predicate.function) or self.upstream.calls_python()

    def elements(self, run: Pass, start: int) -> Iterator[Element]:
        self.predicate.warn_of_changes()
        seed = run.seed(self.draws)

        def keeps(index: int, element: Element) -> bool:
            with random_state.use_seed(seed + index):
                return bool(call_on(self.predicate.function, element))

        numbered = enumerate(self.upstream.elements(run, 0))
        judged = ((element, keeps(i, element)) for i, element in numbered)
        return islice((element for element, _ in self._kept(judged)), start, None)

    def _kept(self, judged: Iterator[tuple[Element, bool]]) -> Iterator[tuple[Element, bool]]:
        return filter(itemgetter(1), judged)


@dataclass(frozen=True, eq=False)
class TakeWhile(Filter):
    def _kept(self, judged: Iterator[tuple[Element, bool]]) -> Iterator[tuple[Element, bool]]:
        return takewhile(itemgetter(1), judged)


@dataclass(frozen=True, eq=False)
class Repeat(Step):
    times: int | None

    def cardinality(self) -> int:
        each = self.upstream.cardinality()
        if each == 0 or self.times == 0:
            return 0
        if self.times is None:
            return INFINITE_CARDINALITY
        return each if each < 0 else each * self.times

    def elements(self, run: Pass, start: int) -> Iterator[Element]:
        each = self.upstream.cardinality()
        if each == UNKNOWN_CARDINALITY:
            return islice(self._turns(run, 0, 0), start, None)
        return self._turns(run, *(divmod(start, each) if each > 0 else (0, start)))

    def _turns(self, run: Pass, first: int, start: int) -> Iterator[Element]:
        for turn in count(first) if self.times is None else range(first, self.times):
            empty = start == 0
            for element in self.upstream.elements(run.repeated(turn), start):
                empty = False
                yield element
            if empty and self.times is None:
                return
            start = 0


@dataclass(frozen=True, eq=False)
class Every(Step):
    """upstream[first:end:step], which is `take`, `skip` and `shard`."""

    first: int = 0
    end: int | None = None
    step: int = 1

    def cardinality(self) -> int:
        total = self.upstream.cardinality()
        if total == INFINITE_CARDINALITY and self.end is not None:
            total = self.end
        return total if total < 0 else len(range(total)[self.first : self.end : self.step])

    def elements(self, run: Pass, start: int) -> Iterator[Element]:
        first = self.first + start * self.step
        length = None if self.end is None else max(self.end - first, 0)
        return islice(self.upstream.elements(run, first), 0, length, self.step)


@dataclass(frozen=True, eq=False)
class Concatenate(Step):
    following: Stage

    def cardinality(self) -> int:
        counts = self.upstream.cardinality(), self.following.cardinality()
        if INFINITE_CARDINALITY in counts:
            return INFINITE_CARDINALITY
        return UNKNOWN_CARDINALITY if UNKNOWN_CARDINALITY in counts else sum(counts)

    def elements(self, run: Pass, start: int) -> Iterator[Element]:
        length = self.upstream.cardinality()
        first = 0 if length == UNKNOWN_CARDINALITY else start
        second = max(start - length, 0) if length >= 0 else 0
        # A turn of its own, so that a shuffled Dataset that follows itself is shuffled anew.
        parts = self.upstream.elements(run, first), self.following.elements(run.repeated(1), second)
        return islice(chain(*parts), start - first, None)
