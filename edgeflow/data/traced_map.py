"""A `map`'s function on the runtime, over many elements in one run."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from edgeflow.core import TensorSpec, Variable, nest, random_state
from edgeflow.core.frames import init_scope
from edgeflow.core.locks import ForkSafeLock
from edgeflow.core.native import Executable
from edgeflow.core.tracing import Recording, record
from edgeflow.data.elements import Element, Layout, layout_of, rows_of, stacked, tensors_of
from edgeflow_converter.compose import control
from edgeflow_converter.ir import Array, Graph, Value, parameter
from edgeflow_converter.ir.rewrite import inline

ElementType: TypeAlias = tuple[object, ...]

# Elements of more shapes than this, such as sentences, would spend their time in compiling.
_MOST_TRACES = 4
_MOST_ELEMENTS_IN_A_RUN = 256
# So that a run's inputs and outputs stay in the processor's cache.
_MOST_BYTES_IN_A_RUN = 2**20


def type_of(element: Element) -> ElementType:
    return (element.layout, *((leaf.dtype, leaf.shape) for leaf in element.leaves))


def recorded(
    function: Callable[..., object], layout: Layout, specs: Sequence[TensorSpec]
) -> Recording:
    def on_element(element: object) -> object:
        result = function(*element) if type(element) is tuple else function(element)
        return tensors_of(tuple(result) if isinstance(result, list) else result)

    return record(on_element, [nest.pack_sequence_as(layout, specs)], autograph=False)


class TracedMap:
    """For elements of one type. Each gets the random numbers that a call in Python would."""

    def __init__(self, function: Callable[..., object], example: Element) -> None:
        specs = [TensorSpec(leaf.shape, leaf.dtype) for leaf in example.leaves]
        with random_state.use_seed(0) as private:
            recording = recorded(function, example.layout, specs)
        if recording.effects or recording.created:
            raise ValueError("the function has effects")
        if not all(variable.is_random_state for variable in recording.assigned):
            raise ValueError("the function assigns a variable")
        self._layout = layout_of(recording.results)
        results = nest.flatten(recording.results)
        # Variables are of three kinds: the element's own random streams, the streams of random
        # layers, which go on from one element to the next, and those that are only read.
        used = set(recording.variables)
        self._own_streams = {v: name for name, v in private.streams.items() if v in used}
        others = [v for v in recording.variables if v not in self._own_streams]
        self._shared_streams = [v for v in others if v in recording.assigned]
        self._weights = [v for v in others if v not in recording.assigned]
        self._executable = Executable(self._over_elements(recording, specs))
        self._lock = ForkSafeLock()

        self.most_elements = 1
        # Reading ahead would miss a change to a weight, and results must have one shape to stack.
        if not self._weights and all(spec.shape.is_fully_defined() for spec in results):
            sizes = (math.prod(x.shape) * x.dtype.itemsize for x in (*specs, *results))
            fitting = _MOST_BYTES_IN_A_RUN // max(sum(sizes), 1)
            self.most_elements = min(max(fitting, 1), _MOST_ELEMENTS_IN_A_RUN)

    def _over_elements(self, recording: Recording, specs: Sequence[TensorSpec]) -> Graph:
        def stand_ins(variables: Sequence[Variable]) -> list[Value]:
            return [parameter(variable.dtype, variable.shape) for variable in variables]

        shared, weights = stand_ins(self._shared_streams), stand_ins(self._weights)
        per_element: list[TensorSpec | Variable] = [*specs, *self._own_streams]
        sequences = [parameter(x.dtype, ("elements", *x.shape)) for x in per_element]

        def body(*values: Value) -> list[Value]:
            carried, items = values[: len(shared)], values[len(shared) :]
            variables = [*self._shared_streams, *self._own_streams, *self._weights]
            before = dict(zip(variables, (*carried, *items[len(specs) :], *weights), strict=True))
            arguments = [*items[: len(specs)], *(before[v] for v in recording.variables)]
            outputs = inline(recording.graph, arguments)
            count = len(outputs) - len(variables)
            after = dict(zip(recording.variables, outputs[count:], strict=True))
            return [*(after[stream] for stream in self._shared_streams), *outputs[:count]]

        return Graph((*shared, *weights, *sequences), control.scan(body, shared, sequences))

    def __call__(self, elements: Sequence[Element], first_seed: int) -> list[Element]:
        columns = [stacked(column) for column in zip(*(x.leaves for x in elements), strict=True)]
        seeds = range(first_seed, first_seed + len(elements))
        keys: list[Array] = [
            np.array([random_state.first_key(seed, name) for seed in seeds], np.int64)
            for name in self._own_streams.values()
        ]
        with self._lock:
            held = [variable.fetch() for variable in (*self._shared_streams, *self._weights)]
            outputs = self._executable(*held, *columns, *keys)
            for stream, key in zip(self._shared_streams, outputs, strict=False):
                stream.overwrite(key)
        results = outputs[len(self._shared_streams) :]
        return [Element(self._layout, row) for row in zip(*map(rows_of, results), strict=True)]


class Traces:
    """A function's traces, by the type of element. They are made when they are first needed."""

    def __init__(self, function: Callable[..., object]) -> None:
        self._function = function
        self._traces: list[tuple[ElementType, TracedMap | None]] = []

    def for_elements_like(self, element: Element) -> TracedMap | None:
        """None where Python must call the function."""
        if not all(isinstance(x, np.ndarray | np.generic) for x in element.leaves):
            return None
        if not all(x.dtype.kind in "fiub" for x in element.leaves):
            return None
        wanted = type_of(element)
        for known, traced in self._traces:
            if known == wanted:
                return traced
        if len(self._traces) == _MOST_TRACES:
            return None
        try:
            with init_scope():
                traced = TracedMap(self._function, element)
        except Exception:  # if the function is at fault, calling it will raise that again
            traced = None
        self._traces.append((wanted, traced))
        return traced
