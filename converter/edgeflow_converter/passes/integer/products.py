"""Convolutions and matrix products whose input and weights are both quantized."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.ir import Array, Node, Value, layer
from edgeflow_converter.ir.facts import PANEL_WIDTH
from edgeflow_converter.ir.rewrite import changed
from edgeflow_converter.ir.types import FLOAT32
from edgeflow_converter.passes.integer.signs import flip
from edgeflow_converter.passes.integer.tensors import (
    INT8,
    ByteParams,
    Bytes,
    bytes_of,
    stored_array,
    target_of,
    weights_of,
)
from edgeflow_converter.passes.matching import ACTIVATION, GEOMETRY, parameters_of
from edgeflow_converter.passes.rewriter import Results, Rewriter, Rules
from edgeflow_converter.primitives.integer_products import (
    LARGEST_DEPTHWISE_BIAS,
    MOST_DEPTHWISE_TAPS,
    in_runs,
    is_pointwise,
)
from edgeflow_converter.primitives.windows import Window

_NO_WINDOW = dict(zip(GEOMETRY, ((1, 1), (1, 1), p.Padding.EXPLICIT, (0, 0, 0, 0)), strict=True))
_LARGEST_SUM = 2**31 - 1
# A column of zero weights gives just its bias. This scale keeps that bias precise.
_FINE_STEP = 2.0**-12
# Weights that cannot move the result by this many steps may be taken for zeros.
_NEGLIGIBLE_STEPS = 0.25


@dataclass(frozen=True)
class _Layer:
    """A product's weights as a convolution's, with parameters for each column."""

    kernel: Array
    scales: Array
    zero_points: Array | None
    groups: int
    geometry: dict[str, Any]

    @property
    def is_depthwise(self) -> bool:
        return self.groups > 1 and self.kernel.shape[2:] == (1, self.groups)

    @property
    def is_pointwise(self) -> bool:
        return is_pointwise(Window(self.kernel.shape[:2], **self.geometry))

    @property
    def zeros(self) -> Array:
        return np.zeros((), INT8) if self.zero_points is None else self.zero_points

    def largest_sums(self) -> Array:
        sizes = np.abs(self.kernel.astype(np.int16) - self.zeros)
        return np.asarray(sizes.sum((0, 1, 2), np.int64) * 255)

    def in_panels(self) -> tuple[Array, dict[str, object]]:
        """The weights and the window's attributes. Narrow groups are joined, with zeros between."""
        height, width, inputs, columns = self.kernel.shape
        each = columns // self.groups
        joined = math.gcd(PANEL_WIDTH // math.gcd(each, PANEL_WIDTH), self.groups)
        joined = self.groups if each * joined % PANEL_WIDTH else joined
        kernel, groups = self.kernel, self.groups // joined
        if joined > 1:
            own = np.arange(joined)[:, None, None] == np.arange(columns) // each % joined
            kernel = np.where(own, kernel[:, :, None], self.zeros)
            kernel = kernel.reshape(height, width, joined * inputs, columns)
        runs = in_runs(kernel, self.zero_points, self.geometry["dilations"], groups)
        return runs, {"size": (height, width), "groups": groups, **self.geometry}


def _layer_of(product: Node) -> _Layer | None:
    weights, attributes = weights_of(product.operands.weights), product.attributes
    if weights is None or not weights.by_column:
        return None
    scales, zero_points = map(weights.for_columns, (weights.scales, weights.zero_points))
    parameters = scales, zero_points if zero_points.any() else None
    if product.primitive is p.convolution:
        geometry = product.attributes_named(*GEOMETRY)
        return _Layer(weights.integers, *parameters, attributes["groups"], geometry)
    if weights.integers.ndim != 2 or attributes["transpose_a"] or attributes["transpose_b"]:
        return None
    return _Layer(weights.integers[None, None], *parameters, 1, _NO_WINDOW)


def _requantized(
    product: Node, weights: _Layer, x: Bytes, target: ByteParams
) -> tuple[_Layer, Array] | None:
    """The layer with its requantization multipliers as scales, and the bias in its sums' units."""
    float_bias = product.operands.bias
    bias = np.zeros(1) if float_bias is None else stored_array(float_bias)
    if bias is None:
        return None
    limit = (LARGEST_DEPTHWISE_BIAS if weights.is_depthwise else _LARGEST_SUM) * 0.999
    largest, steps = weights.largest_sums(), bias.astype(np.float64) / target.scale
    scales = weights.scales.astype(np.float64) * x.scale / target.scale
    # Training leaves channels whose weights have all but vanished, and whose bias overflows.
    overflows = np.abs(steps) >= (limit - largest) * np.abs(scales)
    constant = (largest == 0) | (overflows & (largest * np.abs(scales) < _NEGLIGIBLE_STEPS))
    if constant.any():
        weights = replace(weights, kernel=np.where(constant, weights.zeros, weights.kernel))
        scales, largest = np.where(constant, _FINE_STEP, scales), np.where(constant, 0, largest)
    with np.errstate(all="ignore"):
        units = _whole_bias(float_bias, steps / scales)
        scales = scales.astype(FLOAT32)
    fits = np.all(np.abs(scales) < 1) and np.all(np.abs(units) + largest < limit)
    return (replace(weights, scales=scales), units) if fits else None


def _whole_bias(bias: Value | None, units: Array) -> Array:
    """Takes a bias that came as int32 from its integers, since its float32 form is rounded."""
    node = None if bias is None else bias.made_by(p.dequantize)
    stored = node.operands.x.array if node else None
    if stored is None:
        return units
    return np.where(np.isclose(stored, units, rtol=1e-6, atol=0), stored, units)


TO_BYTES = Rules()


@TO_BYTES.on(p.quantize)
def to_bytes(node: Node, rewriter: Rewriter) -> Results:
    target, product = target_of(node), rewriter.sole(node.operands.x, p.matmul, p.convolution)
    if target is None or product is None:
        return None
    x, output = bytes_of(product.operands.x), target.output(product)
    weights = _layer_of(product) if x and output else None
    found = _requantized(product, weights, x, target) if x and weights else None
    if x is None or found is None:
        return None
    (weights, bias), residual = found, product.operands.residual
    common: dict[str, object] = {"zero_point": x.zero_point, "output": output}
    with layer(product.layer):
        if weights.is_depthwise:
            if residual is not None or math.prod(weights.kernel.shape[:2]) > MOST_DEPTHWISE_TAPS:
                return None
            stored = (
                weights.kernel[:, :, 0],
                weights.zero_points,
                weights.scales,
                bias.astype(FLOAT32),
            )
            return p.integer_depthwise(x.value, *stored, **weights.geometry, **common)
        if residual is not None:
            addend = bytes_of(residual)
            scale = target.ratio(addend.scale) if addend else None
            if addend is None or scale is None:
                return None
            residual = addend.value
            common |= {"residual_zero_point": addend.zero_point, "residual_scale": scale}
        runs, window = weights.in_panels()
        whole = np.rint(bias).astype(np.int32) if bias.any() else None
        return p.integer_product(
            x.value, runs, weights.zero_points, weights.scales, whole, residual, **window, **common
        )


RESIDUALS = Rules()


@RESIDUALS.on(p.integer_add)
def residual(node: Node, rewriter: Rewriter) -> Results:
    """An integer sum becomes the residual of the later product. It still rounds twice."""
    sides = zip(node.inputs, node.attributes["zero_points"], ("a_scale", "b_scale"), strict=True)
    first, second = sorted(sides, key=lambda side: -side[0].serial)
    for (x, zero_point, name), (other, other_zero_point, other_name) in (
        (first, second),
        (second, first),
    ):
        product = rewriter.sole(x, p.integer_product)
        if product is None or product.operands.residual is not None or x.shape != other.shape:
            continue
        output, scale = product.attributes["output"], node.attributes[name]
        output_zero_point, _, _ = output
        if output_zero_point != zero_point or not scale:
            continue
        with layer(product.layer):
            return changed(
                product,
                residual=other,
                output=node.attributes["output"],
                residual_zero_point=other_zero_point,
                residual_scale=node.attributes[other_name],
                first_output=output,
                first_scale=scale,
            )
    return None


def _shares_scale_in_window(source: Node, weights: _Layer) -> bool:
    x, scale = source.operands.x, source.operands.scale
    axis, block = source.attributes["axis"], source.attributes["block"]
    if block:
        return axis == x.ndim - 1 and scale.shape[-1] == 1 and weights.is_pointwise
    return not scale.ndim or axis == 0


TO_FLOATS = Rules()


@TO_FLOATS.on(p.matmul, p.convolution)
def to_floats(node: Node, rewriter: Rewriter) -> Results:
    source = node.operands.x.made_by(p.dequantize)
    weights = _layer_of(node) if source and source.operands.x.dtype.itemsize == 1 else None
    if source is None or weights is None or weights.is_depthwise:
        return None
    if not _shares_scale_in_window(source, weights) or weights.largest_sums().max() > _LARGEST_SUM:
        return None
    x, (scale, zero_point) = source.operands.x, parameters_of(source)
    if x.dtype == INT8:
        x, zero_point = flip(x), flip(zero_point)
    runs, window = weights.in_panels()
    activation = node.attributes_named(*ACTIVATION)
    stored = runs, weights.zero_points, weights.scales
    addends = node.operands.bias, node.operands.residual
    return p.dynamic_product(x, *stored, *addends, scale, zero_point, **window, **activation)
