"""Finding what persists between runs: resource variables, variable tensors and random keys."""

from __future__ import annotations

import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from edgeflow_converter.errors import ConversionError
from edgeflow_converter.importers.tflite.model import ABSENT, Model, Operator, Subgraph, Tensor
from edgeflow_converter.importers.tflite.schema import text
from edgeflow_converter.importers.tflite.tensors import MOST_IMPLIED_ELEMENTS
from edgeflow_converter.ir import Array

_RANDOM_OPERATORS = ("RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL", "MULTINOMIAL")


@dataclass(frozen=True)
class Resource:
    """What a resource tensor holds while a subgraph is translated: the name of its variable."""

    name: str


def resource_named(container: bytes | None = None, shared_name: bytes | None = None) -> Resource:
    parts = text(container), text(shared_name)
    return Resource("/".join(filter(None, parts)) or "variable")


def variable_name(subgraph: Subgraph, index: int) -> str:
    """For a tensor that operators update in place. Tensors' own names need not be unique."""
    return f"{subgraph.tensors[index].name}#{subgraph.index}.{index}"


def key_name(operator: Operator) -> str:
    return f"{operator.layer}#key"


def changes_variables(subgraph: Subgraph, operator: Operator) -> bool:
    """Whether the operator itself does, apart from any subgraph that it runs."""
    return operator.name in ("ASSIGN_VARIABLE", *_RANDOM_OPERATORS) or any(
        subgraph.tensors[index].is_variable for index in operator.inputs if index != ABSENT
    )


def _zeros(tensor: Tensor) -> Array:
    if tensor.dtype is None or not 0 <= math.prod(tensor.shape) <= MOST_IMPLIED_ELEMENTS:
        raise ConversionError(
            f'the variable "{tensor.name}", {tensor.type}{list(tensor.shape)}, is not supported'
        )
    zero = tensor.quantization.zero_point.flat[0] if tensor.quantization else 0
    return np.broadcast_to(np.array(zero, tensor.dtype), tensor.shape)


def _first_key(operator: Operator) -> Array:
    seeds = [operator.options.get(name, 0) for name in ("seed", "seed2")]
    return np.array([zlib.crc32(f"{seeds}{operator.layer}".encode()), 0], np.int64)


@dataclass
class Uses:
    """The variables that code touches, each with its value before any assignment."""

    touched: dict[str, Array] = field(default_factory=dict)
    changed: set[str] = field(default_factory=set)

    def add(self, name: str, initial: Array, *, changes: bool = True) -> None:
        self.touched.setdefault(name, initial)
        if changes:
            self.changed.add(name)


def uses_of(model: Model, indices: Sequence[int], arguments: Sequence[object] = ()) -> Uses:
    """What these subgraphs, and those below them but initializers, do when given `arguments`."""
    uses = Uses()
    results: dict[tuple[object, ...], list[object]] = {}

    def visit(subgraph: Subgraph, given: Sequence[object]) -> list[object]:
        call = (subgraph.index, *(x if isinstance(x, Resource) else None for x in given))
        if call in results:
            return results[call]
        held = dict(zip(subgraph.inputs, given, strict=False))
        for operator in subgraph.operators:
            operands = [held.get(index) for index in operator.inputs]
            handle = operands[0] if operands else None
            for index in operator.inputs:
                if index != ABSENT and subgraph.tensors[index].is_variable:
                    uses.add(variable_name(subgraph, index), _zeros(subgraph.tensors[index]))
            if operator.name == "VAR_HANDLE":
                names = map(operator.options.get, ("container", "shared_name"))
                held.update(dict.fromkeys(operator.outputs, resource_named(*names)))
            elif operator.name in _RANDOM_OPERATORS:
                uses.add(key_name(operator), _first_key(operator))
            elif operator.name in ("READ_VARIABLE", "ASSIGN_VARIABLE"):
                if isinstance(handle, Resource):
                    content = subgraph.tensors[(operator.inputs + operator.outputs)[-1]]
                    uses.add(handle.name, _zeros(content), changes=not operator.outputs)
            elif operator.name != "CALL_ONCE":
                for callee in operator.callees:
                    # IF keeps its first operand, the condition, to itself.
                    given_on = operands[1:] if operator.name == "IF" else operands
                    passed = visit(model.subgraphs[callee], given_on)
                    held.update(zip(operator.outputs, passed, strict=False))
        results[call] = [held.get(index) for index in subgraph.outputs]
        return results[call]

    for index in indices:
        visit(model.subgraphs[index], arguments)
    return uses
