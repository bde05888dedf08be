"""The stages that a pipeline starts with."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count, islice
from typing import Any

from edgeflow.core import TensorSpec, nest
from edgeflow.core.types import Structure
from edgeflow.data.elements import (
    ArraySource,
    Element,
    Layout,
    array_of,
    element_of,
    layout_of,
    leaves_of,
    rows_of,
)
from edgeflow.data.stage import INFINITE_CARDINALITY, UNKNOWN_CARDINALITY, Pass, Stage
from edgeflow_converter.ir import DType


@dataclass(frozen=True, eq=False)
class Slices(Stage):
    whole: Element

    def __post_init__(self) -> None:
        shapes = [x.shape for x in self.whole.leaves]
        if not all(shapes) or len({shape[0] for shape in shapes}) != 1:
            raise ValueError(f"slices need arrays whose first axes are equal, not {shapes}")

    def cardinality(self) -> int:
        return len(self.whole.leaves[0])

    def elements(self, run: Pass, start: int) -> Iterator[Element]:
        rows = zip(*(rows_of(x[start:]) for x in self.whole.leaves), strict=True)
        return (Element(self.whole.layout, row) for row in rows)


@dataclass(frozen=True, eq=False)
class Listed(Stage):
    items: list[Element]

    def cardinality(self) -> int:
        return len(self.items)

    def elements(self, run: Pass, start: int) -> Iterator[Element]:
        return iter(self.items[start:])


@dataclass(frozen=True, eq=False)
class Counter(Stage):
    first: int
    step: int
    dtype: DType

    def cardinality(self) -> int:
        return INFINITE_CARDINALITY

    def elements(self, run: Pass, start: int) -> Iterator[Element]:
        numbers = count(self.first + start * self.step, self.step)
        return (Element(None, [self.dtype.type(number)]) for number in numbers)


@dataclass(frozen=True, eq=False)
class Range(Stage):
    numbers: range
    dtype: DType

    def cardinality(self) -> int:
        return len(self.numbers)

    def elements(self, run: Pass, start: int) -> Iterator[Element]:
        return (Element(None, [self.dtype.type(number)]) for number in self.numbers[start:])


@dataclass(frozen=True, eq=False)
class Generated(Stage):
    """`signature` is a nest of TensorSpec or of types, or None to take elements as they come."""

    generator: Callable[..., Iterable[Any]]
    arguments: Sequence[Any]
    signature: Any

    def cardinality(self) -> int:
        return UNKNOWN_CARDINALITY

    def is_constant(self) -> bool:
        return False

    def calls_python(self) -> bool:
        return True

    def elements(self, run: Pass, start: int) -> Iterator[Element]:
        convert = element_of if self.signature is None else self._conformed
        return map(convert, islice(self.generator(*self.arguments), start, None))

    def _conformed(self, value: Structure[ArraySource]) -> Element:
        layout, leaves = layout_of(self.signature), []
        specs = leaves_of(self.signature, layout)
        for leaf, spec in zip(leaves_of(value, layout), specs, strict=True):
            leaves.append(array_of(leaf, spec.dtype if isinstance(spec, TensorSpec) else spec))
            if isinstance(spec, TensorSpec) and not spec.shape.is_compatible_with(leaves[-1].shape):
                raise ValueError(f"the generator gave the shape {leaves[-1].shape} for {spec}")
        return Element(layout, leaves)


@dataclass(frozen=True, eq=False)
class Zip(Stage):
    layout: Layout
    members: tuple[Stage, ...]

    def cardinality(self) -> int:
        counts = [member.cardinality() for member in self.members]
        return min((n for n in counts if n != INFINITE_CARDINALITY), default=INFINITE_CARDINALITY)

    def elements(self, run: Pass, start: int) -> Iterator[Element]:
        passes = [member.elements(run, start) for member in self.members]
        for parts in zip(*passes, strict=False):
            layout = nest.pack_sequence_as(self.layout, [part.layout for part in parts])
            yield Element(layout, [leaf for part in parts for leaf in part.leaves])
