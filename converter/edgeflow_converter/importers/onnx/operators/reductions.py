"""Reductions and running totals."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from edgeflow_converter import ir
from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays, reductions
from edgeflow_converter.importers.onnx import operands
from edgeflow_converter.importers.onnx.registry import handles
from edgeflow_converter.ir import Array, Value

Axes: TypeAlias = Value | Array
Reduction: TypeAlias = Callable[[Value, Axes], Value]


def _in_floats(reduction: Reduction) -> Reduction:
    def widened(x: Value, axes: Axes) -> Value:
        real = operands.at_least_single(x) if x.dtype.kind == "f" else arrays.cast(x, np.float64)
        return arrays.cast(reduction(real, axes), x.dtype)

    return widened


def _is_cut_by_data(x: Value, size: ir.Dim) -> bool:
    """Whether a size of x comes from a slice or a search whose extent only the data tells."""
    while x.node and (earlier := [y for y in x.node.inputs if y is not None and size in y.shape]):
        x = earlier[0]
    # The search for places is cut to its count by such a slice too.
    if not (node := x.made_by(p.strided_slice)):
        return False
    _, *bound_vectors = node.inputs
    bounds = (bound for vector in bound_vectors for bound in vector.contents)
    return any(isinstance(x, ir.Symbol) and not ir.dims.never_negative(x) for x in bounds)


def _mean(x: Value, axes: Axes) -> Value:
    """float16 is not cast, since a cast back would round a variance that only float32 holds.

    ONNX leaves the mean of nothing open. ONNX Runtime gives 0, and an empty `EmbeddingBag` of
    PyTorch relies on that. An input's free size is taken to be at least 1, so norms stay plain.
    """
    y = (p.reduce_mean if x.dtype.kind == "f" else _in_floats(p.reduce_mean))(x, axes)
    reduced = [a for a in range(x.ndim) if y.shape[a] == 1 and x.shape[a] != 1]
    for axis in reduced:
        size = x.shape[axis]
        if size == 0 or (not isinstance(size, int) and _is_cut_by_data(x, size)):
            y = p.select(p.equal(arrays.size(x, axis), 0), 0, y)
    return y


def _register_reduction(name: str, reduction: Reduction) -> None:
    @handles(name)
    def handler(
        x: Value, axes: Value | None = None, *, keepdims: int = 1, noop_with_empty_axes: int = 0
    ) -> Value:
        listed = [] if axes is None else operands.integers(axes)
        if not listed and not noop_with_empty_axes:
            listed = list(range(x.ndim))
        y = reduction(x, arrays.size_vector(listed))
        return y if keepdims else operands.without_axes(y, listed)


_REDUCTIONS: dict[str, Reduction] = {
    "ReduceL1": lambda x, axes: p.reduce_sum(abs(x), axes),
    "ReduceL2": _in_floats(lambda x, axes: p.sqrt(p.reduce_sum(x * x, axes))),
    "ReduceLogSum": _in_floats(lambda x, axes: p.log(p.reduce_sum(x, axes))),
    "ReduceLogSumExp": _in_floats(reductions.log_sum_exp),
    "ReduceMax": p.reduce_max,
    "ReduceMean": _mean,
    "ReduceMin": p.reduce_min,
    "ReduceProd": p.reduce_product,
    "ReduceSum": p.reduce_sum,
    "ReduceSumSquare": lambda x, axes: p.reduce_sum(x * x, axes),
}
for name, reduction in _REDUCTIONS.items():
    _register_reduction(name, reduction)


def _register_running(name: str, *, product: bool) -> None:
    @handles(name)
    def handler(x: Value, axis: Value, *, exclusive: int = 0, reverse: int = 0) -> Value:
        options = {"product": product, "exclusive": bool(exclusive), "reverse": bool(reverse)}
        place = operands.integer(axis)
        if isinstance(place, int):
            return reductions.cumulate(x, place, **options)
        y = reductions.cumulate(operands.around_axis(x, place), 1, **options)
        return arrays.reshape(y, arrays.sizes(x))


_register_running("CumSum", product=False)
_register_running("CumProd", product=True)
