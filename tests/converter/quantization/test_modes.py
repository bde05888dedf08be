import json

import numpy as np
import pytest

from edgeflow_converter import ConversionError, convert
from edgeflow_converter.ir import Graph, parameter
from edgeflow_runtime import Interpreter
from support import small_models
from support.quantizing import (
    dense,
    dense_weights,
    expected_of,
    network,
    normal,
    perceptron,
    quantized,
    relative_error,
)
from support.small_models import model_of, node

X = normal(128, 32)
# For each mode: the most error, and the most size against float.
PROMISES = {
    "float16": (1e-3, 0.52),
    "dynamic": (0.02, 0.3),
    "int8": (0.03, 0.3),
    "int4": (0.17, 0.2),
}


def embedding_model():
    nodes = [node("Gather", ["table", "x"], "embed"), node("MatMul", ["embed_out", "a"], "a")]
    model = network(nodes, {"table": normal(1000, 128), "a": normal(128, 128)}, 6, "i8")
    return model, np.random.default_rng(0).integers(0, 1000, (64, 6))


def convolution_model():
    nodes = [
        node("Conv", ["x", "wide"], "wide", pads=[1] * 4, strides=[2, 1]),
        node("Relu", ["wide_out"], "relu"),
        node("Conv", ["relu_out", "point"], "point"),
    ]
    weights = {"wide": normal(128, 64, 3, 3), "point": normal(128, 128, 1, 1)}
    ports = {"x": ("f4", ["batch", 64, 5, 5])}, {"point_out": ("f4", None)}
    return model_of(nodes, *ports, weights), normal(64, 64, 5, 5)


def recurrent_model():
    nodes = [node("Transpose", ["x"], "time", perm=[1, 0, 2])]
    nodes += [node("LSTM", ["time_out", "w", "r"], "lstm", hidden_size=128)]
    weights = {"w": normal(1, 512, 128, spread=0.08), "r": normal(1, 512, 128, seed=1, spread=0.08)}
    ports = {"x": ("f4", ["batch", 5, 128])}, {"lstm_out": ("f4", None)}
    return model_of(nodes, *ports, weights), normal(32, 5, 128)


def attention_model():
    nodes = [node("MatMul", ["x", name], name) for name in "qkv"] + [
        node("Transpose", ["k_out"], "turn", perm=[0, 2, 1]),
        node("MatMul", ["q_out", "turn_out"], "scores"),
        node("Softmax", ["scores_out"], "softmax"),
        node("MatMul", ["softmax_out", "v_out"], "mix"),
        node("MatMul", ["mix_out", "o"], "o"),
    ]
    weights = {name: normal(256, 128, seed=i, spread=0.015) for i, name in enumerate("qkv")}
    ports = {"x": ("f4", ["batch", 7, 256])}, {"o_out": ("f4", None)}
    return model_of(nodes, *ports, weights | {"o": normal(128, 256)}), normal(32, 7, 256)


def dense_model():
    return perceptron(sizes=(256, 256, 128)), normal(128, 256)


@pytest.mark.parametrize("mode", PROMISES)
@pytest.mark.parametrize(
    "make", [dense_model, convolution_model, embedding_model, recurrent_model, attention_model]
)
def test_each_kind_of_layer_gets_smaller_and_stays_close(tmp_path, make, mode):
    (model, x), (most_error, most_size) = make(), PROMISES[mode]
    plain = convert(model, tmp_path / "float.eflow")
    small = quantized(tmp_path, model, mode, x if mode == "int8" else None)
    assert 1e-5 < small.error(x[:8]) < most_error
    assert small.result.size < most_size * plain.size
    assert small.interpreter.metadata["quantize"] == mode
    assert mode == "int8" or small.result.float_layers == ()


def test_a_convolutional_network_runs_on_integers_throughout(tmp_path):
    small = quantized(tmp_path, small_models.cnn(), "int8", small_models.images(64))
    assert small.result.float_layers == ()
    assert small.error(small_models.images(16, seed=2)) < 0.03
    times = small.interpreter.profile({"image": small_models.images(1)})
    assert [time.op for time in times].count("quantize") == 1


def test_what_stays_in_float_is_listed(tmp_path):
    nodes = [dense("x", "a"), node("Softmax", ["a_out"], "chances")]
    small = quantized(tmp_path, network(nodes, dense_weights(a=(32, 8)), 32), "int8", X)
    assert small.result.float_layers == ("chances",)
    assert json.loads(small.interpreter.metadata["float_layers"]) == ["chances"]


def small_cnn():
    return small_models.cnn(), small_models.images(8)


@pytest.mark.parametrize("mode", PROMISES)
@pytest.mark.parametrize("make", [dense_model, convolution_model, small_cnn, embedding_model])
def test_a_row_does_not_depend_on_its_batch(tmp_path, make, mode):
    model, x = make()
    interpreter = quantized(tmp_path, model, mode, x[:8] if mode == "int8" else None).interpreter
    batch = np.concatenate([x[:1], x[1:5] * (1000 if x.dtype.kind == "f" else 1)])
    assert interpreter.signatures["main"].independent_rows
    np.testing.assert_array_equal(interpreter(batch)[:1], interpreter(x[:1]))


@pytest.mark.parametrize("mode", PROMISES)
def test_channels_and_layers_of_zeros_stay_exact(tmp_path, mode):
    def silence(weights):
        weights["a"][:, :5] = weights["a.bias"][:3] = weights["b"][7] = weights["c"][:, 0] = 0

    small = quantized(tmp_path, perceptron(silence), mode, X)
    assert small.error(X) < PROMISES[mode][0]
    bias = dense_weights(a=(32, 64), b=(64, 64), c=(64, 16))["c.bias"]
    np.testing.assert_allclose(small.interpreter(X)[:, 0], bias[0], 1e-6)

    def kill(weights):
        weights["b"][:] = weights["b.bias"][:] = 0

    dead = quantized(tmp_path, perceptron(kill), mode, X).interpreter(X)
    np.testing.assert_allclose(dead, np.broadcast_to(bias, dead.shape), 0, 5e-3)


def test_a_bias_beyond_32_bits_of_its_scale_is_kept(tmp_path):
    def shrink(weights):
        weights["a"][:, :8] *= 1e-9
        weights["a.bias"][:8] = 1

    assert quantized(tmp_path, perceptron(shrink), "int8", X, equalize=False).error(X) < 0.03


@pytest.mark.parametrize("mode", PROMISES)
def test_shared_weights_are_stored_once(tmp_path, mode):
    nodes = [dense("x", "first", "w"), node("Relu", ["first_out"], "relu")]
    nodes += [node("Mul", ["relu_out", "large"], "grow"), dense("grow_out", "second", "w")]
    model = network(nodes, dense_weights(w=(256, 256)) | {"large": np.float32(50)}, 256)
    x = normal(128, 256)
    small = quantized(tmp_path, model, mode, x)
    assert small.error(x) < PROMISES[mode][0]
    assert small.result.size < 1.1 * PROMISES[mode][1] * 4 * 256 * 256


@pytest.mark.parametrize("mode", ["dynamic", "int8", "int4"])
def test_a_tied_embedding_stays_one_copy_and_is_equalized(tmp_path, mode):
    table, gain = normal(1000, 64), np.ones(64, np.float32)
    table[:, 5], gain[5] = table[:, 5] / 300, 300
    nodes = [
        node("Gather", ["table", "x"], "embed"),
        node("Add", ["embed_out", "offset"], "shift"),
        node("LayerNormalization", ["shift_out", "gain"], "norm"),
        node("Transpose", ["table"], "tie"),
        node("MatMul", ["norm_out", "tie_out"], "words"),
    ]
    model = network(
        nodes,
        {"table": table, "gain": gain, "offset": 0 * gain + np.eye(64, dtype="f4")[5]},
        4,
        "i8",
    )
    ids = np.arange(1000).reshape(-1, 4)
    small = quantized(tmp_path, model, mode, ids if mode == "int8" else None)
    assert small.error(ids[:20]) < 0.02
    assert small.result.size < 0.33 * table.nbytes


@pytest.mark.parametrize("mode", PROMISES)
def test_a_layer_whose_input_has_a_free_width_converts(tmp_path, mode):
    model = network([dense("x", "a")], dense_weights(a=(32, 8)), "width")
    assert quantized(tmp_path, model, mode, X).error(X) < PROMISES[mode][0]


def test_weights_that_a_mode_cannot_hold_stay_float_and_are_listed(tmp_path):
    def overflow(weights):
        weights["a"] *= 1e7
        weights["a.bias"] *= 1e7
        weights["b"] *= 1e-7

    small = quantized(tmp_path, perceptron(overflow), "float16")
    assert small.result.float_layers == ("a", "b")
    assert small.error(X) < 1e-3

    def forbid(weights):
        weights["c"][0, 0] = np.nan

    small = quantized(tmp_path, perceptron(forbid), "dynamic")
    assert small.result.float_layers == ("c",)
    assert np.isnan(small.interpreter(X)).any(0).tolist() == [True] + [False] * 15


def test_the_mean_error_of_rounded_weights_is_taken_out_of_the_bias(tmp_path):
    weights = dense_weights(a=(64, 8))
    # On steps of 0.01, every other weight is rounded down by 0.004, and inputs are 0.5 on average.
    weights["a"][:] = np.round(weights["a"], 2) + 0.004
    weights["a"][0] = 1.27
    x = np.random.default_rng(0).uniform(0, 1, (512, 64)).astype(np.float32)
    model = network([dense("x", "a")], weights, 64)
    got = quantized(tmp_path, model, "int8", x, equalize=False).interpreter(x)
    assert abs((got - expected_of(model, x)).mean(0)).max() < 0.02 * (63 * 0.004 * 0.5)


def test_steps_of_a_sequence_that_differ_in_size_each_get_a_range(tmp_path):
    nodes = [node("Mul", ["x", "sizes"], "scale"), node("MatMul", ["scale_out", "a"], "a")]
    sizes = np.array([100, 1, 1, 1], np.float32)[:, None]
    ports = {"x": ("f4", ["batch", 4, 32])}, {"a_out": ("f4", None)}
    model, x = model_of(nodes, *ports, {"sizes": sizes, "a": normal(32, 8)}), normal(64, 4, 32)
    got = quantized(tmp_path, model, "int8", x).interpreter(x)
    assert relative_error(got[:, 1:], expected_of(model, x)[:, 1:]) < 0.02


def test_int4_makes_up_for_its_errors_where_inputs_are_correlated(tmp_path):
    model, mixing = perceptron(sizes=(128, 64)), normal(12, 128)
    calibration, x = (normal(1000, 12, seed=seed) @ mixing for seed in (1, 2))
    blind = quantized(tmp_path, model, "int4").error(x)
    assert quantized(tmp_path, model, "int4", calibration).error(x) < blind / 2


@pytest.mark.parametrize("types", [("int8", "int8"), (np.uint8, None), ("float32", "uint8")])
def test_inputs_and_outputs_are_integers_on_request(tmp_path, types):
    model = perceptron()
    small = quantized(tmp_path, model, "int8", X, input_type=types[0], output_type=types[1])
    (taken,), (given,) = small.interpreter.inputs, small.interpreter.outputs
    assert [taken.dtype, given.dtype] == [np.dtype(each or "float32") for each in types]
    x = X
    if taken.scale:
        limits = np.iinfo(taken.dtype)
        x = (np.rint(X / taken.scale) + taken.zero_point).clip(limits.min, limits.max)
    y = small.interpreter(x.astype(taken.dtype)).astype(np.float32)
    assert relative_error((y - given.zero_point) * (given.scale or 1), expected_of(model, X)) < 0.03


def test_each_signature_is_calibrated_on_its_own_data(tmp_path):
    weights = normal(256, 256)

    def graph(factor):
        x = parameter(np.float32, ["batch", 256], "x")
        return Graph((x,), ((x * x * factor) @ weights,))

    x = normal(64, 256)
    data = {"small": x, "large": 100 * x}
    source = {"small": graph(1), "large": graph(2), "unseen": graph(3)}
    result = convert(source, tmp_path / "m.eflow", quantize="int8", calibration=data)
    interpreter = Interpreter(result.path)
    for factor, (name, each) in enumerate((data | {"unseen": x / 100}).items(), 1):
        got = interpreter(each, signature=name)
        assert relative_error(got, (each * each * factor) @ weights) < 0.03
    assert result.size < 0.33 * weights.nbytes


def test_a_generator_calibrates_as_an_array_does(tmp_path):
    whole = quantized(tmp_path, perceptron(), "int8", X).result.path.read_bytes()
    streamed = quantized(tmp_path, perceptron(), "int8", (batch for batch in np.split(X, 4)))
    assert streamed.result.path.read_bytes() == whole


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"quantize": "int16"}, 'one of "float16"'),
        ({"quantize": "int8"}, "needs calibration data"),
        ({"quantize": "int8", "calibration": X[:0]}, "calibration data.*empty"),
        ({"quantize": "int8", "calibration": X * np.nan}, "calibration data.*NaN"),
        ({"quantize": "int8", "calibration": X[:, :5]}, "calibration data.*32"),
        ({"quantize": "int8", "calibration": X.clip(-1, 1) * 3e38}, '"a" gives NaN or infinity'),
        ({"quantize": "dynamic", "max_error": 0.1}, "max_error needs calibration"),
        ({"quantize": "int8", "calibration": X, "max_error": np.nan}, "0 or more"),
        ({"quantize": "dynamic", "input_type": "int8"}, 'need "int8"'),
        ({"quantize": "int8", "calibration": X, "output_type": "int32"}, "not 'int32'"),
        ({"calibration": X}, "calibration has no effect"),
        ({"output_type": "int8"}, "output_type has no effect"),
    ],
)
def test_a_bad_request_names_its_cause_and_writes_nothing(tmp_path, options, cause):
    with pytest.raises(ConversionError, match=cause):
        convert(perceptron(), tmp_path / "model.eflow", **options)
    assert not list(tmp_path.iterdir())


def test_onnx_output_is_not_quantized_in_silence(tmp_path):
    with pytest.raises(ConversionError, match=r"for \.eflow files"):
        convert(perceptron(), tmp_path / "model.onnx", quantize="float16")


def test_calibrated_int4_takes_layers_with_different_windows_on_one_input(tmp_path):
    """As in a residual block whose shortcut is a 1x1 convolution."""
    nodes = [
        node("Conv", ["x", "wide"], "a", pads=[1, 1, 1, 1]),
        node("Conv", ["x", "narrow"], "b"),
        node("Mul", ["a_out", "b_out"], "y"),
    ]
    weights = {"wide": normal(16, 32, 3, 3), "narrow": normal(16, 32, 1, 1)}
    model = model_of(nodes, {"x": ("f4", ["batch", 32, 6, 6])}, {"y_out": ("f4", None)}, weights)
    x = normal(16, 32, 6, 6)
    # Four bits cost normal weights about 9%, so a product of two such layers about 13%.
    assert quantized(tmp_path, model, "int4", x).error(x) < 0.16
