"""Names for the kinds of arguments that the trainer's functions take."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import SupportsIndex, TypeAlias, TypeVar

import numpy as np
import numpy.typing as npt

from edgeflow_converter.ir import Array, Operand, Symbol

Leaf = TypeVar("Leaf")

# What `convert_to_tensor` takes. A Symbol is a free size from some tensor's shape.
TensorLike: TypeAlias = Operand | Array | np.generic | float | Symbol | Sequence["TensorLike"]
DTypeLike: TypeAlias = npt.DTypeLike
# One size, which may be computed by the graph, and a list or a vector of them.
SizeLike: TypeAlias = int | np.integer | Symbol | Operand
ShapeLike: TypeAlias = SizeLike | Array | Sequence[SizeLike]
# A shape as it is declared. A free size is None, a name or a Symbol.
DeclaredShape: TypeAlias = Sequence[int | np.integer | str | Symbol | None]
Axes: TypeAlias = SupportsIndex | Sequence[SupportsIndex]
# A leaf, or tuples, lists and dicts of leaves to any depth.
Structure: TypeAlias = Leaf | Sequence["Structure[Leaf]"] | Mapping[str, "Structure[Leaf]"]
