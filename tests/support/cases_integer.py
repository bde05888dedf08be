"""Cases of the primitives on bytes and on compressed weights."""

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.primitives.integer_products import in_runs
from support.cases import Case, cases
from support.cases_products import channels, epilogue, geometry, places

FLOAT32 = np.dtype(np.float32)


def integers(draw, shape, dtype, low=None, high=None):
    """Often at the extremes, where a sum of two products would saturate an int16."""
    limits = np.iinfo(dtype)
    low, high = limits.min if low is None else low, limits.max if high is None else high
    array = draw.random.integers(low, high + 1, shape)
    extremes = draw.random.choice([low, high], shape)
    return np.where(draw.random.random(shape) < draw.choice([0, 0.8]), extremes, array).astype(
        dtype
    )


def output(draw):
    low, high = sorted([draw.integer(0, 120), draw.integer(130, 255)])
    return (draw.integer(0, 255), *draw.choice([(0, 255), (low, high)]))


def factor(draw, near=1.0):
    return float(np.float32(near * draw.choice([0.5, -0.25, draw.random.uniform(0.1, 2)])))


def scales_near(draw, shape, size):
    return np.asarray(draw.random.uniform(0.5, 2, shape) * size, np.float32)


def product_operands(draw):
    """The input, the weights and their zero points; the window; the result's shape; the depth."""
    kinds = (
        "matrix",
        "plain",
        "pointwise",
        "winograd",
        "first",
        "grouped",
        "line",
        "matrix",
        "winograd",
    )
    kind = draw.in_turn(kinds)
    window, image = geometry(draw, {"pointwise": (1, 1), "line": (1, 3)}.get(kind))
    if kind == "line":
        image, window["pads"] = (1, image[1] + 100), (0, 1, 0, 2)
    groups, inputs, columns = 1, channels(draw), draw.wide(1)
    if kind == "grouped":
        groups, columns = draw.integer(2, 3), draw.choice([16, 32, 80])
    elif kind == "first":
        inputs = draw.choice([1, 3])
    elif kind == "winograd":
        window, image = geometry(draw, (3, 3), plain=True)
        image, inputs = (image[0] + 12, image[1] + 12), draw.choice([20, 48, 64, 68])
        columns = draw.choice([32, 64])
    leading = (min(draw.size(), 2), *image)
    shape = (leading[0], *places(window, image), groups * columns)
    if kind == "matrix":
        window, leading = {}, draw.choice([(), (draw.wide(),), (draw.size(), draw.size())])
        inputs = draw.choice([inputs, 1100])
        shape = (*leading, columns)
    size = window.get("size", (1, 1))
    limit = draw.choice([64, 128])
    kernel = integers(draw, (*size, inputs, groups * columns), np.int8, -limit, min(limit, 127))
    zero_points = integers(draw, shape[-1], np.int8) if draw.chance(0.25) else None
    weights = in_runs(kernel, zero_points, window.get("dilations", (1, 1)), groups)
    x = integers(draw, (*leading, groups * inputs), np.uint8)
    return [x, weights, zero_points], window | {"groups": groups}, shape, np.prod(size) * inputs


@cases(p.integer_product)
def integer_product(draw, primitive):
    operands, attributes, shape, depth = product_operands(draw)
    bias = integers(draw, shape[-1], np.int32, -9999, 9999) if draw.chance() else None
    residual = integers(draw, shape, np.uint8) if draw.chance(0.4) else None
    attributes |= {
        "zero_point": draw.integer(0, 255),
        "output": output(draw),
        "residual_zero_point": draw.integer(0, 255),
        "residual_scale": factor(draw),
        "first_output": output(draw),
        "first_scale": draw.choice([0.0, factor(draw)]),
    }
    scales = scales_near(draw, shape[-1], 0.004 / np.sqrt(depth))
    return Case([*operands, scales, bias, residual], attributes, constant=(1, 2, 3, 4))


@cases(p.dynamic_product)
def dynamic_product(draw, primitive):
    operands, attributes, shape, depth = product_operands(draw)
    addends, finish = epilogue(draw, shape, FLOAT32)
    rows = (*shape[:-1], 1)
    each = draw.choice([(), shape[:1] if shape[1:] else (), () if "size" in attributes else rows])
    parameters = scales_near(draw, each, 0.01), integers(draw, each, np.uint8)
    scales = scales_near(draw, shape[-1], 0.01 / np.sqrt(depth))
    operands = [*operands, scales, *addends, *parameters]
    return Case(operands, attributes | finish, constant=(1, 2, 3), spread=32)


@cases(p.integer_depthwise)
def integer_depthwise(draw, primitive):
    window, image = geometry(draw, draw.in_turn([(3, 3), (5, 5), None]))
    size, count = window.pop("size"), channels(draw)
    operands = [
        integers(draw, (min(draw.size(), 2), *image, count), np.uint8),
        integers(draw, (*size, count), np.int8),
        integers(draw, count, np.int8) if draw.chance(0.3) else None,
        scales_near(draw, count, 0.004 / np.sqrt(np.prod(size))),
        draw.array((count,), FLOAT32) * 5000,
    ]
    attributes = window | {"zero_point": draw.integer(0, 255), "output": output(draw)}
    return Case(operands, attributes, constant=(1, 2, 3, 4))


@cases(p.integer_add, p.integer_multiply)
def arithmetic(draw, primitive):
    shape = draw.shape()
    attributes = {
        "zero_points": (draw.integer(0, 255), draw.integer(0, 255)),
        "output": output(draw),
    }
    if primitive is p.integer_add:
        attributes |= {"a_scale": factor(draw), "b_scale": factor(draw)}
    else:
        attributes |= {"scale": factor(draw, 1 / 64)}
    return Case([integers(draw, draw.stretching_to(shape), np.uint8) for _ in "ab"], attributes)


@cases(p.look_up)
def look_up(draw, primitive):
    x, table = (draw.choice([np.int8, np.uint8]) for _ in range(2))
    return Case([integers(draw, draw.shape(), x), integers(draw, 256, table)], fixed=(1,))


@cases(p.integer_average_pool, p.integer_mean)
def averages(draw, primitive):
    attributes = {"zero_point": draw.integer(0, 255), "scale": factor(draw), "output": output(draw)}
    if primitive is p.integer_mean:
        shape = draw.shape()
        first = draw.integer(0, len(shape))
        attributes |= {"first": first, "end": draw.integer(first, len(shape))}
    else:
        window, image = geometry(draw)
        shape = (draw.size(), *image, channels(draw))
        attributes |= window | {"count_padding": draw.chance()}
    return Case([integers(draw, shape, np.uint8)], attributes)


@cases(p.quantize_dynamically)
def quantize_dynamically(draw, primitive):
    scope, shape, block = draw.in_turn([*p.Scope, p.Scope.ROWS]), draw.shape(1), 0
    if scope == p.Scope.BLOCKS:
        block = draw.choice([3, 32])
        shape = (*shape[:-1], draw.size() * block)
    x = draw.array(shape, FLOAT32, special=draw.chance(0.2)) + draw.choice([0, 0, 5, -5])
    return Case([draw.choice([x, x, x, np.zeros_like(x)])], {"scope": scope, "block": block})


def compressed_weights(draw, depth, columns, kind, block):
    if kind == "float16":
        return [draw.array((depth, columns), np.float16) / np.float16(np.sqrt(depth)), None, None]
    limit = 8 if kind == "int4" else 128
    shape = (-(-depth // block) if block else 1, columns)
    scales = scales_near(draw, shape, draw.choice([1, -1]) / limit / np.sqrt(depth))
    zero_points = integers(draw, shape, np.int8, -limit, limit - 1).astype(np.float16)
    return [
        integers(draw, (depth, columns), np.int8, -limit, limit - 1),
        scales.astype(draw.choice([np.float16, np.float32])),
        zero_points if draw.chance() else None,
    ]


@cases(p.compressed_product, p.block_product)
def compressed_product(draw, primitive):
    leading = draw.choice([(), (1,), (2,), (draw.wide(),), (draw.size(), draw.size())])
    columns = draw.wide(1)
    addends, finish = epilogue(draw, (*leading, columns), FLOAT32)
    if primitive is p.block_product:
        kind, block, blocks = "int4", draw.choice([32, 64]), draw.size(1) + 8 * draw.large
        depth = block * blocks
        x = integers(draw, (*leading, depth), np.int8)
        addends.append(scales_near(draw, (*leading, blocks), 0.01))
    else:
        kind, block = draw.in_turn(["float16", "int8", "int4"]), draw.choice([0, 8, 32])
        depth = draw.wide(1)
        x = draw.array((*leading, depth), FLOAT32)
    operands = [x, *compressed_weights(draw, depth, columns, kind, block), *addends]
    return Case(operands, finish | {"block": block}, constant=(1, 2, 3), spread=32)


@cases(p.rounded_product)
def rounded_product(draw, primitive):
    leading = draw.choice(
        [(), (1,), (5,), (draw.wide(),), (draw.wide(),), (draw.size(), draw.size())]
    )
    kind, gated = draw.in_turn(["int8", "int4"]), draw.chance(0.4)
    block = draw.choice([0, 32, 64])
    depth = (block or 32) * (draw.size(1) + 8 * draw.large)
    columns = 32 * (draw.size(1) + 8 * draw.large) if gated else draw.wide(1)
    (bias, residual), finish = epilogue(draw, (*leading, columns), FLOAT32)
    # Whole steps, with the largest in each block, so that no element is near a tie in rounding.
    steps = integers(draw, (*leading, depth), np.int8, -127, 127)
    steps[..., ::32] = 127
    x = steps * np.repeat(scales_near(draw, (*leading, depth // 32), 0.01), 32, axis=-1)
    gain = np.repeat(draw.array(depth // 32, FLOAT32), 32) if draw.chance() else None
    weights = compressed_weights(draw, depth, columns, kind, block)
    operands = [x.astype(FLOAT32), *weights, bias, None if gated else residual, gain, None]
    attributes = finish | {"block": block, "gated": gated, "epsilon": 1e-5}
    return Case(operands, attributes, constant=(1, 2, 3), spread=32)


@cases(p.compressed_gather)
def compressed_gather(draw, primitive):
    kind, block = draw.in_turn(["float16", "int8", "int4"]), draw.choice([0, 8, 32])
    depth, columns = draw.wide(1), draw.wide(1)
    indices = draw.indices([draw.size() for _ in range(draw.integer(0, 2))], columns)
    operands = [indices, *compressed_weights(draw, depth, columns, kind, block)]
    return Case(operands, {"block": block}, constant=(1, 2, 3))
