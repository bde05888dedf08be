"""Bringing matrix products and convolutions into the form that the runtime is fastest on."""

from __future__ import annotations

import math

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays
from edgeflow_converter.ir import Node, Value, dims, layer
from edgeflow_converter.ir.rewrite import apply
from edgeflow_converter.passes.matching import (
    integers_of,
    inverse,
    is_stored,
    moves_nothing,
    regrouping,
    run_taken,
    scalar_of,
    sliced_columns,
    swapping_last,
    untransposed,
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
    a, b, *rest = node.inputs
    if not is_stored(b) or any(size != 1 for size in b.shape[:-2]):
        return None
    if b.ndim > 2:
        return apply(
            node,
            [with_shape(a, (1,) * (b.ndim - a.ndim) + a.shape), with_shape(b, b.shape[-2:]), *rest],
        )
    if node.attributes["transpose_b"]:
        return apply(node, [a, p.transpose(b, axes=(1, 0)), *rest], transpose_b=False)
    return None


@RULES.on(p.matmul)
def transposes_as_flags(node: Node, rewriter: Rewriter) -> Results:
    for place, flag in enumerate(("transpose_a", "transpose_b")):
        operands, value = list(node.inputs), node.inputs[place]
        source, axes = untransposed(value)
        _, swapped = untransposed(value, swapping_last(value.ndim))
        if not moves_nothing(source.shape, axes) and moves_nothing(source.shape, swapped):
            operands[place] = p.transpose(source, axes=swapped)
            return apply(node, operands, **{flag: not node.attributes[flag]})
    return None


@RULES.on(p.matmul)
def stretched_operand(node: Node, rewriter: Rewriter) -> Results:
    """A product broadcasts its leading axes itself."""
    for place in 0, 1:
        operands = list(node.inputs)
        if inner := operands[place].made_by(p.broadcast):
            operands[place] = inner.inputs[0]
            leading = broadcast_shapes(*(x.shape[:-2] for x in operands[:2]))
            if (
                inner.inputs[0].shape[-2:] == inner.output.shape[-2:]
                and leading == node.output.shape[:-2]
            ):
                return apply(node, operands)
    return None


@RULES.on(p.matmul)
def flattened_image(node: Node, rewriter: Rewriter) -> Results:
    """A dense layer after a channels-first flatten has its rows reordered, not the image."""
    a, weights, *rest = node.inputs
    flatten = a.made_by(p.reshape)
    if (
        not flatten
        or not is_stored(weights)
        or weights.ndim != 2
        or not flatten.inputs[0].made_by(p.transpose)
    ):
        return None
    if node.attributes["transpose_a"] or len(rewriter.users(weights)) > 1:
        return None
    shape, (image, axes) = flatten.inputs[0].shape, untransposed(flatten.inputs[0])
    groups = regrouping(shape, a.shape)
    if not groups or groups[-1][1] != [a.ndim - 1]:
        return None
    first = groups[-1][0][0]
    sizes = dims.static(shape[first:])
    if not sizes or axes[:first] != tuple(range(first)):
        return None
    order = (
        np.arange(math.prod(sizes))
        .reshape(sizes)
        .transpose([i - first for i in inverse(axes)[first:]])
    )
    rows = p.gather(weights, order.ravel())
    return apply(node, [p.reshape(image, flatten.inputs[1]), rows, *rest])


def _last_pad(value: Value) -> Node | None:
    """The pad that makes the value, moved behind a transpose where one comes between."""
    source, axes = untransposed(value)
    pad = source.made_by(p.pad)
    if pad is None or source is value:
        return pad
    x, *amounts, fill = pad.inputs
    (y,) = apply(pad, [p.transpose(x, axes=axes), *(p.gather(a, axes) for a in amounts), fill])
    return y.made_by(p.pad)


def image_padding(value: Value) -> tuple[Value, float | None, tuple[int, ...]] | None:
    """(image, fill, (top, left, bottom, right)) where the value is an image with a fixed border."""
    expand = value.made_by(p.reshape)
    row = expand and expand.inputs[0].shape == value.shape[:1] + value.shape[2:]
    pad = _last_pad(expand.inputs[0] if expand and row else value)
    if pad is None or pad.attributes["mode"] != p.PadMode.CONSTANT:
        return None
    x, before, after = pad.inputs[0], *map(integers_of, pad.inputs[1:3])
    if not before or not after or any((before[0], before[-1], after[0], after[-1])):
        return None
    if row:
        x = with_shape(x, (x.shape[0], 1, *x.shape[1:]))
        before, after = (0, *before), (0, *after)
    return x, scalar_of(pad.inputs[3]), before[1:3] + after[1:3]


def _never_negative(value: Value) -> bool:
    node = untransposed(value)[0].made_by(p.activation, p.convolution)
    clamped = node is not None and node.attributes["activation"] == Activation.CLAMP
    return bool(node and clamped and min(node.attributes["alpha"], node.attributes["beta"]) >= 0)


@RULES.on(p.convolution, p.weights_gradient, p.average_pool, p.max_pool, p.patches)
def padded_image(node: Node, rewriter: Rewriter) -> Results:
    found, attributes = image_padding(node.inputs[0]), node.attributes
    if found is None or attributes["padding"] != Padding.EXPLICIT:
        return None
    image, fill, border = found
    pads = tuple(a + b for a, b in zip(border, attributes["pads"], strict=True))
    changes: dict[str, object] = {"pads": pads}
    if node.primitive is p.max_pool:
        # Zeros lose to an image that is never negative, as long as each window has some of it.
        reaches = all(pad < size for pad, size in zip(pads, attributes["size"] * 2, strict=True))
        loses = fill == -math.inf or (fill == 0 and _never_negative(image))
        if not (loses and reaches and attributes["dilations"] == (1, 1)):
            return None
    elif fill != 0:
        return None
    elif node.primitive is p.average_pool:
        if any(attributes["pads"]) and not attributes["count_padding"]:
            return None
        changes["count_padding"] = True
    return apply(node, [image, *node.inputs[1:]], **changes)


RESHAPING = Rules()


@RESHAPING.on(p.reshape)
def reshapes_around_product(node: Node, rewriter: Rewriter) -> Results:
    """A product with a matrix takes any number of leading axes, so they need not be merged."""
    product, shape = rewriter.sole(node.inputs[0], p.matmul), node.output.shape
    merge = product and product.inputs[0].made_by(p.reshape)
    if not product or not merge or product.attributes["transpose_a"] or len(shape) < 2:
        return None
    a, b, bias, residual = product.inputs
    if b.ndim != 2 or shape[-1] != product.output.shape[-1]:
        return None
    rows = reshaped(merge.inputs[0], (*shape[:-1], a.shape[-1]), node.inputs[1])
    if rows is None:
        return None
    residual = None if residual is None else p.reshape(residual, node.inputs[1])
    with layer(product.layer):
        return apply(product, [rows, b, bias, residual])


@RULES.on(p.gather, p.strided_slice)
def part_of_reshaped_product(node: Node, rewriter: Rewriter) -> Results:
    """Queries, keys and values that are taken from [..., 3, width] are slices of its columns."""
    view = node.inputs[0].made_by(p.reshape)
    taken = run_taken(node) if view and view.inputs[0].made_by(p.matmul) else None
    if not view or not taken:
        return None
    (axis, places), y = taken, view.inputs[0]
    sizes = dims.static(view.output.shape[axis:])
    if not sizes or math.prod(sizes) != y.shape[-1]:
        return None
    width = math.prod(sizes[1:])
    if len(places) * width < _NARROWEST_PART:
        return None
    part = arrays.slice_axis(y, -1, places.start * width, places.stop * width)
    return reshaped(part, node.output.shape, view.inputs[1])


def is_split(node: Node) -> bool:
    return node.primitive is p.strided_slice and node.inputs[0].made_by(p.matmul) is not None


SPLITTING = Rules()


@SPLITTING.on(p.strided_slice)
def slices_of_product(node: Node, rewriter: Rewriter) -> Results:
    """Queries, keys and values that are cut from one product are each computed in their place."""
    product = node.inputs[0].made_by(p.matmul)
    if not product or product.inputs[3] is not None or product.attributes["transpose_b"]:
        return None
    a, weights, bias, _ = product.inputs
    if not is_stored(weights) or weights.ndim != 2 or len(rewriter.users(weights)) > 1:
        return None
    own, parts = (
        sliced_columns(node),
        [sliced_columns(user) for user in rewriter.users(product.output)],
    )
    if not own or not all(part and len(part) >= _NARROWEST_PART for part in parts):
        return None
    if sum(len(part) for part in parts if part) > weights.shape[1]:
        return None
    columns = p.strided_slice(weights, [0, own.start], [weights.shape[0], own.stop], [1, 1])
    offsets = None if bias is None else p.strided_slice(bias, [own.start], [own.stop], [1])
    with layer(product.layer):
        return apply(product, [a, columns, offsets, None])
