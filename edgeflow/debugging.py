"""`tf.debugging`: checks that hold in eager code, and in every run of a traced function.

A failed check raises `errors.InvalidArgumentError`. A converted model leaves the checks out.
"""

from __future__ import annotations

import operator
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Protocol

import numpy as np

from edgeflow.core import Tensor, TensorShape, as_dtype, is_tracing
from edgeflow.core.exchange import effect
from edgeflow.core.frames import Body, current, require_eager
from edgeflow.core.missing import explain_missing_names
from edgeflow.core.strings import as_strings, is_text
from edgeflow.core.tensor import alike, operand
from edgeflow.core.types import DTypeLike, TensorLike
from edgeflow.errors import InvalidArgumentError
from edgeflow.ops import convert_to_tensor
from edgeflow_converter.ir import Array

__all__ = [
    "Assert", "assert_all_finite", "assert_equal", "assert_greater", "assert_greater_equal",
    "assert_less", "assert_less_equal", "assert_near", "assert_negative", "assert_non_negative",
    "assert_non_positive", "assert_none_equal", "assert_positive", "assert_rank",
    "assert_rank_at_least", "assert_shapes", "assert_type", "check_numerics",
    "set_log_device_placement",
]  # fmt: skip


def _failure(message: str | None, problem: str) -> Exception:
    return InvalidArgumentError(f"{message}: {problem}" if message else problem)


def _check(action: Callable[[Sequence[Array]], None], tensors: Sequence[Tensor]) -> None:
    """Calls `action` on the tensors' arrays as soon as they are known."""
    if isinstance(current.frame, Body):
        require_eager("an assertion in a branch or a loop")
    effect(action, tensors)


def _shown(array: Array, summarize: int | None) -> str:
    count = 3 if summarize is None else array.size if summarize < 0 else summarize
    return " ".join(map(str, array.ravel()[:count])) + (" ..." if array.size > count else "")


def _require_everywhere(
    holds: Callable[[Array, Array], Array],
    condition: str,
    operands: tuple[TensorLike, TensorLike],
    message: str | None,
    summarize: int | None,
) -> None:
    def verify(arrays: Sequence[Array]) -> None:
        x, y = np.broadcast_arrays(*arrays)
        wrong = ~np.asarray(holds(x, y), bool)
        if wrong.any():
            found = f"x is {_shown(x[wrong], summarize)} where y is {_shown(y[wrong], summarize)}"
            count = f"{wrong.sum()} of {wrong.size} elements"
            raise _failure(message, f"{condition} does not hold for {count}: {found}")

    if is_text(operands[0]):
        verify([as_strings(each).array for each in operands])  # type: ignore[arg-type]
    else:
        _check(verify, alike(*operands))


class _Comparison(Protocol):
    def __call__(
        self,
        x: TensorLike,
        y: TensorLike,
        message: str | None = None,
        summarize: int | None = None,
        name: str | None = None,
    ) -> None: ...


class _SignCheck(Protocol):
    def __call__(
        self,
        x: TensorLike,
        message: str | None = None,
        summarize: int | None = None,
        name: str | None = None,
    ) -> None: ...


def _comparison(holds: Callable[[Array, Array], Array], symbol: str) -> _Comparison:
    def assertion(
        x: TensorLike,
        y: TensorLike,
        message: str | None = None,
        summarize: int | None = None,
        name: str | None = None,
    ) -> None:
        _require_everywhere(holds, f"x {symbol} y", (x, y), message, summarize)

    return assertion


def _against_zero(compare: _Comparison) -> _SignCheck:
    def assertion(
        x: TensorLike,
        message: str | None = None,
        summarize: int | None = None,
        name: str | None = None,
    ) -> None:
        compare(x, 0, message, summarize)

    return assertion


assert_equal = _comparison(operator.eq, "==")
assert_none_equal = _comparison(operator.ne, "!=")
assert_less = _comparison(operator.lt, "<")
assert_less_equal = _comparison(operator.le, "<=")
assert_greater = _comparison(operator.gt, ">")
assert_greater_equal = _comparison(operator.ge, ">=")
assert_negative = _against_zero(assert_less)
assert_non_positive = _against_zero(assert_less_equal)
assert_positive = _against_zero(assert_greater)
assert_non_negative = _against_zero(assert_greater_equal)


def assert_near(
    x: TensorLike,
    y: TensorLike,
    rtol: float | None = None,
    atol: float | None = None,
    message: str | None = None,
    summarize: int | None = None,
    name: str | None = None,
) -> None:
    """Each tolerance is by default ten times the type's epsilon."""

    def is_near(first: Array, second: Array) -> Array:
        default = 10 * np.finfo(first.dtype).eps
        relative, absolute = (default if given is None else given for given in (rtol, atol))
        return np.less_equal(abs(first - second), absolute + relative * abs(second))

    _require_everywhere(is_near, "|x - y| <= atol + rtol * |y|", (x, y), message, summarize)


def Assert(
    condition: TensorLike,
    data: Sequence[TensorLike | str],
    summarize: int | None = None,
    name: str | None = None,
) -> None:
    """The error shows `data`."""

    def verify(arrays: Sequence[Array]) -> None:
        if not arrays[0]:
            values = iter(arrays[1:])
            parts = (str(x) if is_text(x) else _shown(next(values), summarize) for x in data)
            raise _failure("an assertion failed", ", ".join(parts))

    numbers = [operand(x) for x in data if not is_text(x)]  # type: ignore[arg-type]
    _check(verify, [operand(condition), *numbers])


def check_numerics(tensor: TensorLike, message: str, name: str | None = None) -> Tensor:
    """The tensor, if it has no NaN and no infinity. Its gradient is not checked."""

    def verify(arrays: Sequence[Array]) -> None:
        kinds = {"Inf": np.isinf, "NaN": np.isnan}
        if found := [kind for kind, test in kinds.items() if test(arrays[0]).any()]:
            raise _failure(message, f"the tensor has {' and '.join(found)} values")

    checked = operand(tensor)
    _check(verify, [checked])
    return checked


def assert_all_finite(x: TensorLike, message: str, name: str | None = None) -> Tensor:
    return check_numerics(x, message)


def assert_rank(
    x: TensorLike, rank: int, message: str | None = None, name: str | None = None
) -> None:
    if len(shape := convert_to_tensor(x).shape) != rank:
        raise _failure(message, f"the shape {shape} does not have the rank {rank}")


def assert_rank_at_least(
    x: TensorLike, rank: int, message: str | None = None, name: str | None = None
) -> None:
    if len(shape := convert_to_tensor(x).shape) < rank:
        raise _failure(message, f"the shape {shape} has a rank below {rank}")


def assert_type(
    tensor: TensorLike, tf_type: DTypeLike, message: str | None = None, name: str | None = None
) -> None:
    if (dtype := convert_to_tensor(tensor).dtype) != (wanted := as_dtype(tf_type)):
        problem = f"the tensor's type is {dtype.name}, not {wanted.name}"
        raise TypeError(f"{message}: {problem}" if message else problem)


_Pattern = Iterable[object]


def assert_shapes(
    shapes: Iterable[tuple[TensorLike, _Pattern | None]] | Mapping[Tensor, _Pattern | None],
    *,
    message: str | None = None,
    name: str | None = None,
) -> None:
    """Pairs of a tensor and its sizes.

    A size is a number, a name that stands for the same number everywhere, or None or "." for any.
    A first `...` or "*" stands for any further axes. A scalar counts as having the shape (1,).
    """
    given = shapes.items() if isinstance(shapes, Mapping) else shapes
    pairs = [(convert_to_tensor(x), list(sizes)) for x, sizes in given if sizes is not None]

    def verify(actual: Iterable[tuple[int, ...]]) -> None:
        named: dict[object, int] = {}
        for shape, (_, sizes) in zip(actual, pairs, strict=True):
            if not _fits(shape, sizes, named):
                known = "".join(f", with {key} = {size}" for key, size in named.items())
                raise _failure(message, f"the shape {tuple(shape)} is not {tuple(sizes)}{known}")

    if is_tracing() and not all(TensorShape(x.shape).is_fully_defined() for x, _ in pairs):
        _check(lambda arrays: verify(x.shape for x in arrays), [x for x, _ in pairs])
    else:
        verify(x.shape for x, _ in pairs)


def _fits(shape: Sequence[int], sizes: Sequence[object], named: dict[object, int]) -> bool:
    """Adds the names that it meets first to `named`."""
    if sizes and sizes[0] in (..., "*"):
        sizes = sizes[1:]
        shape = shape[max(len(shape) - len(sizes), 0) :]
    if not sizes:
        return tuple(shape) in ((), (1,))
    shape = shape or (1,)
    if len(shape) != len(sizes):
        return False
    for actual, size in zip(shape, sizes, strict=True):
        if size is None or size == ".":
            continue
        try:
            wanted = int(size)  # type: ignore[call-overload]
        except (TypeError, ValueError):
            wanted = named.setdefault(size, actual)
        if actual != wanted:
            return False
    return True


def set_log_device_placement(enabled: bool) -> None:
    """Ops are not placed one by one, so one line says where all of them run."""
    if enabled:
        print("Ops run on /device:CPU:0, and with jit_compile on JAX's device", file=sys.stderr)


explain_missing_names(__name__)
