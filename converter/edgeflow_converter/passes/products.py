"""Bringing matrix products and convolutions into the form that the runtime is fastest on."""

from __future__ import annotations

import math

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays
from edgeflow_converter.ir import Node, Value, dims, layer
from edgeflow_converter.ir.rewrite import changed
from edgeflow_converter.passes.axes import inverse, moves_nothing, regrouping, swapping_last
from edgeflow_converter.passes.matching import (
    integers_of,
    is_stored,
    rounding_in_blocks,
    run_taken,
    scalar_of,
    sliced_columns,
    untransposed,
    windows_touch_image,
)
from edgeflow_converter.passes.rewriter import Results, Rewriter, Rules
from edgeflow_converter.passes.sizes import reshaped, with_shape
from edgeflow_converter.primitives import Activation, Padding
from edgeflow_converter.primitives.checks import broadcast_shapes

# Narrower parts are cheaper to copy out of one product than to compute by a product each.
_NARROWEST_PART = 128

RULES = Rules()


@RULES.on(p.matmul)
def weights_as_matrix(node: Node, rewriter: Rewriter) -> Results:
    """Fixed weights become [K, N], which the file stores in panels."""
    x, weights = node.operands.x, node.operands.weights
    if not is_stored(weights) or any(size != 1 for size in weights.shape[:-2]):
        return None
    if weights.ndim > 2:
        # The result keeps its rank, so x takes the leading axes of size 1.
        x = with_shape(x, (1,) * (weights.ndim - x.ndim) + x.shape)
        return changed(node, x=x, weights=with_shape(weights, weights.shape[-2:]))
    if node.attributes["transpose_b"]:
        return changed(node, weights=p.transpose(weights, axes=(1, 0)), transpose_b=False)
    return None


@RULES.on(p.matmul)
def transposes_as_flags(node: Node, rewriter: Rewriter) -> Results:
    for name, flag in ("x", "transpose_a"), ("weights", "transpose_b"):
        value = getattr(node.operands, name)
        source, axes = untransposed(value)
        _, swapped = untransposed(value, swapping_last(value.ndim))
        if not moves_nothing(source.shape, axes) and moves_nothing(source.shape, swapped):
            changes = {name: p.transpose(source, axes=swapped), flag: not node.attributes[flag]}
            return changed(node, **changes)
    return None


@RULES.on(p.matmul)
def broadcast_operand(node: Node, rewriter: Rewriter) -> Results:
    """A product broadcasts its leading axes itself."""
    x, weights = node.operands.x, node.operands.weights
    for name, operand, other in ("x", x, weights), ("weights", weights, x):
        if broadcast := operand.made_by(p.broadcast):
            source = broadcast.operands.x
            leading = broadcast_shapes(source.shape[:-2], other.shape[:-2])
            if source.shape[-2:] == operand.shape[-2:] and leading == node.output.shape[:-2]:
                return changed(node, **{name: source})
    return None


@RULES.on(p.matmul)
def flattened_image(node: Node, rewriter: Rewriter) -> Results:
    """After a channels-first flatten, the dense layer's rows are reordered instead of the image."""
    x, weights = node.operands.x, node.operands.weights
    flatten = x.made_by(p.reshape)
    if not flatten or not flatten.operands.x.made_by(p.transpose):
        return None
    if not is_stored(weights) or weights.ndim != 2 or len(rewriter.users(weights)) > 1:
        return None
    shape = flatten.operands.x.shape
    groups = regrouping(shape, x.shape)
    if node.attributes["transpose_a"] or not groups or groups[-1].after != [x.ndim - 1]:
        return None
    first = groups[-1].before[0]
    sizes = dims.static(shape[first:])
    image, axes = untransposed(flatten.operands.x)
    if not sizes or axes[:first] != tuple(range(first)):
        return None
    row_numbers = np.arange(math.prod(sizes)).reshape(sizes)
    order = row_numbers.transpose([axis - first for axis in inverse(axes)[first:]])
    rows = p.gather(weights, order.ravel())
    return changed(node, x=changed(flatten, x=image), weights=rows)


def _last_pad(value: Value) -> Node | None:
    """The pad that makes the value. If a transpose comes between, the two are exchanged."""
    source, axes = untransposed(value)
    pad = source.made_by(p.pad)
    if pad is None or source is value:
        return pad
    x = p.transpose(pad.operands.x, axes=axes)
    before, after = p.gather(pad.operands.before, axes), p.gather(pad.operands.after, axes)
    return changed(pad, x=x, before=before, after=after).made_by(p.pad)


def image_padding(value: Value) -> tuple[Value, float | None, tuple[int, ...]] | None:
    """(image, fill, (top, left, bottom, right)) where the value is an image with a fixed border."""
    # A one-dimensional convolution sees its padded sequence as an image of one row.
    expand = value.made_by(p.reshape)
    is_one_row = expand and expand.operands.x.shape == value.shape[:1] + value.shape[2:]
    pad = _last_pad(expand.operands.x if expand and is_one_row else value)
    if pad is None or pad.attributes["mode"] != p.PadMode.CONSTANT:
        return None
    x = pad.operands.x
    before, after = integers_of(pad.operands.before), integers_of(pad.operands.after)
    if not before or not after or any((before[0], before[-1], after[0], after[-1])):
        return None
    if is_one_row:
        x = with_shape(x, (x.shape[0], 1, *x.shape[1:]))
        before, after = (0, *before), (0, *after)
    return x, scalar_of(pad.operands.value), before[1:3] + after[1:3]


def _never_negative(value: Value) -> bool:
    node = untransposed(value)[0].made_by(p.activation, p.convolution)
    clamped = node is not None and node.attributes["activation"] == Activation.CLAMP
    return bool(node and clamped and min(node.attributes["alpha"], node.attributes["beta"]) >= 0)


@RULES.on(p.convolution, p.weights_gradient, p.average_pool, p.max_pool, p.patches)
def padded_image(node: Node, rewriter: Rewriter) -> Results:
    found, attributes = image_padding(node.operands.x), node.attributes
    if found is None or attributes["padding"] != Padding.EXPLICIT:
        return None
    image, fill, border = found
    pads = tuple(a + b for a, b in zip(border, attributes["pads"], strict=True))
    changes: dict[str, object] = {"pads": pads}
    if node.primitive is p.max_pool:
        # A border of zeros never wins over an image that is never negative.
        loses = fill == -math.inf or (fill == 0 and _never_negative(image))
        if not (loses and windows_touch_image(node, pads)):
            return None
    elif fill != 0:
        return None
    elif node.primitive is p.average_pool:
        if any(attributes["pads"]) and not attributes["count_padding"]:
            return None
        changes["count_padding"] = True
    return changed(node, x=image, **changes)


RESHAPING = Rules()


@RESHAPING.on(p.reshape)
def reshapes_around_product(node: Node, rewriter: Rewriter) -> Results:
    """A product with a matrix takes any number of leading axes, so they need not be merged."""
    product, shape = rewriter.sole(node.operands.x, p.matmul), node.output.shape
    merge = product and product.operands.x.made_by(p.reshape)
    if not product or not merge or product.attributes["transpose_a"] or len(shape) < 2:
        return None
    residual, depth = product.operands.residual, product.operands.x.shape[-1]
    if product.operands.weights.ndim != 2 or shape[-1] != product.output.shape[-1]:
        return None
    rows = reshaped(merge.operands.x, (*shape[:-1], depth), node.operands.shape)
    if rows is None:
        return None
    residual = None if residual is None else changed(node, x=residual)
    with layer(product.layer):
        return changed(product, x=rows, residual=residual)


@RULES.on(p.gather, p.strided_slice)
def part_of_reshaped_product(node: Node, rewriter: Rewriter) -> Results:
    """Queries, keys and values that are taken from [..., 3, width] are slices of its columns."""
    view = node.operands.x.made_by(p.reshape)
    taken = run_taken(node) if view and view.operands.x.made_by(p.matmul) else None
    if not view or not taken:
        return None
    (axis, places), y = taken, view.operands.x
    sizes = dims.static(view.output.shape[axis:])
    if not sizes or math.prod(sizes) != y.shape[-1]:
        return None
    width = math.prod(sizes[1:])
    if len(places) * width < _NARROWEST_PART:
        return None
    part = arrays.slice_axis(y, -1, places.start * width, places.stop * width)
    return reshaped(part, node.output.shape, view.operands.shape)


def is_split(node: Node) -> bool:
    return node.primitive is p.strided_slice and node.operands.x.made_by(p.matmul) is not None


SPLITTING = Rules()


@SPLITTING.on(p.strided_slice)
def slices_of_product(node: Node, rewriter: Rewriter) -> Results:
    """Queries, keys and values that are cut from one product get a product each."""
    product = node.operands.x.made_by(p.matmul)
    if not product or product.operands.residual is not None or product.attributes["transpose_b"]:
        return None
    if rounding_in_blocks(product.operands.x):
        return None  # each part would round the input again
    weights, bias = product.operands.weights, product.operands.bias
    if not is_stored(weights) or weights.ndim != 2 or len(rewriter.users(weights)) > 1:
        return None
    own = sliced_columns(node)
    widths = [len(sliced_columns(user) or ()) for user in rewriter.users(product.output)]
    if not own or any(width < _NARROWEST_PART for width in widths):
        return None
    if sum(widths) > dims.element_count(weights.shape[1:]):
        return None
    columns = p.strided_slice(weights, [0, own.start], [weights.shape[0], own.stop], [1, 1])
    bias = None if bias is None else p.strided_slice(bias, [own.start], [own.stop], [1])
    with layer(product.layer):
        return changed(product, weights=columns, bias=bias)
