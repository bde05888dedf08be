"""The table of lowering rules, and the walk through a graph that applies them.

XLA fixes every shape when it compiles. So what depends on shapes and constants alone is computed
here, as NumPy arrays, and everything else is a JAX array.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any, TypeAlias, TypeVar, cast

import jax
import jax.numpy as jnp

from edgeflow_converter.errors import OperandError
from edgeflow_converter.ir import Array, Graph, Node, Primitive, TensorType, Value, constant, dims
from edgeflow_converter.primitives import reductions

# A NumPy array where the value is known while compiling, and else a JAX array.
Lowered: TypeAlias = jax.Array | Array
Lowering = TypeVar("Lowering", bound=Callable[..., Any])
RULES: dict[Primitive, Callable[..., Any]] = {}
# Larger results are left to XLA, which need not store them.
_MOST_ELEMENTS_ON_THE_HOST = 4096


class Faults:
    """XLA cannot raise. `code` is 0, or one more than the index of the first fault's message."""

    def __init__(self, messages: list[str]) -> None:
        self.messages = messages
        self.code: jax.Array = jnp.int32(0)


faults: ContextVar[Faults] = ContextVar("faults")


def require(condition: Lowered, message: str) -> None:
    """Raise `message` after the run, unless the condition holds everywhere."""
    state = faults.get()
    state.messages.append(message)
    failed = (state.code == 0) & ~jnp.all(condition)
    state.code = jnp.where(failed, jnp.int32(len(state.messages)), state.code)


def lowers(*primitives: Primitive) -> Callable[[Lowering], Lowering]:
    def register(rule: Lowering) -> Lowering:
        RULES.update(dict.fromkeys(primitives, rule))
        return rule

    return register


def fixed_size(operand: Lowered) -> int:
    """A scalar size operand as a Python number."""
    return fixed_sizes(operand.reshape(1))[0]


def fixed_sizes(operand: Lowered) -> list[int]:
    """A vector of sizes as Python numbers."""
    if isinstance(operand, jax.Array):
        raise OperandError(
            "a size here depends on a tensor's values, but XLA fixes every shape. "
            "Pass it as a Python number, mask rather than select, or leave jit_compile out"
        )
    return operand.tolist()


def widened(x: Lowered) -> Lowered:
    """In the type that sums of it are made in. The reference's rule suits JAX arrays too."""
    return reductions.widened(cast(Array, x))


def composed(function: Callable[..., Any], *operands: Lowered | None, **attributes: Any) -> Lowered:
    """Lower a function of graph values that is made of other primitives."""
    inputs = [None if x is None else Value(TensorType(x.dtype, x.shape)) for x in operands]
    graph = Graph(tuple(x for x in inputs if x is not None), (function(*inputs, **attributes),))
    return lower(graph, [x for x in operands if x is not None])[0]


def _stand_in(x: Lowered) -> Value:
    return Value(TensorType(x.dtype, x.shape)) if isinstance(x, jax.Array) else constant(x)


def _lower_node(node: Node, operands: list[Any]) -> Sequence[Any]:
    primitive = node.primitive
    types = primitive.infer([x if x is None else _stand_in(x) for x in operands], node.attributes)
    on_host = primitive.foldable and not any(isinstance(x, jax.Array) for x in operands)
    if on_host and all(dims.element_count(t.shape) <= _MOST_ELEMENTS_ON_THE_HOST for t in types):
        return primitive.evaluate(operands, node.attributes)
    if primitive in RULES:
        results = RULES[primitive](*operands, **node.attributes)
    elif primitive.formula and not primitive.multiple:
        results = composed(primitive.formula, *operands, **node.attributes)
    else:
        raise OperandError(f"{primitive} cannot run on XLA")
    return [
        y.astype(t.dtype)
        for y, t in zip(results if primitive.multiple else [results], types, strict=True)
    ]


def lower(graph: Graph, arguments: Sequence[Lowered]) -> list[Lowered]:
    """The graph's outputs, for JAX or NumPy arrays."""
    known: dict[Value, Lowered] = dict(zip(graph.inputs, arguments, strict=True))

    def array(value: Value) -> Lowered:
        return known[value] if value.array is None else value.array

    for node in graph.nodes:
        try:
            results = _lower_node(node, [None if x is None else array(x) for x in node.inputs])
        except OperandError as error:
            raise OperandError(f'in "{node.layer}": {error}' if node.layer else error) from None
        known.update(zip(node.outputs, results, strict=True))
    return [array(y) for y in graph.outputs]
