"""Running graphs on the runtime."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

from edgeflow_converter.ir import (
    DEFAULT_SIGNATURE,
    Array,
    Graph,
    Kind,
    Port,
    Primitive,
    Program,
    State,
    TensorType,
    Value,
)

Runner: TypeAlias = Callable[..., Sequence[Array]]


class _Settings:
    threads: int | None = None


def set_threads(num_threads: int) -> None:
    """For functions that are compiled from now on. 0 leaves the choice to the runtime."""
    if num_threads < 0:
        raise ValueError(f"{num_threads} is not a number of threads")
    _Settings.threads = num_threads or None


def get_threads() -> int:
    return _Settings.threads or 0


def with_ports(graph: Graph, buffers: Sequence[Array] = ()) -> Graph:
    """A signature's graph. Its last inputs and outputs are the buffers, before and after."""
    return replace(
        graph,
        input_ports=tuple(Port(f"input_{i}") for i in range(len(graph.inputs) - len(buffers))),
        output_ports=tuple(Port(f"output_{i}") for i in range(len(graph.outputs) - len(buffers))),
        states=tuple(State(f"state_{i}", buffer) for i, buffer in enumerate(buffers)),
    )


class Executable:
    """A compiled graph, as a function from its inputs to a sequence of its outputs.

    The graph's last inputs and outputs are the buffers, which a run reads and updates in place.
    """

    def __init__(
        self, graph: Graph, buffers: Sequence[Array] = (), threads: int | None = None
    ) -> None:
        # The passes and the runtime are slow to import, and eager programs need neither.
        from edgeflow_converter.conversion import compile_program
        from edgeflow_runtime import Interpreter, Model

        signature = with_ports(graph, buffers)
        model = Model(compile_program(Program({DEFAULT_SIGNATURE: signature})))
        self._new_interpreter = partial(Interpreter, model, threads=threads or _Settings.threads)
        self._interpreter: Interpreter | None = None
        self._states = signature.states
        self._has_one_output = len(signature.output_ports) == 1

    def __call__(self, *arrays: Array) -> Sequence[Array]:
        interpreter = self._interpreter
        if interpreter is None:
            interpreter = self._new_interpreter()
            for state in self._states:
                interpreter.bind_state(state.name, state.initial)
            self._interpreter = interpreter
        results = interpreter(*arrays)
        return (results,) if self._has_one_output else results

    def release(self) -> None:
        """Gives up the interpreter, with its threads and its arena. The next run makes another."""
        self._interpreter = None


def rounds_its_own_way(primitive: Primitive, operands: Sequence[Value | None]) -> bool:
    """Whether the reference's result may vary with the CPU and NumPy's build."""
    # A subgraph may compute on floats whatever its operands are.
    on_floats = any(x is not None and x.dtype.kind == "f" for x in operands)
    return not primitive.numpy_exact and (on_floats or primitive.kind is Kind.CONTROL)


def evaluate_natively(
    primitive: Primitive, arrays: Sequence[Array | None], attributes: Mapping[str, Any]
) -> Sequence[Array]:
    """One primitive on the runtime."""
    graph = one_primitive(primitive, arrays, attributes)
    return Executable(graph)(*(x for x in arrays if x is not None))


def one_primitive(
    primitive: Primitive, arrays: Sequence[Array | None], attributes: Mapping[str, object]
) -> Graph:
    """A graph with an input for each array."""
    operands = [None if x is None else Value(TensorType(x.dtype, x.shape)) for x in arrays]
    results = Value.bind(primitive, operands, attributes)
    return Graph(tuple(x for x in operands if x is not None), results)
