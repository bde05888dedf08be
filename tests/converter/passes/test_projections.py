"""A transformer's quantized layers become one op each, with the bytes of the separate steps."""

import numpy as np
import pytest

from edgeflow.core.native import with_ports
from edgeflow_converter import primitives as p
from edgeflow_converter.compose.quantization import Scope, dynamically_rounded
from edgeflow_converter.conversion import compile_program
from edgeflow_converter.ir import Graph, Program, evaluate, parameter
from edgeflow_converter.serialization import read_program
from edgeflow_runtime import Interpreter
from support.instruction_sets import INSTRUCTION_SETS, interpreter_on

WIDTH, HIDDEN = 96, 176
each = pytest.mark.parametrize


def noise(*shape):
    return np.random.default_rng(shape).standard_normal(shape).astype(np.float32)


def project(x, columns, bits=4):
    depth, limit = x.shape[-1], 2 ** (bits - 1)
    integers = np.random.default_rng(columns).integers(-limit, limit, (depth, columns), np.int8)
    scales = np.float16(noise(depth // 32, columns) / limit / 8).astype(np.float32)
    weights = p.dequantize(integers, scales, np.zeros(scales.shape, np.int8), axis=0, block=32)
    return p.matmul(dynamically_rounded(x, Scope.BLOCKS, 32), weights, noise(columns))


def columns_of(y, first, end):
    return p.strided_slice(y, [0, first], [2**31, end], [1, 1])


def gated_steps(x, bits=4, activation=p.Activation.SWISH, center=False, hidden=HIDDEN):
    """A norm, the product of gate and up, and their gated result."""
    normed = p.layer_norm(x, noise(WIDTH), noise(WIDTH)[::-1] if center else None, center=center)
    both = project(normed, 2 * hidden, bits)
    gates = p.activation(columns_of(both, 0, hidden), activation=activation)
    return normed, both, columns_of(both, hidden, 2 * hidden) * gates


def graph_of(function):
    x = parameter(np.float32, ("rows", WIDTH), "x")
    return with_ports(Graph((x,), tuple(function(x))))


def compiled(function):
    return compile_program(Program({"main": graph_of(function)}))


def ops_in(file):
    return [node.primitive for node in read_program(file).signatures["main"].nodes]


def last_output(interpreter, x):
    return [*interpreter.run({interpreter.inputs[0].name: x}).values()][-1]


@each("bits", [4, 8])
@each(("activation", "center"), [(p.Activation.SWISH, False), (p.Activation.GELU_TANH, True)])
def test_a_norm_and_a_gate_join_the_product_and_change_no_byte(bits, activation, center):
    joined = compiled(lambda x: gated_steps(x, bits, activation, center)[-1:])
    # Steps that are outputs themselves have to stay.
    apart = compiled(lambda x: gated_steps(x, bits, activation, center))
    assert ops_in(joined) == [p.rounded_product]
    assert ops_in(apart) == [p.layer_norm, p.rounded_product, p.fused_elementwise]
    x = noise(9, WIDTH)
    result = last_output(Interpreter(joined), x)
    assert result.tobytes() == last_output(Interpreter(apart), x).tobytes()
    expected = evaluate(graph_of(lambda x: gated_steps(x, bits, activation, center)), [x])[-1]
    np.testing.assert_allclose(result, expected, atol=1e-5 * np.abs(expected).max())


def test_a_feed_forward_block_is_two_ops():
    file = compiled(lambda x: [x + project(gated_steps(x, hidden=160)[-1], WIDTH)])
    assert ops_in(file) == [p.rounded_product] * 2


def swapped_halves(x):
    both = project(x, 64)
    gates = p.activation(columns_of(both, 32, 64), activation=p.Activation.SWISH)
    return [gates * columns_of(both, 0, 32)]


def halves_that_split_a_panel(x):
    return gated_steps(x, hidden=40)[-1:]


@each("function", [swapped_halves, halves_that_split_a_panel])
def test_other_gates_stay_apart(function):
    file, x = compiled(function), noise(3, WIDTH)
    assert ops_in(file) == [p.rounded_product, p.fused_elementwise]
    (expected,) = evaluate(graph_of(function), [x])
    np.testing.assert_allclose(last_output(Interpreter(file), x), expected, atol=1e-4)


@each("bits", [4, 8])
@each("instruction_set", INSTRUCTION_SETS)
def test_a_row_has_the_same_bytes_in_every_batch(instruction_set, bits):
    """The batches end at each place in a tile, packed or unpacked. The last is cut into bands."""
    file, x = compiled(lambda x: gated_steps(x, bits)[-1:]), noise(3200, WIDTH)
    alone = interpreter_on("portable", file)
    expected = np.concatenate([last_output(alone, row[None]) for row in x[-32:]])
    for threads in 1, 3:
        interpreter = interpreter_on(instruction_set, file, threads)
        for rows in *range(1, 33), len(x):
            assert last_output(interpreter, x[-rows:])[-32:].tobytes() == expected[-rows:].tobytes()
