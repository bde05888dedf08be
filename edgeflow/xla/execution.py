"""Compiling a graph with XLA, and running it with the variables kept on the device."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
import numpy as np

from edgeflow.core.native import Runner
from edgeflow.core.tracing import Recording
from edgeflow.core.variable import Variable
from edgeflow.xla.lowering import Faults, Lowered, faults, lower
from edgeflow_converter.errors import OperandError
from edgeflow_converter.ir import Array, Graph


def compile_graph(graph: Graph) -> Callable[..., list[Lowered]]:
    """A function from arrays to JAX arrays, compiled again for each new set of shapes."""
    # The messages of the checks that a run can fail. Each compilation appends to them.
    messages: list[str] = []

    @jax.jit
    def lowered(*arguments: Lowered) -> tuple[jax.Array, list[Lowered]]:
        state = Faults(messages)
        token = faults.set(state)
        try:
            outputs = lower(graph, arguments)
        finally:
            faults.reset(token)
        return state.code, outputs

    def run(*arguments: Lowered) -> list[Lowered]:
        # Sizes and random keys are int64, and a GPU would round float32 products to fewer bits.
        with jax.enable_x64(True), jax.default_matmul_precision("highest"):
            code, outputs = lowered(*arguments)
        if number := int(code):
            raise OperandError(messages[number - 1])
        return list(outputs)

    return run


def _on_device(variable: Variable) -> Lowered:
    if variable.resident is None:
        with jax.enable_x64(True):
            variable.resident = jnp.array(variable.fetch(), copy=True)
    return variable.resident


def runner(recording: Recording) -> Runner:
    """As on the runtime, a step that fails leaves the variables as they were."""
    graph, variables = recording.graph, recording.variables
    count = len(graph.outputs) - len(variables)
    after = dict(zip(variables, graph.outputs[count:], strict=True))
    assigned = [variable for variable in variables if variable in recording.assigned]
    run = compile_graph(
        Graph(graph.inputs, (*graph.outputs[:count], *(after[v] for v in assigned)))
    )
    dtypes = [x.dtype for x in graph.inputs[: len(graph.inputs) - len(variables)]]

    def on_xla(*arrays: Array) -> Sequence[Array]:
        given = (np.asarray(x, dtype) for x, dtype in zip(arrays, dtypes, strict=True))
        outputs = run(*given, *map(_on_device, variables))
        for variable, value in zip(assigned, outputs[count:], strict=True):
            variable.move(value)
        return [np.asarray(y) for y in outputs[:count]]

    return on_xla
