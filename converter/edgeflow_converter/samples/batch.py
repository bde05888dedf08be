"""What a model takes, and a batch of it."""

from __future__ import annotations

import os
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from edgeflow_converter.base.text_tables import one_line
from edgeflow_converter.ir import Array, DType, Graph, Port, Value

# Names of a column or an array that holds the true classes.
LABEL_NAMES = ("label", "labels", "target", "targets", "class", "y")


class SampleError(ValueError):
    """Sample data that cannot be read or does not fit the model. The message names the cause."""

    def __init__(self, message: str) -> None:
        super().__init__(one_line(message))


class SampleWarning(UserWarning):
    """A file was read in one of several possible ways, or a part of it was left out."""


def warn_about(path: str | os.PathLike[str], doubt: str) -> None:
    warnings.warn(one_line(f"{path}: {doubt}"), SampleWarning, stacklevel=2)


class Spec(Protocol):
    """An input or output, as an Interpreter or `input_specs` describes it."""

    @property
    def name(self) -> str: ...

    @property
    def dtype(self) -> DType: ...

    @property
    def shape(self) -> Sequence[int | str | None]: ...

    @property
    def scale(self) -> float: ...

    @property
    def zero_point(self) -> int: ...


@dataclass(frozen=True)
class InputSpec:
    name: str
    dtype: DType
    shape: tuple[int | str | None, ...]
    scale: float = 0.0
    zero_point: int = 0


@dataclass(frozen=True)
class Batch:
    """One run's inputs. Rows from `count` on only fill up a batch of a fixed size.

    `labels` are the samples' true classes and `names` their files, where those are known.
    """

    feeds: dict[str, Any]
    count: int = 1
    labels: Array | None = None
    names: tuple[str, ...] = ()
    padded: bool = False

    def without_padding(self, result: Array) -> Array:
        rows = len(next(iter(self.feeds.values()))) if self.padded else None
        return result[: self.count] if result.shape[:1] == (rows,) else result


def port_specs(ports: Sequence[Port], values: Sequence[Value]) -> list[InputSpec]:
    return [
        InputSpec(
            port.name,
            value.dtype,
            tuple(size if isinstance(size, int) else size.name for size in value.shape),
            port.scale,
            port.zero_point,
        )
        for port, value in zip(ports, values, strict=False)
    ]


def input_specs(graph: Graph) -> list[InputSpec]:
    return port_specs(graph.input_ports, graph.inputs)


def describe(spec: Spec) -> str:
    sizes = ", ".join("?" if size is None else str(size) for size in spec.shape)
    return f"{spec.dtype.name}[{sizes}]"


def names_of(specs: Sequence[Spec]) -> str:
    return ", ".join(f'"{spec.name}"' for spec in specs) or "none"
