"""A TFLite file as plain data: what `reader` makes, and all that the rest of the importer sees."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from edgeflow_converter.ir import Array, DType

ABSENT = -1  # in place of a tensor's index, an optional operand that is left out
# Types that a graph holds in a wider one, and their bits in the file.
NARROW_BITS = {"INT2": 2, "INT4": 4, "UINT4": 4, "BFLOAT16": 16}


@dataclass(frozen=True, eq=False)
class Quantization:
    """The operands and attributes of `quantize` and `dequantize`."""

    scale: Array
    zero_point: Array
    axis: int = 0
    block: int = 0

    def same_as(self, other: Quantization | None) -> bool:
        """Whether both are per tensor and equal, so that integers pass from one to the other."""
        return (
            other is not None
            and self.scale.ndim == other.scale.ndim == 0
            and self.zero_point.dtype == other.zero_point.dtype
            and bool(self.scale == other.scale and self.zero_point == other.zero_point)
        )


@dataclass(frozen=True, eq=False)
class Tensor:
    """`type` is the schema's name. `dtype` is None where no graph value can hold that type."""

    name: str
    type: str
    dtype: DType | None
    shape: tuple[int, ...]
    free_shape: tuple[int | None, ...]
    data: Array | None
    quantization: Quantization | None
    is_variable: bool


@dataclass(frozen=True, eq=False)
class Operator:
    """`chosen` names the options that differ from the schema's defaults."""

    name: str
    version: int
    layer: str
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    options: dict[str, Any]
    chosen: frozenset[str]

    @property
    def callees(self) -> list[int]:
        """The subgraphs that it runs."""
        return [index for name, index in self.options.items() if name.endswith("subgraph_index")]


@dataclass(frozen=True, eq=False)
class Subgraph:
    index: int
    tensors: tuple[Tensor, ...]
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    operators: tuple[Operator, ...]


@dataclass(frozen=True, eq=False)
class Signature:
    """An entry point. Its inputs and outputs are names with tensors, in the subgraph's order."""

    name: str
    subgraph: Subgraph
    inputs: dict[str, int]
    outputs: dict[str, int]


@dataclass(frozen=True, eq=False)
class Model:
    subgraphs: tuple[Subgraph, ...]
    signatures: tuple[Signature, ...]
