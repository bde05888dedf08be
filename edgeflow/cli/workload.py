"""Inputs to time or size a model on, where the user gives none."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from edgeflow.cli.terminal import UsageError
from edgeflow_converter.ir import Array, Graph
from edgeflow_converter.samples import InputSpec, input_specs
from edgeflow_converter.samples.batch import describe, names_of
from edgeflow_converter.samples.noise import noise_candidates

Shapes = Mapping[str, Sequence[int | str | None]]


def trial_run(interpreter: Any, graph: Graph, signature: str, shapes: Shapes) -> dict[str, Array]:
    """Runs the model on noise, at a batch of one unless `shapes` says more, and returns it."""
    from edgeflow_runtime import Error

    refusals = []
    for noise in noise_candidates(graph, _pinned(input_specs(graph), shapes), batch=1):
        try:
            interpreter.run(noise[0].feeds, signature)
        except Error as error:
            refusals.append(error)
        else:
            return noise[0].feeds
    raise refusals[0]


def shapes_for(shapes: Shapes, chosen: Iterable[Graph], every: Iterable[Graph]) -> Shapes:
    """Leaves out the inputs that only other graphs have. An unknown name stays, to be refused."""
    own, known = ({x.name for g in graphs for x in g.input_ports} for graphs in (chosen, every))
    return {name: shape for name, shape in shapes.items() if name in own or name not in known}


def _pinned(specs: list[InputSpec], shapes: Shapes) -> list[InputSpec]:
    by_name = {spec.name: spec for spec in specs}
    named: dict[Any, int] = {}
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
        by_name[name] = replace(spec, shape=tuple(n if isinstance(n, int) else o for o, n in sizes))
    return [replace(x, shape=tuple(named.get(s, s) for s in x.shape)) for x in by_name.values()]
