"""Changes to what a caller sees of a graph: its names, its shapes and its state."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from edgeflow_converter.errors import ConversionError, OperandError
from edgeflow_converter.ir import (
    Array,
    Dim,
    Graph,
    Port,
    Program,
    State,
    TensorType,
    Value,
    constant,
    dims,
)
from edgeflow_converter.ir.rewrite import rewrite

InputShapes = Mapping[str, Sequence[int | str | None]]


def with_ports(graph: Graph) -> Graph:
    """Names a bare graph's inputs and outputs, after their labels where those are distinct."""

    def ports(values: Sequence[Value], stem: str) -> tuple[Port, ...]:
        values = values[: len(values) - len(graph.states)]
        names = [x.label.name if x.label else f"{stem}_{i}" for i, x in enumerate(values)]
        distinct = len(set(names)) == len(names)
        return tuple(Port(name if distinct else f"{stem}_{i}") for i, name in enumerate(names))

    return replace(
        graph,
        input_ports=graph.input_ports or ports(graph.inputs, "input"),
        output_ports=graph.output_ports or ports(graph.outputs, "output"),
    )


def _require_known(names: Sequence[str], known: Sequence[str], what: str) -> None:
    if unknown := [name for name in names if name not in known]:
        listed = ", ".join(f'"{name}"' for name in dict.fromkeys(known))
        raise ConversionError(f'the model has no {what} "{unknown[0]}"; it has {listed}')


def _input_names(program: Program) -> list[str]:
    return [port.name for graph in program.signatures.values() for port in graph.input_ports]


def _pinned(graph: Graph, shapes: InputShapes) -> Graph:
    sizes: dict[Dim, Dim] = {}
    for port, value in zip(graph.input_ports, graph.inputs, strict=False):
        wanted = shapes.get(port.name, [None] * value.ndim)
        clash = f'the input "{port.name}" has the shape {list(value.shape)}, not {list(wanted)}'
        if len(wanted) != value.ndim:
            raise ConversionError(clash)
        for old, new in zip(value.shape, wanted, strict=True):
            if new is None or new == -1:
                continue
            if not isinstance(new, str) and (new < 0 or new != int(new)):
                raise ConversionError(f'the shape for "{port.name}" has {new}, which is not a size')
            size = dims.symbol(new) if isinstance(new, str) else int(new)
            if (old if isinstance(old, int) else sizes.setdefault(old, size)) != size:
                raise ConversionError(clash)
    inputs = [
        Value(TensorType(x.dtype, tuple(sizes.get(s, s) for s in x.shape)), label=x.label)
        for x in graph.inputs
    ]
    try:
        return rewrite(graph, inputs=inputs)
    except OperandError as error:
        raise ConversionError(f"the model does not take these input shapes: {error}") from None


def pin_shapes(program: Program, shapes: InputShapes) -> Program:
    """Fixes or names free sizes. Other inputs that share a size follow; None leaves one alone."""
    _require_known(list(shapes), _input_names(program), "input")
    signatures = {name: _pinned(graph, shapes) for name, graph in program.signatures.items()}
    return replace(program, signatures=signatures)


def _grows(old: Dim, new: Dim) -> bool:
    if isinstance(old, int) or isinstance(new, int) or old == new:
        return False
    return old.sources <= new.sources and not new.is_broadcast


def _initial_shape(name: str, before: Value, after: Value, *, may_be_empty: bool) -> list[int]:
    """An axis that grows starts empty. Any other free axis has its output's size, or else 1.

    If no axis grows, `may_be_empty` also empties an axis to which the output gives a new size.
    """
    pairs = list(zip(before.shape, after.shape, strict=False))
    fits = before.dtype == after.dtype and before.ndim == after.ndim
    if not fits or not all(dims.may_equal(old, new) for old, new in pairs if isinstance(old, int)):
        raise ConversionError(
            f'"{name}" cannot be state: it takes {before.type}, but its output is {after.type}'
        )
    may_be_empty = may_be_empty and not any(_grows(old, new) for old, new in pairs)

    def size(old: Dim, new: Dim) -> int:
        if isinstance(old, int):
            return old
        is_broadcast = isinstance(new, dims.Symbol) and new.is_broadcast
        if _grows(old, new) or (may_be_empty and old != new and not is_broadcast):
            return 0
        return new if isinstance(new, int) else 1

    return [size(old, new) for old, new in pairs]


def _takes(graph: Graph, shapes: Mapping[Value, Sequence[int]]) -> bool:
    inputs = [Value(TensorType(x.dtype, tuple(shapes.get(x, x.shape)))) for x in graph.inputs]
    try:
        rewrite(graph, inputs=inputs)
    except OperandError:
        return False
    return True


def _initial_values(graph: Graph, states: Mapping[str, tuple[Value, Value]]) -> dict[str, Array]:
    """Zeros for each state, from its values before and after a run."""
    empty, filled = (
        {x: _initial_shape(name, x, y, may_be_empty=flag) for name, (x, y) in states.items()}
        for flag in (True, False)
    )
    shapes = empty if empty == filled or _takes(graph, empty) else filled
    return {name: np.zeros(shapes[x], x.dtype) for name, (x, _) in states.items()}


def _state_values(graph: Graph) -> list[tuple[State, Value, Value]]:
    """Each state, with its values before and after a run."""
    before, after = graph.inputs[len(graph.input_ports) :], graph.outputs[len(graph.output_ports) :]
    return list(zip(graph.states, before, after, strict=True))


def _with_state_values(graph: Graph, states: Sequence[tuple[State, Value, Value]]) -> Graph:
    return replace(
        graph,
        inputs=(*graph.inputs[: len(graph.input_ports)], *(before for _, before, _ in states)),
        outputs=(*graph.outputs[: len(graph.output_ports)], *(after for _, _, after in states)),
        states=tuple(state for state, _, _ in states),
    )


def _with_states(graph: Graph, pairs: Mapping[str, str]) -> Graph:
    inputs = dict(zip((port.name for port in graph.input_ports), graph.inputs, strict=False))
    outputs = dict(zip((port.name for port in graph.output_ports), graph.outputs, strict=False))
    optional = [state.name for state in graph.states if state.is_optional_input]
    pairs = {name: after for name, after in pairs.items() if name in inputs or name in optional}
    _require_known(list(pairs.values()), list(outputs), "output")
    # An optional input that becomes a state starts from its default.
    states = [
        (State(state.name, state.initial), before, outputs[pairs[state.name]])
        if state.name in pairs and state.is_optional_input
        else (state, before, after)
        for state, before, after in _state_values(graph)
    ]
    new = {name: (inputs[name], outputs[after]) for name, after in pairs.items() if name in inputs}
    zero_points = {port.name: port.zero_point for port in graph.input_ports}
    for name, initial in _initial_values(graph, new).items():
        initial[...] = zero_points[name]
        states.append((State(name, initial), *new[name]))
    input_ports = tuple(port for port in graph.input_ports if port.name not in pairs)
    output_ports = tuple(port for port in graph.output_ports if port.name not in pairs.values())
    visible = Graph(
        tuple(inputs[port.name] for port in input_ports),
        tuple(outputs[port.name] for port in output_ports),
        input_ports,
        output_ports,
    )
    return _with_state_values(visible, states)


def without_shared_defaults(signatures: Mapping[str, Graph]) -> dict[str, Graph]:
    """States of one name are shared, so an optional input whose name recurs becomes fixed."""
    counts = Counter(state.name for graph in signatures.values() for state in graph.states)

    def is_fixed(state: State) -> bool:
        return state.is_optional_input and counts[state.name] > 1

    def fixed(graph: Graph) -> Graph:
        values = {x: constant(s.initial) for s, x, _ in _state_values(graph) if is_fixed(s)}
        if not values:
            return graph
        graph = rewrite(graph, inputs=[values.get(x, x) for x in graph.inputs])
        return _with_state_values(graph, [x for x in _state_values(graph) if not is_fixed(x[0])])

    return {name: fixed(graph) for name, graph in signatures.items()}


def _state_candidates(program: Program) -> list[str]:
    states = (state for graph in program.signatures.values() for state in graph.states)
    return _input_names(program) + [state.name for state in states if state.is_optional_input]


def state_pairs(program: Program, patterns: Mapping[str, str]) -> dict[str, str]:
    """Maps inputs to outputs. In a pattern, such as past.*=present.*, both * are the same text."""
    names = _state_candidates(program)
    pairs: dict[str, str] = {}
    for before, after in patterns.items():
        pattern = re.compile("(.*)".join(map(re.escape, before.split("*", 1))))
        matches = [match for name in names if (match := pattern.fullmatch(name))]
        if before in names or not matches:
            pairs[before] = after
        else:
            pairs |= {match[0]: after.replace("*", match[1], 1) for match in matches}
    return pairs


def make_state(program: Program, pairs: Mapping[str, str]) -> Program:
    """Feeds each output back to its input between runs, and hides both from the caller."""
    _require_known(list(pairs), _state_candidates(program), "input")
    signatures = {name: _with_states(graph, pairs) for name, graph in program.signatures.items()}
    return replace(program, signatures=signatures)
