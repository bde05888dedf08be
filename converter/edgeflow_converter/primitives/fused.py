"""Many elementwise steps as one primitive, with the bits that they have apart. Opcode 160.

A program numbers its values: first its reads, then its steps. It is three tuples.

- `reads` has three integers for each: the operand, its first column, and how many columns of the
  last axis are read (0 for all).
- `steps` has for each a primitive's opcode, then its operands' numbers. An activation goes on with
  its kind and the float32 bits of alpha and beta. A cast is to float32.
- `results` has for each a count, then the numbers of as many steps, which are joined along the last
  axis. No step is in two places.

Values are float32 or bool. Each part of a result has the shape that all the reads broadcast to.
"""

from __future__ import annotations

import inspect
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from edgeflow_converter.ir.primitive import MultiResult, Primitive
from edgeflow_converter.ir.types import BOOL, FLOAT32, Array, TensorType, Typed
from edgeflow_converter.primitives import elementwise as e
from edgeflow_converter.primitives.activations import Activation, activation
from edgeflow_converter.primitives.checks import broadcast_shapes, require
from edgeflow_converter.primitives.windows import Ints

# The runtime's limits: on reads and parts of results together, and on reads and steps.
MOST_STREAMS = 32
MOST_VALUES = 128

FUSIBLE = {
    primitive.opcode: primitive
    for primitive in (
        *(e.absolute, e.negate, e.sign, e.floor, e.ceil, e.round_even, e.sqrt, e.exp, e.log, e.erf),
        *(e.sin, e.cos),
        *(e.add, e.subtract, e.multiply, e.divide, e.minimum, e.maximum, e.prelu),
        *(e.equal, e.less, e.less_equal, e.select, e.cast, activation),
    )
}
_ARITIES = {
    opcode: len(inspect.signature(primitive.rule).parameters) - len(primitive.attributes)
    for opcode, primitive in FUSIBLE.items()
}


def encode_step(primitive: Primitive, operands: Sequence[int], given: Mapping[str, Any]) -> Ints:
    if primitive is not activation:
        return primitive.opcode, *operands
    with np.errstate(over="ignore"):
        bits = np.array([given["alpha"], given["beta"]], FLOAT32).view(np.int32)
    return primitive.opcode, *operands, int(given["activation"]), *bits.tolist()


def _take(numbers: Iterator[int], count: int) -> list[int]:
    taken = list(itertools.islice(numbers, max(count, 0)))
    require(len(taken) == count, "the program is cut short")
    return taken


def _attributes(primitive: Primitive, numbers: Iterator[int]) -> dict[str, Any]:
    if primitive is not activation:
        return {"dtype": FLOAT32} if primitive is e.cast else {}
    kind, *bits = _take(numbers, 3)
    require(0 <= kind < len(Activation), f"there is no activation {kind}")
    alpha, beta = np.array(bits, np.int32).view(FLOAT32).tolist()
    return {"activation": Activation(kind), "alpha": alpha, "beta": beta}


def _interpret(
    operands: Sequence[Any],
    cut: Callable[[Any, int, int], Any],
    step: Callable[[Primitive, list[Any], dict[str, Any]], Any],
    *,
    reads: Ints,
    steps: Ints,
    results: Ints,
) -> tuple[list[Any], list[list[Any]]]:
    """Runs a program on values of any kind. Gives what it read, and the parts of each result."""
    numbers, values = iter(reads), []
    for place in numbers:
        first, count = _take(numbers, 2)
        require(0 <= place < len(operands) and min(first, count) >= 0, "a read is not valid")
        values.append(cut(operands[place], first, first + count) if count else operands[place])
    read = list(values)

    def numbered(count: int) -> list[Any]:
        taken = _take(numbers, count)
        require(taken and all(0 <= n < len(values) for n in taken), "a value is not defined")
        return [values[n] for n in taken]

    numbers = iter(steps)
    for opcode in numbers:
        require(opcode in FUSIBLE, f"the opcode {opcode} cannot be a step")
        arguments = numbered(_ARITIES[opcode])
        values.append(step(FUSIBLE[opcode], arguments, _attributes(FUSIBLE[opcode], numbers)))
    numbers = iter(results)
    return read, [numbered(count) for count in numbers]


def _cut_type(x: Typed, start: int, end: int) -> TensorType:
    last = x.shape[-1] if x.shape else 0
    require(not isinstance(last, int) or end <= last, f"an operand lacks {end} columns")
    return TensorType(x.dtype, (*x.shape[:-1], end - start))


def _rule(*operands: Typed, reads: Ints, steps: Ints, results: Ints) -> tuple[TensorType, ...]:
    require(all(x.dtype in (FLOAT32, BOOL) for x in operands), "it takes float32 and bool")
    read, parts = _interpret(
        operands,
        _cut_type,
        lambda primitive, arguments, attributes: primitive.rule(*arguments, **attributes),
        reads=reads,
        steps=steps,
        results=results,
    )
    shape = broadcast_shapes(*(x.shape for x in read))
    require(shape or all(len(each) == 1 for each in parts), "scalars cannot be joined")
    return tuple(
        TensorType(each[0].dtype, (*shape[:-1], shape[-1] * len(each)) if each[1:] else shape)
        for each in parts
    )


def _reference(*operands: Array, **program: Ints) -> list[Array]:
    read, parts = _interpret(
        operands,
        lambda x, start, end: x[..., start:end],
        lambda primitive, arguments, attributes: primitive.evaluate(arguments, attributes)[0],
        **program,
    )
    shape = np.broadcast_shapes(*(x.shape for x in read))
    stretched = ([np.broadcast_to(part, shape) for part in each] for each in parts)
    return [np.concatenate(each, -1) if each[1:] else each[0].copy() for each in stretched]


fused_elementwise = MultiResult("fused_elementwise", 160, _rule, _reference, alike=(), traced=False)
