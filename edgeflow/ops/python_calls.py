"""Calling plain Python from code that may be traced. Whatever calls these runs eagerly."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import cast

from edgeflow.core import Tensor, TensorSpec
from edgeflow.core.frames import require_eager
from edgeflow.core.location import located
from edgeflow.core.types import DTypeLike, TensorLike
from edgeflow.ops.other_types import convert_to_tensor

OutputTypes = DTypeLike | TensorSpec | Sequence[DTypeLike | TensorSpec]


def _typed(results: object, types: OutputTypes) -> Tensor | list[Tensor]:
    is_several = isinstance(types, list | tuple)
    wanted = list(types) if isinstance(types, list | tuple) else [types]
    if not wanted:
        return []
    given: Sequence[TensorLike] = (
        results if is_several and isinstance(results, list | tuple) else [cast(TensorLike, results)]
    )
    if len(given) != len(wanted):
        raise ValueError(located(f"the function gave {len(given)} results, and not {len(wanted)}"))
    dtypes = (each.dtype if isinstance(each, TensorSpec) else each for each in wanted)
    tensors = [
        convert_to_tensor(x, cast(DTypeLike, dtype)) for x, dtype in zip(given, dtypes, strict=True)
    ]
    return tensors if is_several else tensors[0]


def py_function(
    func: Callable[..., object],
    inp: Sequence[TensorLike],
    Tout: OutputTypes,
    name: str | None = None,
) -> Tensor | list[Tensor]:
    """`func` gets eager tensors."""
    require_eager("py_function")
    return _typed(func(*map(convert_to_tensor, inp)), Tout)


def numpy_function(
    func: Callable[..., object],
    inp: Sequence[TensorLike],
    Tout: OutputTypes,
    stateful: bool = True,
    name: str | None = None,
) -> Tensor | list[Tensor]:
    """`func` gets NumPy's arrays."""
    require_eager("numpy_function")
    return _typed(func(*(convert_to_tensor(each).numpy() for each in inp)), Tout)
