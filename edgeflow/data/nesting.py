"""The stages that make datasets of elements, and those that merge several datasets into one."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, count, islice

from edgeflow.data.capture import Captured
from edgeflow.data.elements import Element, call_seeded
from edgeflow.data.ordering import random_integers
from edgeflow.data.purity import only_computes
from edgeflow.data.sources import Listed
from edgeflow.data.stage import UNKNOWN_CARDINALITY, Draws, Pass, Stage, Step


@dataclass(frozen=True, eq=False)
class Window(Step):
    """Each array of an element becomes a dataset, which `as_dataset` makes of a stage."""

    size: int
    shift: int
    stride: int
    drop_remainder: bool
    as_dataset: Callable[[Stage], object] = field(compare=False)

    @property
    def _span(self) -> int:
        return (self.size - 1) * self.stride + 1

    def cardinality(self) -> int:
        total = self.upstream.cardinality()
        if total < 0:
            return total
        return len(range(0, total - self._span + 1 if self.drop_remainder else total, self.shift))

    def elements(self, run: Pass, start: int) -> Iterator[Element]:
        upstream = self.upstream.elements(run, start * self.shift)
        held = list(islice(upstream, self._span))
        while len(held) >= (self._span if self.drop_remainder else 1):
            columns = zip(*(each.leaves for each in held[:: self.stride]), strict=True)
            windows = (Listed([Element(None, [leaf]) for leaf in column]) for column in columns)
            yield Element(held[0].layout, list(map(self.as_dataset, windows)))
            held = (held + list(islice(upstream, self.shift)))[self.shift :]


@dataclass(frozen=True, eq=False)
class Interleave(Step):
    """Takes `block_length` elements in turn from each of `cycle_length` open datasets."""

    captured: Captured
    cycle_length: int
    block_length: int
    draws: Draws = field(compare=False)

    def cardinality(self) -> int:
        return UNKNOWN_CARDINALITY

    def calls_python(self) -> bool:
        return not only_computes(self.captured.function) or self.upstream.calls_python()

    def elements(self, run: Pass, start: int) -> Iterator[Element]:
        self.captured.warn_of_changes()
        return islice(self._interleaved(run), start, None)

    def _opened(self, seed: int, element: Element) -> Iterator[Element]:
        result = call_seeded(self.captured.function, element, seed)
        stage = getattr(result, "stage", None)
        if not isinstance(stage, Stage):
            raise TypeError(f"the function must give a Dataset, not {result!r:.60}")
        return stage.elements(Pass({each: (each.seed, seed) for each in stage.all_draws()}), 0)

    def _interleaved(self, run: Pass) -> Iterator[Element]:
        unopened = map(self._opened, count(run.seed(self.draws)), self.upstream.elements(run, 0))
        # None is a free place, which the next dataset takes when its turn comes.
        cycle: deque[Iterator[Element] | None] = deque([None] * self.cycle_length)
        while cycle:
            if (inner := cycle.popleft() or next(unopened, None)) is None:
                continue
            taken = 0
            for element in islice(inner, self.block_length):
                taken += 1
                yield element
            cycle.append(inner if taken == self.block_length else None)


@dataclass(frozen=True, eq=False)
class Mixed(Stage):
    """Takes each element from one of `members`, as a subclass chooses."""

    members: tuple[Stage, ...]
    stops_at_empty: bool

    def cardinality(self) -> int:
        return UNKNOWN_CARDINALITY

    def _choices(self, run: Pass, ended: set[int]) -> Iterator[int]:
        raise NotImplementedError

    def elements(self, run: Pass, start: int) -> Iterator[Element]:
        return islice(self._mixed(run), start, None)

    def _mixed(self, run: Pass) -> Iterator[Element]:
        passes, ended = [member.elements(run, 0) for member in self.members], set[int]()
        for choice in self._choices(run, ended):
            if (element := next(passes[choice], None)) is not None:
                yield element
                continue
            ended.add(choice)
            if self.stops_at_empty or len(ended) == len(passes):
                return


@dataclass(frozen=True, eq=False)
class Sampled(Mixed):
    weights: Sequence[float]
    seed: int | None
    redraws: bool
    draws: Draws = field(compare=False)

    def _choices(self, run: Pass, ended: set[int]) -> Iterator[int]:
        for bits in random_integers((run if self.redraws else run.frozen()).seed(self.draws)):
            left = [0.0 if place in ended else each for place, each in enumerate(self.weights)]
            if not any(left):
                return
            point = (bits >> 11) / 2**53 * sum(left)  # a float has 53 bits
            yield next(place for place, total in enumerate(accumulate(left)) if point < total)


@dataclass(frozen=True, eq=False)
class Chosen(Mixed):
    choices: Stage

    def _choices(self, run: Pass, ended: set[int]) -> Iterator[int]:
        for _, (choice,) in self.choices.elements(run, 0):
            if not 0 <= choice < len(self.members):
                raise ValueError(f"there is no dataset {choice} among {len(self.members)}")
            yield int(choice)
