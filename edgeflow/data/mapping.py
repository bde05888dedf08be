"""The stages that run the user's function on each element, or run ahead on a thread."""

from __future__ import annotations

import queue
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, count, islice

import numpy as np

from edgeflow.data.capture import Captured
from edgeflow.data.elements import Element, call_seeded, element_of
from edgeflow.data.stage import Draws, Pass, Step
from edgeflow.data.traced_map import TracedMap, Traces, type_of
from edgeflow_converter.ir import Array


class _Group:
    """Consecutive elements of one type. A failure in reading ahead waits until they are given."""

    def __init__(self, first: Element, upstream: Iterator[Element], most: int) -> None:
        self.elements, self._upstream = [first], upstream
        self._next: Element | Exception | None = None
        wanted = type_of(first) if most > 1 else None
        try:
            for element in islice(upstream, most - 1):
                if type_of(element) != wanted:
                    self._next = element
                    break
                self.elements.append(element)
        except Exception as error:
            self._next = error

    def following(self) -> Element | None:
        if isinstance(self._next, Exception):
            raise self._next
        return self._next or next(self._upstream, None)


@dataclass(frozen=True, eq=False)
class Map(Step):
    """Each element has a random state of its own, so threads and tracing change no random number.

    `traces` is None for a function that must be called in Python.
    """

    captured: Captured
    threads: int = field(compare=False)
    draws: Draws = field(compare=False)
    traces: Traces | None = field(compare=False)

    def calls_python(self) -> bool:
        return self.traces is None or self.upstream.calls_python()

    def _mapped(self, seed: int, element: Element) -> Element:
        result = call_seeded(self.captured.function, element, seed)
        return element_of(tuple(result) if isinstance(result, list) else result)

    def elements(self, run: Pass, start: int) -> Iterator[Element]:
        self.captured.warn_of_changes()
        seed, upstream = run.seed(self.draws) + start, self.upstream.elements(run, start)
        if self.traces is None:
            return self._in_python(count(seed), upstream)
        return self._traced(self.traces, seed, upstream)

    def _traced(self, traces: Traces, seed: int, upstream: Iterator[Element]) -> Iterator[Element]:
        reads_ahead = not self.upstream.calls_python()
        pending = next(upstream, None)
        if pending is not None and traces.for_elements_like(pending) is None:
            yield from self._in_python(count(seed), chain([pending], upstream))
            return
        while pending is not None:
            traced = traces.for_elements_like(pending)
            group = _Group(pending, upstream, traced.most_elements if traced and reads_ahead else 1)
            yield from self._on_group(traced, group.elements, seed)
            seed += len(group.elements)
            pending = group.following()

    def _on_group(
        self, traced: TracedMap | None, group: list[Element], seed: int
    ) -> Iterable[Element]:
        if traced is not None:
            # Python then gives the elements before the bad one, and the error with its traceback.
            with suppress(ValueError):
                return traced(group, seed)
        return (self._mapped(seed + place, element) for place, element in enumerate(group))

    def _in_python(self, seeds: Iterator[int], upstream: Iterator[Element]) -> Iterator[Element]:
        if self.threads > 1:
            return self._in_parallel(seeds, upstream)
        # In a generator, a StopIteration from the function is an error and not the end of the data.
        return (self._mapped(seed, element) for seed, element in zip(seeds, upstream, strict=False))

    def _in_parallel(self, seeds: Iterator[int], upstream: Iterator[Element]) -> Iterator[Element]:
        pool = ThreadPoolExecutor(self.threads, "edgeflow.data.map")
        pending: deque[Future[Element]] = deque()
        try:
            while True:
                try:
                    pending.append(pool.submit(self._mapped, next(seeds), next(upstream)))
                except Exception as error:  # the end, or a failure, comes after the work in hand
                    yield from (future.result() for future in pending)
                    if isinstance(error, StopIteration):
                        return
                    raise
                if len(pending) >= 2 * self.threads:
                    yield pending.popleft().result()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)


@dataclass(frozen=True, eq=False)
class Declared(Step):
    """Changes no element. `specs` holds a TensorSpec for each array, for `element_spec`."""

    specs: Element = field(compare=False)

    def elements(self, run: Pass, start: int) -> Iterator[Element]:
        return self.upstream.elements(run, start)


@dataclass(frozen=True, eq=False)
class MapArrays(Step):
    function: Callable[[Array], Array]

    def elements(self, run: Pass, start: int) -> Iterator[Element]:
        for layout, leaves in self.upstream.elements(run, start):
            yield Element(layout, list(map(self.function, leaves)))


@dataclass(frozen=True, eq=False)
class Prefetch(Step):
    depth: int = field(compare=False)

    def elements(self, run: Pass, start: int) -> Iterator[Element]:
        ready: queue.Queue[Element | BaseException | None] = queue.Queue(self.depth)
        abandoned = threading.Event()

        def produce() -> None:
            end: BaseException | None = None
            try:
                for element in self.upstream.elements(run, start):
                    if not abandoned.is_set():
                        ready.put(element)
                    if abandoned.is_set():
                        return
            except BaseException as error:
                end = error
            ready.put(end)

        threading.Thread(target=produce, name="edgeflow.data.prefetch", daemon=True).start()
        try:
            while isinstance(item := ready.get(), Element):
                yield item
            if item is not None:
                raise item
        finally:
            abandoned.set()
            with suppress(queue.Empty):  # makes room for the one put that may be left
                ready.get_nowait()


@dataclass(frozen=True, eq=False)
class Enumerate(Step):
    first: int

    def elements(self, run: Pass, start: int) -> Iterator[Element]:
        numbered = enumerate(self.upstream.elements(run, start), self.first + start)
        return (Element((None, each.layout), [np.int64(i), *each.leaves]) for i, each in numbered)
