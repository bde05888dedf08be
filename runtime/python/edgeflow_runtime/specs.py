"""Descriptions of a model's parts."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
# Each is a label and its score, and for a detection also its left, top, right and bottom.
Predictions: TypeAlias = (
    list[tuple[str, float]] | list[tuple[str, float, tuple[float, float, float, float]]]
)

# By ef_type.
DTYPES: tuple[np.dtype[Any], ...] = tuple(
    map(np.dtype, ("f4", "f2", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "?"))
)


@dataclass(frozen=True)
class Spec:
    """An input, output or state. A free size is its name, or None if it has none.

    Where `scale` is not 0, an integer q stands for (q - zero_point) * scale.
    """

    name: str
    dtype: np.dtype[Any]
    shape: tuple[int | str | None, ...]
    scale: float = 0.0
    zero_point: int = 0

    def __str__(self) -> str:
        sizes = ", ".join("?" if size is None else str(size) for size in self.shape)
        return f"{self.dtype.name}[{sizes}]"


@dataclass(frozen=True)
class Signature:
    """An entry point. With `independent_rows`, a row's results do not depend on its batch."""

    inputs: tuple[Spec, ...]
    outputs: tuple[Spec, ...]
    states: tuple[Spec, ...]
    independent_rows: bool


@dataclass(frozen=True)
class NodeTime:
    """One node of a run. `flops` counts its arithmetic, a multiply-add as two."""

    node: int
    op: str
    layer: str
    seconds: float
    flops: float
