"""What shape rules have in common."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

from edgeflow_converter.errors import OperandError
from edgeflow_converter.ir import dims
from edgeflow_converter.ir.dims import Dim, Shape
from edgeflow_converter.ir.types import DTYPES, INT64, DType, TensorType, Typed

FLOATS, INTEGERS, NUMBERS, BITS, ANY = "f", "iu", "fiu", "iub", "fiub"
_KIND_NAMES = {
    FLOATS: "floats",
    INTEGERS: "integers",
    NUMBERS: "numbers",
    BITS: "integers or bools",
}


def dtypes_of(kinds: str) -> frozenset[DType]:
    return frozenset(dtype for dtype in DTYPES if dtype.kind in kinds)


def require(condition: object, message: str) -> None:
    if not condition:
        raise OperandError(message)


def common_dtype(kinds: str, *operands: Typed | None) -> DType:
    """The one dtype of the operands that are there, which must be of one of NumPy's `kinds`."""
    dtypes = {x.dtype for x in operands if x is not None}
    require(len(dtypes) == 1, "the operands' types differ")
    dtype = dtypes.pop()
    require(dtype.kind in kinds, f"it takes {_KIND_NAMES.get(kinds)}")
    return dtype


def broadcast_shapes(*shapes: Shape) -> Shape:
    result = []
    for sizes in itertools.zip_longest(*map(reversed, shapes), fillvalue=1):
        size = dims.broadcast(sizes)
        if size is None:
            raise OperandError("the shapes do not broadcast")
        result.append(size)
    return tuple(reversed(result))


def unify(a: Dim, b: Dim, what: str) -> Dim:
    """The better known of two sizes that must be equal."""
    require(dims.may_equal(a, b), f"{what}: {a} against {b}")
    return b if isinstance(b, int) else a


def unify_shapes(a: Shape, b: Shape, what: str) -> Shape:
    require(len(a) == len(b), f"{what}: {list(a)} against {list(b)}")
    return tuple(unify(x, y, what) for x, y in zip(a, b, strict=True))


def require_compatible(a: TensorType, b: TensorType) -> None:
    fits = a.dtype == b.dtype and len(a.shape) == len(b.shape)
    require(fits and all(map(dims.may_equal, a.shape, b.shape)), f"{a} does not match {b}")


def require_axis(axis: int, x: Typed) -> None:
    require(0 <= axis < len(x.shape), f"there is no axis {axis}")


def sizes_in(operand: Typed, what: str, length: int | None = None) -> tuple[Dim, ...]:
    """The elements of an int64 vector that gives sizes or axes. Its length must be fixed."""
    contents = operand.contents
    if operand.dtype != INT64 or len(operand.shape) != 1 or contents is None:
        raise OperandError(f"{what} must be an int64 vector of a fixed, short length")
    require(length in (None, len(contents)), f"{what} must have {length} elements")
    return tuple(contents)


def scalar_in(operand: Typed, what: str) -> Dim:
    contents = operand.contents
    if operand.dtype != INT64 or operand.shape or contents is None:
        raise OperandError(f"{what} must be an int64 scalar")
    return contents.item()


def checked_size(size: Dim) -> Dim:
    require(isinstance(size, dims.Symbol) or size >= 0, f"{size} is not a size")
    return dims.as_size(size)


def on_contents(function: Callable[..., Any], fixed: int | None = None) -> Callable[..., Any]:
    """A symbolic rule that calls `function` on the operands' contents, if all have them.

    The operands from `fixed` on are sizes or indices, and must hold plain integers.
    """

    def symbolic(*operands: Typed, **attributes: Any) -> object:
        arrays = []
        for place, operand in enumerate(operands):
            contents = operand.contents
            if contents is None:
                return None
            if fixed is not None and place >= fixed:
                if not dims.is_static(contents.flat):
                    return None
                contents = contents.astype(INT64)
            arrays.append(contents)
        return function(*arrays, **attributes)

    return symbolic
