"""Products and depthwise convolutions at the edges of the special loops for Arm cores."""

import functools
import itertools

import numpy as np

from edgeflow.core.native import with_ports
from edgeflow_converter import primitives as p
from edgeflow_converter.conversion import compile_program
from edgeflow_converter.ir import Graph, Program, parameter
from edgeflow_converter.primitives.integer_products import in_runs
from support.replay import Job

WHOLE_RANGE = (0, 255)


def job_of(name, cases):
    """Each case is a primitive, its input, its other operands and its attributes."""
    graphs, runs = {}, []
    for index, (primitive, x, operands, attributes) in enumerate(cases):
        given = parameter(x.dtype, x.shape)
        result = primitive(given, *operands, **attributes)
        graphs[f"case {index}"] = with_ports(Graph((given,), (result,)))
        runs.append((f"case {index}", [x]))
    return Job(name, compile_program(Program(graphs)), runs)


def random_bytes(random, shape, dtype):
    limits = np.iinfo(dtype)
    return random.integers(limits.min, limits.max + 1, shape).astype(dtype)


def random_floats(random, shape, low=-1.0, high=1.0):
    return random.uniform(low, high, shape).astype(np.float32)


def float_products(random):
    for rows, depth in itertools.product([5, 6, 17], [1, 2, 3, 4, 9, 600]):
        weights = random_floats(random, (depth, 31))
        yield p.matmul, random_floats(random, (rows, depth)), [weights], {}


def byte_products(random):
    """A run of 12 bytes has an odd number of quads, which cannot be loaded in pairs."""
    for size, channels, columns in itertools.product([1, 2], [6, 8, 24], [7, 16, 27, 46]):
        x = random_bytes(random, (1, 5, 6, channels), np.uint8)
        kernel = random_bytes(random, (size, size, channels, columns), np.int8)
        zero_points = random_bytes(random, columns, np.int8) if columns == 27 else None
        weights = [in_runs(kernel, zero_points, (1, 1), 1), zero_points]
        scales = random_floats(random, columns, 0.0005, 0.002)
        window = {"size": (size, size)}
        quantization = {"zero_point": 119, "output": (131, *WHOLE_RANGE)}
        yield p.integer_product, x, [*weights, scales, None, None], window | quantization
        operands = [*weights, scales, None, None, np.float32(0.1), np.uint8(3)]
        yield p.dynamic_product, x, operands, window


def products_in_blocks(random):
    for rows, limit, has_zero_points, gated in itertools.product([24, 27], [8, 128], *[[0, 1]] * 2):
        columns = 64 if gated else 37
        weights = random.integers(-limit, limit, (128, columns)).astype(np.int8)
        scales = random_floats(random, (2, columns), -0.01, 0.01)
        zero_points = random.integers(-8, 8, scales.shape).astype(np.float16)
        operands = [weights, scales, zero_points if has_zero_points else None, *[None] * 4]
        attributes = {"block": 64, "gated": bool(gated)}
        yield p.rounded_product, random_floats(random, (rows, 128)), operands, attributes


def depthwise_case(random, image, weights, scales, bias, output, zero_points=None, **window):
    x = random_bytes(random, (1, *image, len(scales)), np.uint8)
    x[:, :3, :3] = 255
    attributes = window | {"zero_point": int(random.choice([0, 77, 128])), "output": output}
    return p.integer_depthwise, x, [weights, zero_points, scales, bias], attributes


def depthwise_shapes(random):
    images = [(3, 3), (4, 4), (5, 9), (6, 12)]
    for image, pads, channels in itertools.product(
        images, [(0,) * 4, (1,) * 4, (2, 4, 0, 3)], [9, 16, 40]
    ):
        weights = random_bytes(random, (3, 3, channels), np.int8)
        scales = random_floats(random, channels, 0.001, 0.004)
        bias = random_floats(random, channels, -5000, 5000)
        output = (128, *WHOLE_RANGE) if channels == 16 else (101, 20, 240)
        yield depthwise_case(random, image, weights, scales, bias, output, pads=pads)
    for size, strides in itertools.product([3, 5], [(1, 1), (2, 1), (1, 2), (2, 2)]):
        weights = random_bytes(random, (size, size, 21), np.int8)
        scales, bias = random_floats(random, 21, 0.001, 0.002), random_floats(random, 21, -99, 99)
        stored = (weights, scales, bias, (128, *WHOLE_RANGE))
        for zero_points in None, random_bytes(random, 21, np.int8):
            yield depthwise_case(random, (9, 15), *stored, zero_points, strides=strides)


def depthwise_roundings(random):
    """Ties, biases with bits that a sum rounds away, and results far outside a byte's range."""
    small = random.integers(-1, 2, (3, 3, 16)).astype(np.int8)
    extreme = np.full((3, 3, 16), -128, np.int8)
    extreme[..., ::2] = 127
    odd = np.float32([1, -1] * 8)
    for weights, scale, bias in [
        (small, 0.5, odd),
        (small, -0.5, odd * (1 + 2.0**-18)),
        (small, 0.5, odd * (1 - 2.0**-22)),
        (small, 0.5, odd * 2.0**-24),
        (extreme, 0.1, odd),
        (extreme, 0.9, odd),
        (extreme, 0.0002, odd * 750_000.5),
        (extreme, 0.00002, odd * 5e6),
    ]:
        for zero_point in 128, 127:
            stored = (weights, np.full(16, scale, np.float32), bias.astype(np.float32))
            yield depthwise_case(random, (8, 8), *stored, (zero_point, *WHOLE_RANGE))


@functools.cache
def tile_jobs():
    kinds = float_products, byte_products, products_in_blocks, depthwise_shapes, depthwise_roundings
    return [job_of(kind.__name__, kind(np.random.default_rng(0))) for kind in kinds]
