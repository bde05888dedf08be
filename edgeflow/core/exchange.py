"""Calls back to Python from the middle of a traced function, to print, or to sum gradients.

The graph is cut at each, and runs as one stage before each call and one after the last. Only that
last stage assigns variables, so a run that fails has still changed none.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from edgeflow.core.frames import Body, EagerOnlyError, Trace, current
from edgeflow.core.location import located
from edgeflow.core.markers import Marker
from edgeflow.core.native import Runner
from edgeflow.core.tensor import Tensor, operand
from edgeflow.core.tracing import Recording
from edgeflow.core.types import TensorLike
from edgeflow_converter import primitives as p
from edgeflow_converter.ir import Array, Graph, Node, TensorType, Value, layer
from edgeflow_converter.ir.graph import nodes_behind, subgraphs
from edgeflow_converter.ir.rewrite import apply
from edgeflow_converter.ir.types import Typed

Callback: TypeAlias = Callable[[Sequence[Array]], Sequence[Array]]


def _rule(*operands: Typed, callback: Callback) -> tuple[TensorType, ...]:
    return tuple(TensorType(x.dtype, x.shape) for x in operands)


def _reference(*operands: Array, callback: Callback) -> Sequence[Array]:
    return callback(operands)


_exchange = Marker("exchange", _rule, _reference, foldable=False)


def exchange(callback: Callback, tensors: Sequence[TensorLike]) -> Sequence[Tensor]:
    """What `callback` makes of the tensors' arrays, each of the type and shape that it had."""
    if isinstance(current.frame, Body):
        raise TypeError(
            located("a traced branch or loop can neither print nor exchange values with workers")
        )
    return _exchange(*map(operand, tensors), callback=callback) if tensors else ()


def effect(action: Callable[[Sequence[Array]], None], tensors: Sequence[TensorLike]) -> None:
    """Call `action` on the tensors' arrays: now, or in every run of the function being traced."""

    def callback(arrays: Sequence[Array]) -> Sequence[Array]:
        action(arrays[1:])
        return arrays

    if isinstance(current.frame, Body) and current.frame.rewrites:
        raise EagerOnlyError("printing in a branch or a loop")
    done, *_ = exchange(callback, [np.False_, *tensors])
    if isinstance(current.frame, Trace):
        current.frame.effects.append(done)


def _shape_arithmetic(graph: Graph) -> set[Node]:
    """The nodes that depend only on sizes. Each stage repeats them, so its shapes stay known."""
    found: set[Node] = set()
    for node in graph.nodes:
        plain = node.primitive is not _exchange and not subgraphs(node)
        known = all(x is None or x.array is not None or x.node in found for x in node.inputs)
        if node.primitive is p.shape_of or (plain and known):
            found.add(node)
    return found


def _subgraph(
    outputs: Sequence[Value], is_given: Callable[[Value], bool], variables: Sequence[Value]
) -> tuple[Graph, list[Value]]:
    """The graph that computes `outputs` from what is given, and the values that it takes."""
    nodes: set[Node] = set()
    taken: dict[Value, Value] = {}
    pending, shared = list(outputs), set(variables)
    while pending:
        value = pending.pop()
        if value is None or value.array is not None or value in shared or value in taken:
            continue
        if value.node is None or is_given(value):
            taken[value] = value.stand_in()
        elif value.node not in nodes:
            nodes.add(value.node)
            pending.extend(value.node.inputs)
    made: dict[Any, Any] = dict(taken)
    for node in sorted(nodes, key=lambda each: each.output.serial):
        with layer(node.layer):
            results = apply(node, [made.get(x, x) for x in node.inputs])
        made.update(zip(node.outputs, results, strict=True))
    return Graph((*taken.values(), *variables), tuple(made.get(y, y) for y in outputs)), list(taken)


def in_stages(recording: Recording, compile_stage: Callable[[Recording], Runner]) -> Runner:
    """A runner for a recording that may have exchanges, from runners of recordings without."""
    graph = replace(recording.graph, outputs=recording.graph.outputs + recording.effects)
    calls = [node for node in graph.nodes if node.primitive is _exchange]
    if not calls:
        return compile_stage(recording)
    arguments = graph.inputs[: len(graph.inputs) - len(recording.variables)]
    variables = graph.inputs[len(arguments) :]
    repeated = _shape_arithmetic(graph)
    stage_of: dict[Node | None, int] = {}  # the first stage that needs each node
    for number, call in reversed(list(enumerate(calls))):
        stage_of |= {node: number for node in nodes_behind(call.inputs) if node not in repeated}

    # From the last stage back, since each shows what the earlier ones must keep for it.
    gives = [*(list(call.inputs) for call in calls), list(recording.graph.outputs)]
    stages = []
    for number in reversed(range(len(gives))):
        is_last = number == len(calls)

        def is_given(value: Value, number: int = number) -> bool:
            return value.node in calls or stage_of.get(value.node, number) < number

        outputs = gives[number] if is_last else [*gives[number], *variables]
        part, takes = _subgraph(outputs, is_given, variables)
        for value in takes:
            if value.node and value.node not in calls:
                gives[stage_of[value.node]].append(value)
        assigned = recording.assigned if is_last else frozenset()
        stages.append((compile_stage(replace(recording, graph=part, assigned=assigned)), takes))
    (finish, last_takes), *earlier = stages

    def run(*arrays: Array) -> Sequence[Array]:
        known = dict(zip(arguments, arrays, strict=True))
        for (stage, takes), given, call in zip(reversed(earlier), gives, calls, strict=False):
            results = stage(*[known[x] for x in takes])
            known.update(zip(given, results, strict=True))
            answers = call.attributes["callback"](results[: len(call.inputs)])
            known.update(zip(call.outputs, answers, strict=True))
        return finish(*[known[x] for x in last_takes])

    return run
