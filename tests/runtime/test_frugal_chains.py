"""The portable kernels plan as a microcontroller does: for the smallest arena."""

import numpy as np
import pytest

from edgeflow_converter import primitives as p
from edgeflow_converter.conversion import compile_program
from edgeflow_converter.importers.registry import load_source
from edgeflow_converter.ir import Graph, parameter
from edgeflow_converter.ir.evaluate import evaluate
from support.byte_layers import BYTES, byte_product
from support.frugal_networks import frugal_network
from support.instruction_sets import interpreter_on

SAME = {"size": (3, 3), "pads": (1, 1, 1, 1)}
IMAGES = np.random.default_rng(0).integers(0, 256, (1, 128, 16, 4), np.uint8)
WIDE_BYTES = 128 * 16 * 32


def arena_of(graph, images):
    """The run must give the bytes of the reference."""
    interpreter = interpreter_on("portable", compile_program(load_source(graph)))
    (expected,) = evaluate(graph, [images])
    assert len(np.unique(expected)) > 20
    np.testing.assert_array_equal(interpreter(images), expected)
    return interpreter.arena_bytes


def arena_between_narrow_layers(middle):
    """`middle` gets a tensor of WIDE_BYTES, which is under the size that a computer chains."""
    rng, x = np.random.default_rng(0), parameter(IMAGES.dtype, IMAGES.shape)
    y = middle(rng, byte_product(rng, x, 32))
    return arena_of(Graph((x,), (byte_product(rng, y, 2),)), IMAGES)


def overlapping_pool(x):
    """It joins no chain, so it needs `x` in full."""
    return p.integer_average_pool(x, size=(3, 1), strides=(2, 8), scale=1.0, **BYTES)


@pytest.mark.parametrize("seed", range(36))
def test_a_network_gives_the_bytes_of_the_reference(seed):
    arena_of(*frugal_network(seed))


@pytest.mark.parametrize(
    "middle",
    [
        lambda rng, x: byte_product(rng, x, 32, **SAME),
        lambda _, x: p.max_pool(x, size=(2, 2), strides=(2, 2)),
    ],
)
def test_no_wide_tensor_between_two_layers_is_held_in_full(middle):
    assert arena_between_narrow_layers(middle) < WIDE_BYTES / 2


def test_a_residual_block_writes_its_result_over_its_input():
    def block(rng, x):
        return byte_product(rng, byte_product(rng, x, 32, **SAME), 32, residual=x, **SAME)

    def two_blocks(rng, x):
        return overlapping_pool(block(rng, block(rng, x)))

    assert WIDE_BYTES < arena_between_narrow_layers(two_blocks) < 1.5 * WIDE_BYTES


def test_a_block_that_reads_behind_its_result_keeps_its_input():
    def block(rng, x):
        y = byte_product(rng, byte_product(rng, x, 96, **SAME), 32, residual=x)
        return overlapping_pool(y)

    assert 2 * WIDE_BYTES < arena_between_narrow_layers(block) < 2.5 * WIDE_BYTES
