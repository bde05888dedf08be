import numpy as np
import pytest
from onnx import helper

from edgeflow_converter.parity import read_tensors
from support.quantizing import (
    dense,
    dense_weights,
    network,
    normal,
    outlier,
    perceptron,
    quantized,
    relative_error,
)
from support.small_models import model_of, node

X = normal(256, 32)


@pytest.mark.parametrize(("mode", "bound"), [("int8", 0.03), ("dynamic", 0.02), ("int4", 0.17)])
@pytest.mark.parametrize("factor", [300, 1 / 300])
def test_a_rescaled_channel_costs_nothing(tmp_path, mode, bound, factor):
    model, data = perceptron(outlier("a", "b", factor)), X if mode == "int8" else None
    assert quantized(tmp_path, model, mode, data).error(X) < bound
    assert quantized(tmp_path, model, mode, data, equalize=False).error(X) > 1.1 * bound


def test_an_equalized_tensor_reads_back_in_the_units_of_the_source(tmp_path):
    weights = dense_weights(a=(32, 64), b=(64, 64))
    outlier("a", "b")(weights)
    small = quantized(tmp_path, perceptron(outlier("a", "b")), "int8", X)
    got = read_tensors(small.result.path, {"x": X})["a_activation_out"]
    expected = np.maximum(X @ weights["a"] + weights["a.bias"], 0)
    assert max(map(relative_error, got.T, expected.T)) < 0.05


def test_branches_of_very_different_scale_share_a_tensor(tmp_path):
    weights = dense_weights(loud=(32, 16), quiet=(32, 16), head=(32, 8))
    weights["loud"] *= 1000
    weights["head"][:16] /= 1000
    nodes = [dense("x", "loud"), dense("x", "quiet"), node("Tanh", ["quiet_out"], "tanh")]
    nodes += [node("Concat", ["loud_out", "tanh_out"], "join", axis=1), dense("join_out", "head")]
    model = network(nodes, weights, 32)
    small = quantized(tmp_path, model, "int8", X)
    assert small.error(X) < 0.03
    assert small.result.float_layers == ()
    assert quantized(tmp_path, model, "int8", X, equalize=False).error(X) > 0.2


def test_a_quiet_part_of_a_loud_tensor_gets_a_range_of_its_own(tmp_path):
    weights = dense_weights(a=(32, 32), loud=(16, 8), quiet=(16, 8))
    weights["a"][:, :16] *= 1000
    weights["loud"] /= 1000
    nodes = [dense("x", "a"), helper.make_node("Split", ["a_out"], ["first", "second"], axis=1)]
    nodes += [dense("first", "loud"), dense("second", "quiet")]
    nodes += [node("Add", ["loud_out", "quiet_out"], "sum")]
    assert quantized(tmp_path, network(nodes, weights, 32), "int8", X).error(X) < 0.03


def test_an_outlier_is_evened_out_through_pooling_and_flattening(tmp_path):
    weights = dense_weights(head=(8 * 9, 4)) | {"w": normal(8, 3, 3, 3)}
    weights["w"][2] *= 300
    weights["head"][2 * 9 : 3 * 9] /= 300
    nodes = [node("Conv", ["x", "w"], "conv"), node("Relu", ["conv_out"], "relu")]
    nodes += [node("MaxPool", ["relu_out"], "pool", kernel_shape=[2, 2], strides=[2, 2])]
    nodes += [node("Flatten", ["pool_out"], "flat"), dense("flat_out", "head")]
    ports = {"x": ("f4", ["batch", 3, 8, 8])}, {"head_out": ("f4", None)}
    x = normal(64, 3, 8, 8)
    small = quantized(tmp_path, model_of(nodes, *ports, weights), "int8", x)
    assert small.error(x) < 0.03
    assert small.result.float_layers == ()


def test_input_features_in_different_units_are_evened_out(tmp_path):
    units = np.logspace(-3, 4, 32, dtype=np.float32)

    def in_units(weights):
        weights["a"] /= units[:, None]

    assert quantized(tmp_path, perceptron(in_units), "int8", X * units).error(X * units) < 0.03


def test_an_outlier_behind_an_activation_that_does_not_scale_is_evened_out(tmp_path):
    model = perceptron(outlier("a", "b"), activation="HardSwish")
    assert quantized(tmp_path, model, "int8", X).error(X) < 0.04
    assert quantized(tmp_path, model, "int8", X, equalize=False).error(X) > 0.2
