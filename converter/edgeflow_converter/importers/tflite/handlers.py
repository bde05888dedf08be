"""The table of operators. A handler takes the operands, and the options as keyword arguments.

One with a keyword argument `site` is also given the `Site` that it is being applied at.

No option is dropped: one that a file sets is refused unless its handler takes it or `ignores` it,
and ruff refuses a handler that takes an argument and does not use it.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple, TypeAlias, TypeVar

from edgeflow_converter.importers.tflite.model import Operator
from edgeflow_converter.importers.tflite.variables import Resource
from edgeflow_converter.ir import Value

# Options that a handler may ignore, by the reason.
# How LiteRT's integer kernels round on the way. The real result that they approximate is the same.
ROUNDING_OPTIONS = ("asymmetric_quantize_inputs", "quantized_bias_type", "pot_scale_int16")
# What the operator's tensors state too.
TYPE_OPTIONS = ("in_data_type", "out_data_type", "output_type", "out_type", "idx_out_type")
COUNT_OPTIONS = ("depth_multiplier", "num_splits", "values_count")


class Operands(Enum):
    """How quantized tensors reach a handler."""

    REAL = auto()  # dequantized, and its results are quantized
    WEIGHTED = auto()  # likewise, for the operators that have hybrid kernels
    MOVED = auto()  # as they are where all have one scale and zero point, else as REAL
    STORED = auto()  # as they are


class Complex(NamedTuple):
    """A complex64 tensor, which a graph holds as two of float32."""

    real: Value
    imaginary: Value


@dataclass(frozen=True)
class RanklessList:
    """A list of tensors that is reserved, and whose first element will tell their rank."""

    length: Value


@dataclass(frozen=True)
class DeferredWrites:
    """Stands for a list in a loop's body. The items are set all at once, after the loop."""

    indices: tuple[Value, ...] = ()
    elements: tuple[Value, ...] = ()


# What a tensor of the file stands for while it is translated. None is an operand that is left out.
Item: TypeAlias = Value | Complex | Resource | RanklessList | DeferredWrites | None
# Its parameters differ from operator to operator.
HandlerFunction: TypeAlias = Callable[..., Value | Complex | Sequence[Item]]
F = TypeVar("F", bound=HandlerFunction)


@dataclass(frozen=True)
class Handler:
    function: HandlerFunction
    operands: Operands
    ignores: Collection[str]

    @cached_property
    def keywords(self) -> frozenset[str]:
        parameters = inspect.signature(self.function).parameters.values()
        return frozenset(p.name for p in parameters if p.kind == p.KEYWORD_ONLY)

    def unknown_options(self, operator: Operator) -> list[str]:
        return sorted(operator.chosen - self.keywords - set(self.ignores))


HANDLERS: dict[str, Handler] = {}


def handles(
    *names: str, operands: Operands = Operands.REAL, ignores: Collection[str] = ()
) -> Callable[[F], F]:
    def register(function: F) -> F:
        HANDLERS.update(dict.fromkeys(names, Handler(function, operands, ignores)))
        return function

    return register
