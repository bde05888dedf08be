"""Inputs to time or size a model on, where the user gives none."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from edgeflow.cli.options import InputShapes
from edgeflow.cli.terminal import UsageError
from edgeflow_converter.ir import Array, Graph
from edgeflow_converter.samples import InputSpec, input_specs
from edgeflow_converter.samples.batch import describe, names_of
from edgeflow_converter.samples.noise import noise_candidates
from edgeflow_runtime import Error, Interpreter


def trial_run(
    interpreter: Interpreter, graph: Graph, signature: str, shapes: InputShapes
) -> dict[str, Array]:
    """Runs the model on noise, at a batch of one unless `shapes` says more, and returns it."""
    refusals = []
    for noise in noise_candidates(graph, _pinned(input_specs(graph), shapes), batch=1):
        try:
            interpreter.run(noise[0].feeds, signature)
        except Error as error:
            refusals.append(error)
        else:
            return noise[0].feeds
    raise refusals[0]


def shapes_for(shapes: InputShapes, chosen: Iterable[Graph], every: Iterable[Graph]) -> InputShapes:
    """Leaves out the inputs that only other graphs have. An unknown name stays, to be refused."""
    own = {port.name for graph in chosen for port in graph.input_ports}
    known = {port.name for graph in every for port in graph.input_ports}
    return {name: shape for name, shape in shapes.items() if name in own or name not in known}


def _pinned(specs: list[InputSpec], shapes: InputShapes) -> list[InputSpec]:
    """A named size that is set in one input is set in all."""
    by_name = {spec.name: spec for spec in specs}
    named: dict[int | str | None, int] = {}
    for name, shape in shapes.items():
        if name not in by_name:
            raise UsageError(f'the model has no input "{name}"; its inputs are {names_of(specs)}')
        spec = by_name[name]
        sizes = list(zip(spec.shape, shape, strict=False))
        clash = any(
            isinstance(old, int) and isinstance(new, int) and old != new for old, new in sizes
        )
        if clash or len(shape) != len(spec.shape):
            raise UsageError(f'the input "{name}" is {describe(spec)}, not {list(shape)}')
        named |= {old: new for old, new in sizes if isinstance(old, str) and isinstance(new, int)}
        pinned = tuple(new if isinstance(new, int) else old for old, new in sizes)
        by_name[name] = replace(spec, shape=pinned)
    return [
        replace(spec, shape=tuple(named.get(size, size) for size in spec.shape))
        for spec in by_name.values()
    ]
