"""The DSP and Helium kernels where they differ most from the others: at their tiles' edges, at the
limits of rounding, and with denormals, which Helium's vectors take as 0."""

import functools
import itertools

import numpy as np
import pytest

from edgeflow.core.native import with_ports
from edgeflow_converter import primitives as p
from edgeflow_converter.conversion import compile_program
from edgeflow_converter.ir import Graph, Program, parameter
from edgeflow_converter.ir.evaluate import evaluate
from support.byte_layers import byte_depthwise, byte_product
from support.frugal_networks import frugal_network
from support.replay import Job, same_bytes
from support.targets import MICROCONTROLLERS

# Denormals, the smallest normal floats, and scales that make exact ties or just miss them.
SCALES = np.float32([1e-45, -1e-39, 1.2e-38, -2e-38, 2**-24, 0.25, -0.5, 0.5, 1 - 2**-24])
ALL_BYTES = np.arange(256, dtype=np.uint8)
FULL = (128, 0, 255)


def case(function, x):
    given = parameter(x.dtype, x.shape)
    return Graph((given,), (function(given),)), x


def edges_of_tiles():
    rng = np.random.default_rng(0)
    for rows, depth, columns in zip(
        itertools.cycle([1, 2, 3, 4, 5, 9, 40]),
        itertools.cycle([1, 4, 7, 12, 16, 20, 33, 64]),
        range(1, 36),
    ):
        x = rng.integers(0, 256, (1, rows, 1, depth), np.uint8)
        yield case(functools.partial(byte_product, rng, columns=columns), x)
    # Seven by seven taps are the most that the depthwise kernels take.
    sizes = {3: (3, 3), 4: (1, 1), 5: (2, 2), 8: (7, 7), 11: (1, 9), 12: (5, 10)}
    for channels, size in sizes.items():
        x = rng.integers(0, 256, (1, 8, 13, channels), np.uint8)
        yield case(functools.partial(byte_depthwise, rng, size=size), x)
    for channels, dtype in itertools.product([1, 4, 6, 16, 19, 37], [np.uint8, np.int8]):
        x = rng.integers(0, 256, (1, 5, 5, channels)).astype(dtype)
        yield case(lambda x: p.max_pool(x, size=(3, 2), pads=(1, 1, 1, 1)), x)


def limits_of_rounding():
    count = len(SCALES)
    x = np.repeat(ALL_BYTES, count).reshape(1, 16, 16, count)
    weights = np.eye(12, count, dtype=np.int8)[None]
    common = {"zero_point": 127, "output": FULL}

    def product(x, bias=None, residual=None, **more):
        return p.integer_product(x, weights, None, SCALES, bias, residual, **common, **more)

    # The largest sums, whose results must saturate rather than wrap.
    for bias in 0, 2**31 - 130, -(2**31) + 130:
        yield case(functools.partial(product, bias=np.full(count, bias, np.int32)), x)
    pair = {"zero_points": (127, 3), "output": FULL}
    ones = np.ones((1, 1, count), np.int8)
    for scale in map(float, SCALES):
        for first_scale in 0.0, 1e-40, 0.5:
            added = {"residual_zero_point": 3, "residual_scale": scale, "first_scale": first_scale}
            yield case(lambda x, added=added: product(x, residual=x, **added), x)
        bias = np.full(count, scale, np.float32)
        yield case(lambda x, b=bias: p.integer_depthwise(x, ones, None, SCALES, b, **common), x)
        for other in 1e-40, 0.5:
            scales = {"a_scale": scale, "b_scale": other}
            yield case(lambda x, s=scales: p.integer_add(x, x, **s, **pair), x)
        yield case(lambda x, s=scale: p.integer_multiply(x, x, scale=s, **pair), x)


def denormal_floats():
    """Here a denormal does decide the result."""
    tiny = np.float32(1e-42)
    floats = (np.arange(-140, 140, 0.5) * tiny).astype(np.float32)
    yield case(lambda x: p.quantize(x, tiny, np.int8(3)), floats)
    yield case(lambda x: p.dequantize(x, tiny, np.uint8(3)), ALL_BYTES)
    yield case(lambda x: x * np.float32(3) + x, floats)
    rng = np.random.default_rng(0)
    weights, scales = rng.integers(-127, 128, (1, 16, 8), np.int8), np.full(8, tiny)
    operands = weights, None, scales, None, None, np.float32(0.5), np.uint8(9)
    yield case(lambda x: p.dynamic_product(x, *operands), ALL_BYTES.reshape(16, 16))


def chains():
    return map(frugal_network, range(12))


@functools.cache
def jobs_of(kind):
    """Each is held to the NumPy reference on this machine."""
    jobs = []
    for number, (graph, x) in enumerate(kind()):
        model = compile_program(Program({"main": with_ports(graph)}))
        jobs.append(Job(f"{kind.__name__} {number}", model, [("main", [x])]))
        assert same_bytes(jobs[-1].here[1][0], evaluate(graph, [x])), jobs[-1].name
    return jobs


@pytest.mark.parametrize("kind", [edges_of_tiles, limits_of_rounding, denormal_floats, chains])
@pytest.mark.parametrize("device", MICROCONTROLLERS)
def test_the_kernels_give_the_bytes_of_the_reference(device, kind, tmp_path):
    assert device.differences(jobs_of(kind), tmp_path) == []
