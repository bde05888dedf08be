"""A user's function as the steps before or after a network."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence

from edgeflow.core import ConcreteFunction, TensorSpec
from edgeflow.core.tracing import trace_program
from edgeflow_converter.errors import ConversionError
from edgeflow_converter.ir import DEFAULT_SIGNATURE, Value
from edgeflow_converter.ir.rewrite import inline
from edgeflow_converter.pipelines.user_steps import Traced


def traced(function: Callable[..., object], role: str) -> Traced:
    """It is traced on the types that the pipeline has there, so it needs no input_signature."""
    declared = function.function if isinstance(function, ConcreteFunction) else function
    parameters = inspect.signature(declared).parameters.values()
    required = [each.name for each in parameters if each.default is each.empty]

    def call(values: Sequence[Value]) -> Mapping[str, Value] | Sequence[Value]:
        specs = tuple(
            TensorSpec([size if isinstance(size, int) else None for size in x.shape], x.dtype)
            for x in values
        )
        gives_dict = False

        def observed(*tensors: object) -> object:
            nonlocal gives_dict
            results = function(*tensors)
            gives_dict = isinstance(results, Mapping)
            return results

        try:
            graph = trace_program({DEFAULT_SIGNATURE: (observed, specs)}).signatures[
                DEFAULT_SIGNATURE
            ]
        except (TypeError, ValueError) as error:
            given = ", ".join(str(x.type) for x in values)
            raise ConversionError(f"{role} cannot be traced on {given}: {error}") from error
        if graph.states:
            raise ConversionError(f'{role} must not assign the variable "{graph.states[0].name}"')
        results = inline(graph, values)
        names = [port.name for port in graph.output_ports]
        return dict(zip(names, results, strict=True)) if gives_dict else results

    return Traced(required, call)
