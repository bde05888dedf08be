"""Changes to what a caller sees of a graph: its names, its shapes and its state."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from edgeflow_converter.errors import ConversionError, OperandError
from edgeflow_converter.ir import Dim, Graph, Port, Program, State, TensorType, Value, dims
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
        Value(TensorType(x.dtype, tuple(sizes.get(s, s) for s in x.shape))) for x in graph.inputs
    ]
    for old_input, new_input in zip(graph.inputs, inputs, strict=True):
        new_input.label = old_input.label
    try:
        return rewrite(graph, inputs=inputs)
    except OperandError as error:
        raise ConversionError(f"the model does not take these input shapes: {error}") from None


def pin_shapes(program: Program, shapes: InputShapes) -> Program:
    """Fixes or names free sizes. Other inputs that share a size follow; None leaves one alone."""
    _require_known(list(shapes), _input_names(program), "input")
    signatures = {name: _pinned(graph, shapes) for name, graph in program.signatures.items()}
    return replace(program, signatures=signatures)


def _initial_state(name: str, before: Value, after: Value) -> State:
    """Zeros. An axis that grows starts empty, and any other free one is a batch of one."""
    fits = before.dtype == after.dtype and before.ndim == after.ndim
    free = [isinstance(size, dims.Symbol) for size in before.shape]
    pairs = list(zip(before.shape, after.shape, free, strict=False))
    if not fits or not all(is_free or dims.may_equal(old, new) for old, new, is_free in pairs):
        raise ConversionError(
            f'"{name}" cannot be state: it takes {before.type}, but its output is {after.type}'
        )
    shape = [old if isinstance(old, int) else int(old == new) for old, new, _ in pairs]
    return State(name, np.zeros(shape, before.dtype))


def _with_states(graph: Graph, pairs: Mapping[str, str]) -> Graph:
    inputs = dict(zip((port.name for port in graph.input_ports), graph.inputs, strict=False))
    outputs = dict(zip((port.name for port in graph.output_ports), graph.outputs, strict=False))
    pairs = {before: after for before, after in pairs.items() if before in inputs}
    _require_known(list(pairs.values()), list(outputs), "output")
    input_ports = tuple(port for port in graph.input_ports if port.name not in pairs)
    output_ports = tuple(port for port in graph.output_ports if port.name not in pairs.values())
    zero_points = {port.name: port.zero_point for port in graph.input_ports}
    states = [_initial_state(name, inputs[name], outputs[after]) for name, after in pairs.items()]
    for state in states:
        state.initial[...] = zero_points[state.name]
    return Graph(
        (
            *(inputs[port.name] for port in input_ports),
            *graph.inputs[len(inputs) :],
            *(inputs[name] for name in pairs),
        ),
        (
            *(outputs[port.name] for port in output_ports),
            *graph.outputs[len(outputs) :],
            *(outputs[name] for name in pairs.values()),
        ),
        input_ports,
        output_ports,
        (*graph.states, *states),
    )


def state_pairs(program: Program, patterns: Mapping[str, str]) -> dict[str, str]:
    """Inputs with their outputs. A * stands for the same text in both, as a cache has many."""
    names = _input_names(program)
    pairs: dict[str, str] = {}
    for before, after in patterns.items():
        pattern = re.compile("(.*)".join(map(re.escape, before.split("*", 1))))
        found = [] if before in names else [m for name in names if (m := pattern.fullmatch(name))]
        pairs |= {m[0]: after.replace("*", m[1], 1) for m in found} or {before: after}
    return pairs


def make_state(program: Program, pairs: Mapping[str, str]) -> Program:
    """Feeds each output back to its input between runs, and hides both from the caller."""
    _require_known(list(pairs), _input_names(program), "input")
    signatures = {name: _with_states(graph, pairs) for name, graph in program.signatures.items()}
    return replace(program, signatures=signatures)
