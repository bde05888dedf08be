"""The functions of a loaded object. They have no Python code, only the traces that were saved."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from edgeflow.core import ConcreteFunction, Function, Tensor, TensorSpec, Variable, nest
from edgeflow.core.function import Arguments, fitted, lacks_rank
from edgeflow.core.location import located
from edgeflow.core.shapes import Shaped
from edgeflow.core.types import Structure, TensorLike
from edgeflow.saved_model.graphs import replay, with_marks
from edgeflow_converter.ir import Graph


def specs_in(structure: object) -> list[TensorSpec]:
    return [leaf for leaf in nest.flatten(structure) if isinstance(leaf, TensorSpec)]


def _types(tensors: Sequence[Shaped]) -> list[tuple[str, int]]:
    return [(x.dtype.name, len(x.shape)) for x in tensors]


class SavedTrace:
    """`run` takes the arguments' tensors, flattened, and gives the results in their structure."""

    def __init__(
        self,
        graph: Graph,
        arguments: Arguments,
        results: Structure[TensorSpec | None],
        variables: Sequence[Variable],
        assigned: Sequence[Variable],
    ) -> None:
        self.arguments, self.results = arguments, results
        self.specs = specs_in(arguments)
        self._stored, self.variables, self._assigned = graph, variables, assigned
        ends = _types([*self.specs, *variables]), _types([*specs_in(results), *assigned])
        if ends != (_types(graph.inputs), _types(graph.outputs)):
            raise ValueError("a function does not fit its graph")
        self.run = Function(self._replay, self.specs, autograph=False)

    @functools.cached_property
    def _graph(self) -> Graph:
        return with_marks(self._stored)

    def _replay(self, *tensors: Tensor) -> Structure[Tensor | None]:
        before = [variable.read() for variable in self.variables]
        outputs = iter(replay(self._graph, [*tensors, *before]))
        results = nest.map_structure(lambda spec: spec and next(outputs), self.results)
        for variable, value in zip(self._assigned, outputs, strict=True):
            variable.assign(value)
        return results  # type: ignore[no-any-return]


def _with_parameters(
    call: Callable[..., object], name: str, parameters: inspect.Signature
) -> Callable[..., object]:
    def named(*arguments: object, **keywords: object) -> object:
        return call(*arguments, **keywords)

    vars(named)["__signature__"] = parameters
    named.__name__ = named.__qualname__ = name
    return named


def _shown(arguments: Mapping[str, object]) -> str:
    def brief(leaf: object) -> object:
        shape, dtype = getattr(leaf, "shape", None), getattr(leaf, "dtype", None)
        if shape is None or dtype is None:
            return leaf
        return dtype.name if lacks_rank(leaf) else f"{dtype.name}{list(shape)}"

    shown = (f"{name}={nest.map_structure(brief, x)!s:.200}" for name, x in arguments.items())
    return f"({', '.join(shown)})"


class LoadedFunction(Function):
    """Runs the saved trace that fits its arguments best. `omission` says why one is not there."""

    def __init__(
        self,
        name: str,
        parameters: inspect.Signature,
        traces: Sequence[SavedTrace],
        omission: str | None = None,
    ) -> None:
        super().__init__(_with_parameters(self.__call__, name, parameters), autograph=False)
        self._name, self._omission = name, omission
        self._saved = {trace: self._by_name(*trace.arguments) for trace in traces}

    def _by_name(
        self, arguments: Sequence[object], keywords: Mapping[str, object]
    ) -> dict[str, object]:
        bound = self._parameters.bind(*arguments, **keywords)
        bound.apply_defaults()
        return dict(bound.arguments)

    def _tensors_for(self, trace: SavedTrace, given: dict[str, object]) -> list[Tensor] | None:
        """The trace's inputs, or None if it was made for other arguments."""
        saved = self._saved[trace]
        try:
            leaves = nest.flatten(fitted(saved, given))
        except (TypeError, ValueError):
            return None
        if len(leaves) != len(nest.flatten(saved)):
            return None
        tensors: dict[int, Tensor] = {}
        for wanted, leaf in zip(nest.flatten(saved), leaves, strict=True):
            if isinstance(wanted, TensorSpec):
                tensors[id(wanted)] = leaf
            elif hasattr(leaf, "__array__") or leaf != wanted:
                return None
        return [tensors[id(spec)] for spec in trace.specs]

    def __call__(self, /, *arguments: object, **keywords: object) -> Any:
        given = self._by_name(arguments, keywords)
        own_types = [x.dtype for x in nest.flatten(given) if hasattr(x, "dtype")]

        def looseness(trace: SavedTrace) -> tuple[bool, int]:
            """A trace that converts no argument goes first, and then one with fewer free sizes."""
            converts = own_types != [spec.dtype for spec in specs_in(self._saved[trace])]
            return converts, sum(spec.shape.as_list().count(None) for spec in trace.specs)

        for trace in sorted(self._saved, key=looseness):
            if (tensors := self._tensors_for(trace, given)) is not None:
                return trace.run(*tensors)
        saved = " and ".join(map(_shown, self._saved.values())) or "no arguments at all"
        advice = self._omission or "Before saving, call it so, or give it an input_signature"
        raise ValueError(
            located(f"{self._name} was saved for {saved}, and not for {_shown(given)}. {advice}")
        )

    def known_arguments(self) -> list[Arguments]:
        return [trace.arguments for trace in self._saved]

    def get_concrete_function(self, *arguments: object, **keywords: object) -> ConcreteFunction:
        """Without arguments, the only saved trace."""
        if not arguments and not keywords and len(self._saved) == 1:
            ((positional, named),) = self.known_arguments()
            return super().get_concrete_function(*positional, **named)
        return super().get_concrete_function(*arguments, **keywords)

    def signature(self) -> tuple[Callable[..., object], Sequence[object]]:
        if len(self._saved) != 1:
            raise ValueError("it has not exactly one saved trace: pass get_concrete_function(...)")
        return self.get_concrete_function().signature()


def _named(names: Sequence[str], by_trace: Sequence[Sequence[TensorSpec]]) -> dict[str, TensorSpec]:
    """A spec has no rank where the traces differ in its shape."""
    specs = {}
    for name, first, *others in zip(names, *by_trace, strict=True):
        is_fixed = all(other.shape == first.shape for other in others)
        specs[name] = TensorSpec(first.shape if is_fixed else None, first.dtype, name)
    return specs


class LoadedSignature(Function):
    """Takes tensors by name, and gives a dict of them. Its traces differ in their ranks."""

    def __init__(
        self, key: str, traces: Sequence[SavedTrace], inputs: Sequence[str], outputs: Sequence[str]
    ) -> None:
        def serve(*given: TensorLike) -> dict[str, Tensor]:
            tensors = fitted(tuple(self._inputs.values()), given)
            ranks = [x.ndim for x in tensors]
            for trace in traces:
                if ranks == [len(spec.shape) for spec in trace.specs]:
                    return dict(zip(outputs, nest.flatten(trace.run(*tensors)), strict=True))
            raise ValueError(located(f'the signature "{key}" was not saved for the ranks {ranks}'))

        serve.__name__ = serve.__qualname__ = key
        self._key, self.traces = key, traces
        self._inputs = _named(inputs, [trace.specs for trace in traces])
        self.structured_input_signature = (), dict(self._inputs)
        self.structured_outputs = _named(outputs, [specs_in(trace.results) for trace in traces])
        super().__init__(serve, list(self._inputs.values()), autograph=False)

    @property
    def variables(self) -> tuple[Variable, ...]:
        return tuple(dict.fromkeys(v for trace in self.traces for v in trace.variables))

    @property
    def trainable_variables(self) -> tuple[Variable, ...]:
        return tuple(variable for variable in self.variables if variable.trainable)

    def __call__(self, /, *arguments: TensorLike, **keywords: TensorLike) -> Any:
        """Inputs may also be given by position."""
        later = list(self._inputs)[len(arguments) :]
        if len(arguments) > len(self._inputs) or set(later) != keywords.keys():
            given = ", ".join([*(f"argument {i + 1}" for i in range(len(arguments))), *keywords])
            takes = _shown(self._inputs)
            raise TypeError(located(f'the signature "{self._key}" takes {takes}, not ({given})'))
        return self.python_function(*arguments, *(keywords[name] for name in later))

    def __repr__(self) -> str:
        return f"<signature {self._key}{_shown(self._inputs)} -> {_shown(self.structured_outputs)}>"
