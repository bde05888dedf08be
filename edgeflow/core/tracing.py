"""Recording a Python function as a graph, and several of them as a program to convert."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from edgeflow.core import nest
from edgeflow.core.autograph import as_traced
from edgeflow.core.frames import ControlFlowError, EagerOnlyError, Trace, entered
from edgeflow.core.loops import share_loops
from edgeflow.core.markers import without_markers
from edgeflow.core.shapes import TensorSpec
from edgeflow.core.strings import is_text
from edgeflow.core.tensor import Tensor, operand
from edgeflow.core.types import Structure
from edgeflow.core.variable import Variable
from edgeflow_converter.ir import Graph, Label, Port, Program, State, Value, constant, parameter
from edgeflow_converter.ir.rewrite import rewrite


@dataclass(frozen=True, eq=False)
class Recording:
    """A traced function.

    The graph's inputs are the arguments' tensors and then `variables` before a run. Its outputs
    are the results' tensors and then `variables` after the run.
    """

    graph: Graph
    variables: tuple[Variable, ...]
    assigned: frozenset[Variable]
    created: tuple[Variable, ...]
    # The function's result, with a TensorSpec for each tensor.
    results: Any
    # Values that a run computes besides the outputs. A converted model leaves them out.
    effects: tuple[Value, ...] = ()
    # `graph` with its marks on gradients, for a function that is saved and differentiated later.
    marked_graph: Graph | None = None


def record(
    function: Callable[..., Any],
    arguments: Sequence[Any],
    keywords: Mapping[str, Any] | None = None,
    *,
    for_xla: bool = False,
    autograph: bool = True,
) -> Recording:
    """Call the function with a traced tensor for each TensorSpec among the arguments."""
    try:
        return _record_in(Trace(for_xla=for_xla), function, arguments, keywords)
    except ControlFlowError:
        if not autograph:
            raise
    return _record_in(Trace(for_xla=for_xla, rewrites=True), function, arguments, keywords)


def _record_in(
    frame: Trace,
    function: Callable[..., object],
    arguments: Sequence[object],
    keywords: Mapping[str, object] | None,
) -> Recording:
    inputs: list[Value] = []

    def stand_in(leaf: object) -> object:
        if not isinstance(leaf, TensorSpec):
            return leaf
        inputs.append(parameter(leaf.dtype, leaf.shape))
        return Tensor(inputs[-1], frame)

    with entered(frame):
        positional, named = nest.map_structure(stand_in, (arguments, keywords or {}))
        returned = as_traced(function)(*positional, **named)
        if any(map(is_text, nest.flatten(returned))):
            raise EagerOnlyError("returning a string")
        results = nest.map_structure(lambda y: y if y is None else operand(y), returned)
        outputs = [frame.admit(y) for y in nest.flatten(results) if y is not None]
    variables = tuple(frame.initial)
    outputs += [frame.read(variable).graph_value for variable in variables]
    graph = Graph(
        (*inputs, *(frame.initial[variable].graph_value for variable in variables)),
        (*outputs, *(done.graph_value for done in frame.effects)),
    )
    marked = share_loops(graph)
    graph = without_markers(marked)

    def described(y: Tensor | None) -> TensorSpec | None:
        if y is None:
            return None
        label = y.graph_value.label
        return TensorSpec.from_tensor(y, label.name if label else None)

    return Recording(
        replace(graph, outputs=graph.outputs[: len(outputs)]),
        variables,
        frozenset(frame.assigned),
        tuple(frame.created),
        nest.map_structure(described, results),
        graph.outputs[len(outputs) :],
        replace(marked, outputs=marked.outputs[: len(outputs)]),
    )


def infer_specs(function: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    """The function's result with a TensorSpec for each tensor. Nothing is computed or assigned."""
    return record(function, arguments, keywords).results


def _unique(names: Iterable[str]) -> list[str]:
    taken: dict[str, None] = {}
    for name in names:
        candidate, count = name, 0
        while candidate in taken:
            count += 1
            candidate = f"{name}_{count}"
        taken[candidate] = None
    return list(taken)


def _parameter_names(function: Callable[..., Any], count: int) -> list[str]:
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        parameters = []
    names = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    return [names[i] if i < len(names) else "input" for i in range(count)]


def input_names(function: Callable[..., Any], arguments: Sequence[Any]) -> list[str]:
    """For each TensorSpec: its name, else its key in a dict, else its parameter's name."""
    named = zip(_parameter_names(function, len(arguments)), arguments, strict=True)
    return _unique(
        leaf.name or (path[-1] if isinstance(path[-1], str) else "_".join(map(str, path)))
        for name, argument in named
        for path, leaf in nest.flatten_with_paths(argument, (name,))
        if isinstance(leaf, TensorSpec)
    )


def output_names(results: Structure[TensorSpec | None]) -> list[str]:
    """For each TensorSpec: its key in a dict, else its mark, else its place."""
    return _unique(
        "_".join(map(str, path))
        if any(isinstance(step, str) for step in path)
        else leaf.name or "_".join(map(str, ("output", *path)))
        for path, leaf in nest.flatten_with_paths(results)
        if leaf is not None
    )


def _in_written_order(structure: object) -> list[int]:
    """The places of the TensorSpecs among the flattened ones, with dicts in their own order."""
    counter = iter(range(len(nest.flatten(structure))))
    numbered = nest.map_structure(
        lambda leaf: next(counter) if isinstance(leaf, TensorSpec) else None, structure
    )

    def walk(item: Structure[int | None]) -> list[int]:
        if item is None or isinstance(item, int):
            return [] if item is None else [item]
        children = item.values() if isinstance(item, Mapping) else item
        return [place for child in children for place in walk(child)]

    return walk(numbered)


def trace_program(
    signatures: Mapping[str, tuple[Callable[..., Any], Sequence[Any]]],
    metadata: Mapping[str, str] | None = None,
) -> Program:
    """A program of functions, each given with its arguments' TensorSpecs.

    A variable that some function assigns is a state, named after it. The others are frozen.
    """
    recordings = {name: record(*signature) for name, signature in signatures.items()}
    variables = list(dict.fromkeys(v for each in recordings.values() for v in each.variables))
    changing = [v for v in variables if any(v in each.assigned for each in recordings.values())]
    state_names = _unique(getattr(v, "path", v.name) for v in changing)
    states = {v: State(n, v.fetch().copy()) for v, n in zip(changing, state_names, strict=True)}
    frozen = {v: constant(v.fetch().copy()) for v in variables if v not in states}

    def signature_graph(name: str, recording: Recording) -> Graph:
        graph, count = recording.graph, len(recording.variables)
        input_count, output_count = len(graph.inputs) - count, len(graph.outputs) - count
        parameters = zip(recording.variables, graph.inputs[input_count:], strict=True)
        initial = [frozen.get(variable, value) for variable, value in parameters]
        graph = rewrite(graph, inputs=[*graph.inputs[:input_count], *initial])
        kept = [i for i, variable in enumerate(recording.variables) if variable in states]
        names_in, names_out = input_names(*signatures[name]), output_names(recording.results)
        for value, label in zip(graph.inputs, names_in, strict=False):
            value.label = Label(label)
        order_in = _in_written_order(signatures[name][1])
        order_out = _in_written_order(recording.results)
        return replace(
            graph,
            inputs=tuple(graph.inputs[i] for i in (*order_in, *(input_count + i for i in kept))),
            outputs=tuple(
                graph.outputs[i] for i in (*order_out, *(output_count + i for i in kept))
            ),
            input_ports=tuple(Port(names_in[i]) for i in order_in),
            output_ports=tuple(Port(names_out[i]) for i in order_out),
            states=tuple(states[recording.variables[i]] for i in kept),
        )

    graphs = {name: signature_graph(name, each) for name, each in recordings.items()}
    return Program(graphs, dict(metadata or {}))
