"""Cases of matrix products, attention, convolution and the other sliding windows."""

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.ir import dims
from edgeflow_converter.primitives.windows import Window
from support.cases import Case, cases, sizes
from support.cases_elementwise import activation_attributes


def epilogue(draw, shape, dtype):
    """The bias and the residual, and the activation's attributes."""
    if draw.chance(0.3):
        return [None, None], {}
    kind = draw.choice(p.Activation) if dtype.kind == "f" else p.Activation.NONE
    addends = [draw.optional(shape[-1:], dtype), draw.optional(shape, dtype)]
    return addends, activation_attributes(draw, kind)


def scaled(x, depth):
    """So that a sum of `depth` products is near 1, where activations bend."""
    return x / x.dtype.type(np.sqrt(max(depth, 1))) if x.dtype.kind == "f" else x


@cases(p.matmul)
def matmul(draw, primitive):
    dtype, flips = draw.dtype("fiu"), {"transpose_a": draw.chance(), "transpose_b": draw.chance()}
    rows, depth, columns = draw.wide(), draw.wide(), draw.wide()
    depth = draw.choice([depth, 1100]) if draw.large else depth
    batch = tuple(draw.size() for _ in range(draw.integer(0, 1 if draw.large else 2)))
    a, b = (
        draw.array((*draw.stretching_to(batch), *pair[:: -1 if flipped else 1]), dtype)
        for pair, flipped in zip([(rows, depth), (depth, columns)], flips.values(), strict=True)
    )
    shape = (*np.broadcast_shapes(a.shape[:-2], b.shape[:-2]), rows, columns)
    addends, finish = epilogue(draw, shape, dtype)
    return Case([a, scaled(b, depth), *addends], flips | finish, spread=32)


def geometry(draw, size=None, plain=False):
    """A window's attributes, and the height and width of an image that it fits."""
    size = size or draw.choice([(1, 1), (2, 2), (3, 3), (3, 3), (1, 3), (3, 2), (5, 5)])
    strides = draw.choice([(1, 1), (1, 1), (2, 2), (2, 1), (1, 3)])
    dilations = draw.choice([(1, 1), (1, 1), (1, 1), (2, 2), (1, 2)])
    strides, dilations = ((1, 1), (1, 1)) if plain else (strides, dilations)
    window = {
        "size": size,
        "strides": strides,
        "dilations": dilations,
        "padding": draw.choice([p.Padding.EXPLICIT, *p.Padding]),
        "pads": tuple(draw.integer(0, n - 1) for n in size * 2),
    }
    more = (20, 30) if draw.large else (0, 3) if draw.smooth else (0, 14)
    return window, [Window(**window).extent(axis) + draw.integer(*more) for axis in (0, 1)]


def places(window, image):
    return dims.static(Window(**window).counts((1, *image, 1)))


def channels(draw):
    return draw.choice([17, 32, 48]) if draw.large else draw.wide(1)


@cases(p.convolution)
def convolution(draw, primitive):
    dtype = draw.dtype("f")
    kind = draw.choice(["plain"] * 3 + ["depthwise"] * 2 + ["multiplied", "grouped", "winograd"])
    window, image = geometry(draw, (3, 3), plain=True) if kind == "winograd" else geometry(draw)
    groups, inputs, outputs = {
        "depthwise": (channels(draw), 1, 1),
        "multiplied": (draw.size(2), 1, draw.size(2)),
        "grouped": (draw.integer(2, 3), channels(draw), channels(draw)),
    }.get(kind, (1, channels(draw), channels(draw)))
    x = draw.array((min(draw.size(), 2), *image, groups * inputs), dtype)
    shape = (len(x), *places(window, image), groups * outputs)
    size = window.pop("size")
    weights = scaled(draw.array((*size, inputs, groups * outputs), dtype), np.prod(size) * inputs)
    addends, finish = epilogue(draw, shape, dtype)
    if kind == "winograd":
        window["algorithm"] = p.Algorithm.WINOGRAD
    attributes = window | finish | {"groups": groups}
    return Case(
        [x, weights, *addends], attributes, fixed=(1,), spread=256 if kind == "winograd" else 32
    )


def pool_geometry(draw):
    """Halving has kernels of its own."""
    window, image = geometry(draw)
    halving = {"size": (2, 2), "strides": (2, 2), "dilations": (1, 1), "pads": (0, 0, 0, 0)}
    return (window | halving, [n + 1 for n in image]) if draw.chance(0.3) else (window, image)


@cases(p.max_pool, p.average_pool, p.patches)
def windows(draw, primitive):
    window, image = pool_geometry(draw)
    dtype = draw.dtype({p.max_pool: "fiu", p.average_pool: "f", p.patches: "fiub"}[primitive])
    averages = primitive is p.average_pool
    x = draw.array((draw.size(), *image, channels(draw)), dtype, special=not averages)
    window |= {"count_padding": draw.chance()} if averages else {}
    return Case([x], window, spread=8 * averages)


@cases(p.fold)
def fold(draw, primitive):
    window, image = geometry(draw)
    shape = (draw.size(), *places(window, image), np.prod(window["size"]), channels(draw))
    return Case([draw.array(shape, draw.dtype("f")), sizes(image)], window, sizes=(1,), spread=8)


@cases(p.attention)
def attention(draw, primitive):
    dtype, batch, shared = draw.dtype("f"), min(draw.size(), 2), draw.integer(1, 2)
    heads, queries, keys = shared * draw.integer(1, 2), draw.wide(), draw.wide(1)
    depth, value_depth = channels(draw), channels(draw)
    first = tuple(draw.integer(0, 1) for _ in range(4))
    shapes = (heads, queries, depth), (shared, keys, depth), (shared, keys, value_depth)
    operands = [
        draw.array((batch, *shape), dtype).swapaxes(1, 1 if flag else 2)
        for shape, flag in zip(shapes, first, strict=False)
    ]
    mask, zero = (
        draw.optional(draw.stretching_to((batch, heads, queries, keys)), dtype),
        draw.chance(),
    )
    if mask is not None and (zero or not draw.smooth):
        mask = np.where(mask < -0.5, dtype.type(-np.inf), mask)
    scale = float(np.float32(depth**-0.5))
    attributes = {"scale": scale, "heads_first": first, "zero_masked_rows": zero}
    return Case([*operands, mask], attributes, spread=32)
