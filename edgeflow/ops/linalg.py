"""Matrices, in the last two axes."""

from __future__ import annotations

from collections.abc import Sequence

from edgeflow.core.control import scan
from edgeflow.core.location import located
from edgeflow.core.tensor import Tensor, alike, operand
from edgeflow.core.types import Axes, TensorLike
from edgeflow.ops.elementwise import cast
from edgeflow.ops.indexing import where
from edgeflow.ops.reductions import argmax, global_norm, l2_normalize, norm, reduce_prod, reduce_sum
from edgeflow.ops.shaping import as_axes, count_to, expand_dims, eye, reshape, transpose
from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays, products
from edgeflow_converter.ir.types import INT64

__all__ = [
    "band_part", "cholesky", "det", "diag", "diag_part", "einsum", "eye", "global_norm", "inv",
    "l2_normalize", "matmul", "matrix_transpose", "matvec", "norm", "normalize", "qr", "set_diag",
    "slogdet", "solve", "tensordot", "trace", "triangular_solve",
]  # fmt: skip


def matmul(
    a: TensorLike,
    b: TensorLike,
    transpose_a: bool = False,
    transpose_b: bool = False,
    name: str | None = None,
) -> Tensor:
    if transpose_a or transpose_b:
        return operand(p.matmul(*alike(a, b), transpose_a=transpose_a, transpose_b=transpose_b))
    return operand(products.matmul(*alike(a, b)))


def matvec(
    a: TensorLike, b: TensorLike, transpose_a: bool = False, name: str | None = None
) -> Tensor:
    a, b = alike(a, b)
    return operand(arrays.squeeze(matmul(a, expand_dims(b, -1), transpose_a), -1))


def einsum(equation: str, *inputs: TensorLike, name: str | None = None) -> Tensor:
    return operand(products.einsum(equation, *alike(*inputs)))


def tensordot(
    a: TensorLike, b: TensorLike, axes: int | Sequence[Axes], name: str | None = None
) -> Tensor:
    a, b = alike(a, b)
    pairs = (range(-axes, 0), range(axes)) if isinstance(axes, int) else map(as_axes, axes)
    matrices, kept = [], []
    for x, listed in zip((a, b), pairs, strict=True):
        summed, sizes = [arrays.axis_of(axis, x.ndim) for axis in listed], arrays.sizes(x)
        free = [axis for axis in range(x.ndim) if axis not in summed]
        counts = [arrays.size_product([sizes[axis] for axis in part]) for part in (free, summed)]
        matrices.append(reshape(transpose(x, free + summed), counts))
        kept += [sizes[axis] for axis in free]
    return reshape(p.matmul(*matrices, transpose_b=True), kept)


def matrix_transpose(a: TensorLike, name: str | None = None) -> Tensor:
    return operand(arrays.move_axis(operand(a), -1, -2))


def band_part(
    input: TensorLike, num_lower: TensorLike, num_upper: TensorLike, name: str | None = None
) -> Tensor:
    """A negative count keeps the whole triangle."""
    x = operand(input)
    above = count_to(arrays.size(x, -1)) - expand_dims(count_to(arrays.size(x, -2)), 1)
    lower, upper = cast(num_lower, above.dtype), cast(num_upper, above.dtype)
    return where(((lower < 0) | (-above <= lower)) & ((upper < 0) | (above <= upper)), x, 0)


def diag(diagonal: TensorLike, name: str | None = None) -> Tensor:
    x = operand(diagonal)
    return where(eye(arrays.size(x, -1), dtype=bool), expand_dims(x, -1), 0)


def _shorter_side(x: Tensor) -> Tensor:
    return p.minimum(*(operand(arrays.size(x, axis), INT64) for axis in (-2, -1)))


def diag_part(input: TensorLike, name: str | None = None) -> Tensor:
    x = operand(input)
    *batch, rows, columns = arrays.sizes(x)
    places = count_to(_shorter_side(x)) * (columns + 1)
    return operand(arrays.take(reshape(x, [*batch, rows * columns]), places, -1))


def set_diag(input: TensorLike, diagonal: TensorLike, name: str | None = None) -> Tensor:
    x, values = alike(input, diagonal)
    rows, columns = arrays.sizes(x)[-2:]
    places = p.minimum(count_to(columns), _shorter_side(x) - 1)
    return where(
        eye(rows, columns, dtype=bool), expand_dims(arrays.take(values, places, -1), -2), x
    )


def normalize(
    tensor: TensorLike,
    ord: str | float = "euclidean",
    axis: Axes | None = None,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """The tensor over its norm, and that norm."""
    length = norm(tensor, ord, axis, keepdims=True)
    return operand(tensor) / length, length


def trace(x: TensorLike, name: str | None = None) -> Tensor:
    return reduce_sum(diag_part(x), -1)


def _column(x: Tensor, index: Tensor) -> Tensor:
    return expand_dims(arrays.take(x, index, -1), -1)


def _row(x: Tensor, index: Tensor) -> Tensor:
    return expand_dims(arrays.take(x, index, -2), -2)


def qr(
    input: TensorLike, full_matrices: bool = False, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """By Householder reflections, with LAPACK's signs."""
    x = operand(input)
    *batch, height, _ = arrays.sizes(x)
    count = _shorter_side(x)
    rows = expand_dims(count_to(height), 1)

    def reflected(matrix: Tensor, normal: Tensor) -> Tensor:
        return matrix - normal * reduce_sum(2 * normal * matrix, -2, keepdims=True)

    def eliminate(r: Tensor, k: Tensor) -> list[Tensor]:
        column = _column(r, k)
        pivot, below = _row(column, k), where(rows > k, column, 0)
        rest = reduce_sum(below * below, -2, keepdims=True)
        length = p.sqrt(where(rest > 0, rest + pivot * pivot, 1))
        head = pivot + where(pivot < 0, -length, length)
        normal = where(rest > 0, where(rows == k, head, below) / p.sqrt(rest + head * head), 0)
        return [reflected(r, normal), normal]

    r, normals = scan(eliminate, [x], [count_to(count)])
    width = height if full_matrices else count
    start = eye(height, width, batch, x.dtype)
    (q,) = scan(lambda q, normal: [reflected(q, normal)], [start], [normals], reverse=True)
    return q, band_part(r[..., :width, :], 0, -1)


def _square(matrix: TensorLike) -> Tensor:
    x = operand(matrix)
    if x.ndim < 2 or not x.shape[-1:].is_compatible_with(x.shape[-2:-1]):
        raise ValueError(located(f"{x.shape} is not the shape of square matrices"))
    return x


def _eliminate(augmented: Tensor) -> tuple[Tensor, ...]:
    """Gauss-Jordan with partial pivoting: the reduced matrix, and the pivots, negated at swaps."""
    places = count_to(arrays.size(augmented, -2))
    rows = expand_dims(places, 1)

    def step(m: Tensor, k: Tensor) -> list[Tensor]:
        best = expand_dims(argmax(where(rows >= k, abs(_column(m, k)), -1), -2), -1)
        chosen = reduce_sum(where(rows == best, m, 0), -2, keepdims=True)
        pivot = _column(chosen, k)
        m, unit = where(rows == best, _row(m, k), m), chosen / where(pivot == 0, 1, pivot)
        m = where(rows == k, unit, m - _column(m, k) * unit)
        return [m, arrays.squeeze(where(best == k, pivot, -pivot), -1, -2)]

    return scan(step, [augmented], [places])


def solve(matrix: TensorLike, rhs: TensorLike, name: str | None = None) -> Tensor:
    a, b = alike(_square(matrix), rhs)
    reduced, pivots = _eliminate(arrays.concatenate([a, b], -1))
    regular = arrays.reduce(p.reduce_min, pivots != 0)
    solution = arrays.slice_axis(reduced, -1, arrays.size(a, -1))
    return operand(p.check(solution, regular, message="the matrix is not invertible"))


def triangular_solve(
    matrix: TensorLike,
    rhs: TensorLike,
    lower: bool = True,
    adjoint: bool = False,
    name: str | None = None,
) -> Tensor:
    """The other triangle is not read."""
    triangle = band_part(matrix, -1, 0) if lower else band_part(matrix, 0, -1)
    return solve(matrix_transpose(triangle) if adjoint else triangle, rhs)


def inv(input: TensorLike, name: str | None = None) -> Tensor:
    x = _square(input)
    *batch, rows, _ = arrays.sizes(x)
    return solve(x, eye(rows, rows, batch, x.dtype))


def det(input: TensorLike, name: str | None = None) -> Tensor:
    return reduce_prod(_eliminate(_square(input))[1], 0)


def slogdet(input: TensorLike, name: str | None = None) -> tuple[Tensor, Tensor]:
    """The determinant's sign, and the logarithm of its size."""
    pivots = _eliminate(_square(input))[1]
    return reduce_prod(p.sign(pivots), 0), reduce_sum(p.log(abs(pivots)), 0)


def cholesky(input: TensorLike, name: str | None = None) -> Tensor:
    """Of the lower triangle. A matrix that is not positive definite gives NaN."""
    x = _square(input)
    places = count_to(arrays.size(x, -1))

    def step(rest: Tensor, k: Tensor) -> list[Tensor]:
        column = _column(rest, k)
        column = where(expand_dims(places, 1) >= k, column, 0) / p.sqrt(_row(column, k))
        return [rest - column * matrix_transpose(column), arrays.squeeze(column, -1)]

    return operand(arrays.move_axis(scan(step, [x], [places])[1], 0, -1))
