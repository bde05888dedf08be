"""A primitive's operands and attributes, as the parameters of its type rule declare them.

    def _rule(x: Typed, shape: Sizes, *, groups: Count = 1, cap: Annotated[float, Since(2)] = 0.0)

This has two operands, of which the runtime reads the second when it plans, and two attributes. A
file needs version 2 of the op only where `cap` is not 0. The writer, the reader and the runtime's
generated structs all follow from these annotations.
"""

from __future__ import annotations

import inspect
import typing
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, IntEnum, auto
from typing import Annotated, Any, Self, TypeAlias, TypeVar

from edgeflow_converter.ir.types import MAX_RANK, Typed

LARGEST_INTEGER = 2**31 - 1
NO_DEFAULT = inspect.Parameter.empty

_Note = TypeVar("_Note")


@dataclass(frozen=True)
class Since:
    """The op version that brought an operand, an attribute or an enum's value."""

    version: int


@dataclass(frozen=True)
class Range:
    """Bounds, both included, on a number or on each of a tuple. The runtime checks them at load."""

    low: float
    high: float = LARGEST_INTEGER


@dataclass(frozen=True)
class Length:
    """The fixed length of a tuple."""

    count: int


class Choice(IntEnum):
    """An enum that is an attribute. A later value is written as `NAME = 13, Since(2)`."""

    since: int

    def __new__(cls, value: int, since: Since | None = None) -> Self:
        member = int.__new__(cls, value)
        member._value_ = value
        member.since = since.version if since else 1
        return member


class Role(Enum):
    """What an operand's elements are for."""

    DATA = auto()
    INDICES = auto()
    # Sizes, axes or a flag, which the runtime reads when it plans.
    PLANNED = auto()
    # The same, and they decide nothing but how far the result's axes extend.
    EXTENTS = auto()


Indices: TypeAlias = Annotated[Typed, Role.INDICES]
Sizes: TypeAlias = Annotated[Typed, Role.PLANNED]
PlannedFlag: TypeAlias = Annotated[Typed, Role.PLANNED]
Extents: TypeAlias = Annotated[Typed, Role.EXTENTS]

Ints: TypeAlias = tuple[int, ...]
Axis: TypeAlias = Annotated[int, Range(0, MAX_RANK - 1)]
Count: TypeAlias = Annotated[int, Range(1)]


@dataclass(frozen=True)
class OperandSpec:
    # Among a node's inputs. A `*parts` has a slice of all that remain.
    place: int | slice
    role: Role
    optional: bool
    since: int


@dataclass(frozen=True)
class AttributeSpec:
    # bool, int, float, str, tuple, np.dtype, Graph or a Choice.
    type: Any
    default: Any
    range: Range | None
    length: int | None
    since: int


def read_signature(
    rule: Callable[..., object],
) -> tuple[dict[str, OperandSpec], dict[str, AttributeSpec]]:
    """The rule's positional parameters, and its keyword-only ones, each in order."""
    hints = typing.get_type_hints(rule, include_extras=True)
    operands: dict[str, OperandSpec] = {}
    attributes: dict[str, AttributeSpec] = {}
    for place, (name, parameter) in enumerate(inspect.signature(rule).parameters.items()):
        hint, notes = hints[name], []
        if typing.get_origin(hint) is Annotated:
            hint, *notes = typing.get_args(hint)
        since = (_find(Since, notes) or Since(1)).version
        if parameter.kind is parameter.KEYWORD_ONLY:
            length = _find(Length, notes)
            attributes[name] = AttributeSpec(
                type=typing.get_origin(hint) or hint,
                default=parameter.default,
                range=_find(Range, notes),
                length=length.count if length else None,
                since=since,
            )
            old_files_can_omit = parameter.default is not NO_DEFAULT
        else:
            operands[name] = OperandSpec(
                place=slice(place, None) if parameter.kind is parameter.VAR_POSITIONAL else place,
                role=_find(Role, notes) or Role.DATA,
                optional=type(None) in typing.get_args(hint),
                since=since,
            )
            old_files_can_omit = operands[name].optional
        if since > 1 and not old_files_can_omit:
            raise TypeError(f"{name} came in version {since}, so older files need a default for it")
    for specs in operands, attributes:
        versions = [spec.since for spec in specs.values()]
        if versions != sorted(versions):
            raise TypeError(f"of {', '.join(specs)}, those of a later version must come last")
    return operands, attributes


def _find(kind: type[_Note], notes: list[object]) -> _Note | None:
    return next((note for note in notes if isinstance(note, kind)), None)
