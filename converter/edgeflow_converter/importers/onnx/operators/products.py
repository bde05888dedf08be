"""Matrix products and the determinant."""

from __future__ import annotations

from typing import TypedDict

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays, control, products, reductions
from edgeflow_converter.importers.onnx.operands import at_least_single
from edgeflow_converter.importers.onnx.registry import handles
from edgeflow_converter.ir import Value

handles("MatMul")(products.matmul)


class GemmAttributes(TypedDict, total=False):
    """For the fused operator, which passes them on to `gemm`."""

    alpha: float
    beta: float
    transA: int
    transB: int


@handles("Gemm")
def gemm(
    a: Value,
    b: Value,
    c: Value | None = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,
    transB: int = 0,
) -> Value:
    def scaled(x: Value, factor: float) -> Value:
        x = arrays.cast(x, np.float64) if a.dtype.kind != "f" and (alpha, beta) != (1, 1) else x
        return x if factor == 1 else x * factor

    rows = arrays.expand_dims(a, 1 if transA else 0) if a.ndim == 1 else a
    y = p.matmul(rows, b, transpose_a=bool(transA), transpose_b=bool(transB))
    y = scaled(arrays.squeeze(y, 0) if a.ndim == 1 else y, alpha)
    return arrays.cast(y if c is None or beta == 0 else y + scaled(c, beta), a.dtype)


@handles("Einsum")
def einsum(*operands: Value, equation: str) -> Value:
    return products.einsum(equation, *operands)


@handles("Det")
def determinant(x: Value) -> Value:
    """The product of the pivots of Gaussian elimination, with the largest one taken each time."""
    *batch, _, order = arrays.sizes(x)
    count, rows = arrays.size_product(batch), p.iota(order)

    def eliminate(matrix: Value, total: Value, step: Value) -> list[Value]:
        sizes = p.select(rows >= step, abs(p.gather(matrix, step, axis=2)), -1)
        best = reductions.argmax(sizes, keepdims=True)
        swapped = p.select(p.equal(rows, step), best, p.select(p.equal(rows, best), step, rows))
        matrix = p.gather_nd(matrix, arrays.coordinates_along(swapped, 1))
        column, row = p.gather(matrix, step, axis=2), p.gather(matrix, step, axis=1)
        pivot = arrays.expand_dims(p.gather(row, step, axis=1), 1)
        factors = p.select((rows > step) & ~p.equal(pivot, 0), column / pivot, 0)
        matrix = matrix - arrays.expand_dims(factors, 2) * arrays.expand_dims(row, 1)
        return [matrix, total * p.select(p.equal(best, step), pivot, -pivot)]

    matrices = arrays.reshape(at_least_single(x), [count, order, order])
    _, total = control.scan(
        eliminate, [matrices, arrays.full([count, 1], 1, matrices.dtype)], [rows]
    )
    return arrays.cast(arrays.reshape(total, batch), x.dtype)
