"""Calling plain Python from code that may be traced. Whatever calls these runs eagerly."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import cast

from edgeflow.core import Tensor, TensorSpec
from edgeflow.core.frames import require_eager
from edgeflow.core.location import located
from edgeflow.core.types import DTypeLike, TensorLike
from edgeflow.ops.other_types import convert_to_tensor

OutputTypes = DTypeLike | TensorSpec | Sequence[DTypeLike | TensorSpec]
Results = Tensor | list[Tensor]


def _typed(results: object, types: OutputTypes) -> Results:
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


def _call_or_decorate(
    call: Callable[[Callable[..., object], Sequence[TensorLike]], object],
    func: Callable[..., object] | None,
    inp: Sequence[TensorLike] | None,
    types: OutputTypes | None,
) -> Results | Callable[..., object]:
    if types is None:
        raise TypeError("Tout is needed: the type of each result, or [] for none")
    if func is None:
        if inp is not None:
            raise TypeError("inp holds the arguments of func, which is missing")
        return lambda func: _call_or_decorate(call, func, None, types)
    if inp is None:
        return functools.wraps(func)(lambda *inputs: _typed(call(func, inputs), types))
    return _typed(call(func, inp), types)


def py_function(
    func: Callable[..., object] | None = None,
    inp: Sequence[TensorLike] | None = None,
    Tout: OutputTypes | None = None,
    name: str | None = None,
) -> Results | Callable[..., object]:
    """`func` gets eager tensors. With `Tout` alone, this is a decorator."""

    def call(func: Callable[..., object], inputs: Sequence[TensorLike]) -> object:
        require_eager("py_function")
        return func(*map(convert_to_tensor, inputs))

    return _call_or_decorate(call, func, inp, Tout)


def numpy_function(
    func: Callable[..., object] | None = None,
    inp: Sequence[TensorLike] | None = None,
    Tout: OutputTypes | None = None,
    stateful: bool = True,
    name: str | None = None,
) -> Results | Callable[..., object]:
    """`func` gets NumPy's arrays. With `Tout` alone, this is a decorator."""

    def call(func: Callable[..., object], inputs: Sequence[TensorLike]) -> object:
        require_eager("numpy_function")
        return func(*(convert_to_tensor(each).numpy() for each in inputs))

    return _call_or_decorate(call, func, inp, Tout)
