"""StableHLO's arithmetic and comparisons, and the small subgraphs that combine two elements."""

from __future__ import annotations

import operator
from collections.abc import Callable

import numpy as np

from edgeflow_converter import ir
from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays
from edgeflow_converter.compose.math import not_equal
from edgeflow_converter.errors import OperandError
from edgeflow_converter.importers.tflite.handlers import handles
from edgeflow_converter.importers.tflite.steps import Site, tensors_of
from edgeflow_converter.importers.tflite.translation import translate
from edgeflow_converter.ir import Value

for _name, _primitive in {
    "ADD": p.add, "SUBTRACT": p.subtract, "MULTIPLY": p.multiply, "DIVIDE": p.divide,
    "MAXIMUM": p.maximum, "MINIMUM": p.minimum, "AND": p.bitwise_and, "OR": p.bitwise_or,
    "SELECT": p.select,
}.items():  # fmt: skip
    handles(f"STABLEHLO_{_name}")(_primitive)

# In the order in which the schema numbers them.
_COMPARISONS: tuple[Callable[[Value, Value], Value], ...] = (
    p.equal, not_equal, operator.ge, operator.gt, operator.le, operator.lt,
)  # fmt: skip
_TOTAL_ORDER = 2
_COMBINES = {
    p.add: p.Combine.ADD,
    p.multiply: p.Combine.MULTIPLY,
    p.minimum: p.Combine.MINIMUM,
    p.maximum: p.Combine.MAXIMUM,
}
_COMBINES_OF_BOOLS = {p.bitwise_and: p.Combine.MINIMUM, p.bitwise_or: p.Combine.MAXIMUM}


def as_numbers(x: Value) -> Value:
    """Bools as 0 and 1, for the primitives that only take numbers."""
    return arrays.cast(x, np.uint8) if x.dtype == np.bool_ else x


def in_total_order(x: Value) -> Value:
    """Integers that order floats as IEEE 754's totalOrder does: -NaN, -inf, -0, 0, inf, NaN."""
    if x.dtype.kind != "f":
        return x
    bits = p.bitcast(x, dtype=f"i{x.dtype.itemsize}")
    return p.select(bits < 0, bits ^ np.array(np.iinfo(bits.dtype).max, bits.dtype), bits)


@handles("STABLEHLO_COMPARE")
def compare(x: Value, y: Value, *, comparison_direction: int, compare_type: int) -> Value:
    if compare_type == _TOTAL_ORDER:
        x, y = in_total_order(x), in_total_order(y)
    return _COMPARISONS[comparison_direction](x, y)


def combine_of(site: Site, subgraph_index: int, dtype: ir.DType) -> p.Combine:
    """What a subgraph of two scalars, the old one and the new one, does with them."""
    old, new = ir.parameter(dtype, ()), ir.parameter(dtype, ())
    (result,) = tensors_of(translate(site.model, subgraph_index, [old, new], {}))
    if result is new:
        return p.Combine.REPLACE
    known = _COMBINES_OF_BOOLS if dtype == np.bool_ else _COMBINES
    node = result.made_by(*known)
    if node is None or set(node.inputs) != {old, new}:
        raise OperandError("it combines elements by other than their sum, product or extreme")
    return known[node.primitive]
