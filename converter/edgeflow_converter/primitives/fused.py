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

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Annotated, Any, TypeAlias

import numpy as np

from edgeflow_converter.errors import OperandError
from edgeflow_converter.ir.facts import (
    EVERY_TYPE,
    AxisMap,
    IntegerForm,
    Kind,
)
from edgeflow_converter.ir.primitive import TABLE, MultiResult, Primitive
from edgeflow_converter.ir.signature import (
    LARGEST_INTEGER,
    Ints,
    Range,
)
from edgeflow_converter.ir.types import BOOL, FLOAT32, Array, TensorType, Typed
from edgeflow_converter.ir.value import Node
from edgeflow_converter.primitives import axes
from edgeflow_converter.primitives import elementwise as e
from edgeflow_converter.primitives.activations import Activation, activation
from edgeflow_converter.primitives.checks import broadcast_shapes, require

__all__ = ["fused_elementwise"]

# The runtime's limits: on reads and parts of results together, and on reads and steps.
MOST_STREAMS = 32
MOST_VALUES = 128

# By opcode. Every fusible primitive is in one of the two modules that are imported above.
FUSIBLE = {primitive.opcode: primitive for primitive in TABLE.values() if primitive.fusible}
# Any integers at all: the runtime checks a program as a whole.
_Code: TypeAlias = Annotated[Ints, Range(-LARGEST_INTEGER - 1)]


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
    require(kind in list(Activation), f"there is no activation {kind}")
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
        arguments = numbered(len(FUSIBLE[opcode].operands))
        values.append(step(FUSIBLE[opcode], arguments, _attributes(FUSIBLE[opcode], numbers)))
    numbers = iter(results)
    return read, [numbered(count) for count in numbers]


def _cut_type(x: Typed, start: int, end: int) -> TensorType:
    last = x.shape[-1] if x.shape else 0
    require(not isinstance(last, int) or end <= last, f"an operand lacks {end} columns")
    return TensorType(x.dtype, (*x.shape[:-1], end - start))


def _rule(*operands: Typed, reads: _Code, steps: _Code, results: _Code) -> tuple[TensorType, ...]:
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
        TensorType(each[0].dtype, (*shape[:-1], shape[-1] * len(each)) if len(each) > 1 else shape)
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
    return [np.concatenate(each, -1) if len(each) > 1 else each[0].copy() for each in stretched]


def _axes(node: Node) -> AxisMap:
    """As for its steps, but for the last axis where the program cuts or joins along it."""
    cuts = any(node.attributes["reads"][2::3])
    joins = len(node.attributes["results"]) > 2 * len(node.outputs)
    rank = node.output.ndim
    found = {}
    for place, x in enumerate(node.inputs):
        targets = axes.broadcast_to(x.shape, node.output.shape)
        found[place] = tuple(None if (cuts or joins) and t == rank - 1 else t for t in targets)
    return found


class _Program(MultiResult):
    """Its version is that of the steps in it."""

    @property
    def latest_version(self) -> int:
        return max(max(step.fusible_since, step.latest_version) for step in FUSIBLE.values())

    def version_needed(self, operands: Sequence[object], attributes: Mapping[str, Any]) -> int:
        versions = [1]

        def note(step: Primitive, arguments: list[Any], given: dict[str, Any]) -> None:
            versions.extend([step.fusible_since, step.version_needed(arguments, given)])

        # The writer stores what it is given. Refusing a faulty program is the reader's job.
        with suppress(OperandError):
            _interpret(operands, lambda x, start, end: x, note, **attributes)
        return max(versions)


fused_elementwise = _Program(
    "fused_elementwise",
    160,
    _rule,
    _reference,
    kind=Kind.FUSED,
    axes=_axes,
    native_dtypes=EVERY_TYPE,
    numpy_exact=False,
    integer_form=IntegerForm.NONE,
    layouts={},
    in_place=("operands",),
    alike=(),
    traced=False,
)
