"""Elementwise operators, activations and reductions give what LiteRT gives."""

import numpy as np
import pytest

from support.tflite_models import check, given, noise, options, result

each = pytest.mark.parametrize
X = noise(2, 3, 5) * 3
WHOLE = np.array([-7, -6, -1, 0, 1, 6, 7, 9], np.int32)
DIVISORS = np.array([[2], [-2], [3], [-7]], np.int32)


@each("name", [
    "ABS", "NEG", "SIGN", "FLOOR", "CEIL", "ROUND", "EXP", "SIN", "COS", "SQUARE", "RELU", "RELU6",
    "RELU_N1_TO_1", "RELU_0_TO_1", "LOGISTIC", "TANH", "HARD_SWISH", "ELU", "LOG_SOFTMAX",
    "ZEROS_LIKE",
])  # fmt: skip
def test_functions_of_one_operand(name):
    check(name, [given(np.append(X, [0, 0.5, 1.5, -2.5]).astype(np.float32))])


@each("name", ["SQRT", "RSQRT", "LOG"])
def test_functions_of_a_positive_operand(name):
    check(name, [given(abs(X) + 0.1)])


@each("name", ["MAXIMUM", "MINIMUM", "SQUARED_DIFFERENCE", "FLOOR_DIV", "FLOOR_MOD", "PRELU"])
def test_functions_of_two_operands_broadcast(name):
    check(name, [given(X), given(noise(3, 1))])


@each("name", ["Add", "Sub", "Mul", "Div"])
@each("activation", range(4))
def test_arithmetic_with_a_fused_activation(name, activation):
    settings = options(name, fusedActivationFunction=activation)
    check(name.upper(), [given(X), noise(5)], settings)
    check(name.upper(), [given(WHOLE), DIVISORS], settings, [result("int32")])


@each("name", ["FLOOR_DIV", "FLOOR_MOD", "MAXIMUM"])
def test_integers_of_both_signs(name):
    check(name, [given(WHOLE), DIVISORS], None, [result("int32")])


@each("name", ["EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"])
def test_comparisons(name):
    check(name, [given(WHOLE), DIVISORS * 3], None, [result("bool")])


def test_logic_and_bits():
    a, b, truth = given([True, True, False, False]), given([True, False] * 2), [result("bool")]
    check("LOGICAL_AND", [a, b], None, truth)
    check("LOGICAL_OR", [a, b], None, truth)
    check("LOGICAL_NOT", [a], None, truth)
    check("BITWISE_XOR", [given(WHOLE), DIVISORS], None, [result("int32")])
    check("RIGHT_SHIFT", [given(WHOLE), DIVISORS * 11], None, [result("int32")])


def test_powers_angles_and_sums():
    check("POW", [given(abs(X)), noise(5)])
    y, x = np.meshgrid(*[np.array([-2, 0, 1], np.float32)] * 2)
    check("ATAN2", [given(y), given(x)])
    check("ADD_N", [given(X), given(X * 2), given(-X)])


def test_select_takes_a_vector_as_rows_and_its_successor_broadcasts():
    flags = given([True, False, True])
    check("SELECT", [flags, given(noise(3, 3)), given(-noise(3, 3))])
    check("SELECT_V2", [flags, given(noise(3, 3)), given(noise(1))])


def test_activations_with_options():
    check("LEAKY_RELU", [given(X)], options("LeakyRelu", alpha=0.3))
    check("GELU", [given(X)], options("Gelu"))
    check("GELU", [given(X)], options("Gelu", approximate=True))
    check("SOFTMAX", [given(X)], options("Softmax", beta=0.7))
    check("L2_NORMALIZATION", [given(X * np.float32([[0], [1], [1e-8]]))], options("L2Norm"))
    settings = options("LocalResponseNormalization", radius=2, bias=1.5, alpha=0.3, beta=0.75)
    check("LOCAL_RESPONSE_NORMALIZATION", [given(noise(1, 2, 3, 7))], settings)
    check("FAKE_QUANT", [given(X)], options("FakeQuant", min=-1.3, max=2.0, numBits=4))
    check(
        "BUCKETIZE",
        [given(WHOLE)],
        options("Bucketize", boundaries=[-6, 0.5, 7]),
        [result("int32")],
    )


@each("source", ["float32", "int32", "int64", "uint8", "bool"])
@each("target", ["float32", "int32", "int16", "bool"])
def test_casts(source, target):
    check("CAST", [given(abs(X).astype(source))], None, [result(target)])


@each(("source", "target"), [("float32", "int32"), ("int32", "int8"), ("int16", "int32")])
def test_bitcasts(source, target):
    check("BITCAST", [given(noise(3, 2, dtype=source))], None, [result(target)])


@each("name", ["MEAN", "SUM", "REDUCE_PROD", "REDUCE_MAX", "REDUCE_MIN"])
@each("axes", [[1], [-1, 0], [2, 2], np.int32(0)])
@each("keep", [False, True])
def test_reductions(name, axes, keep):
    check(name, [given(X / 3), axes], options("Reducer", keepDims=keep))


def test_reductions_of_other_types_and_over_given_axes():
    check("MEAN", [given(WHOLE * DIVISORS), [1]], options("Reducer"), [result("int32")])
    check("SUM", [given(X), given([2])], options("Reducer", keepDims=True))
    for name in "REDUCE_ANY", "REDUCE_ALL":
        check(name, [given(X > 0), [0]], options("Reducer"), [result("bool")])


@each("name", ["ArgMax", "ArgMin"])
def test_the_first_of_equal_extremes_is_found(name):
    operands = [given(np.round(X / 3)), [1]]
    check(f"ARG_{name[3:].upper()}", operands, options(name, outputType=2), [result("int32")])


@each("exclusive", [False, True])
@each("reverse", [False, True])
def test_running_sums(exclusive, reverse):
    check(
        "CUMSUM", [given(X), np.int32(1)], options("Cumsum", exclusive=exclusive, reverse=reverse)
    )


def test_picks_by_value():
    check("TOPK_V2", [given(np.round(X)), np.int32(3)], None, [result(), result("int32")])
    check("WHERE", [given(X > 1)], None, [result("int64")])
    check("UNIQUE", [given(np.round(X).ravel())], options("Unique"), [result(), result("int32")])
