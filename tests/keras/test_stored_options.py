"""What a description stores is honoured or refused, and never dropped."""

import json

import numpy as np
import pytest

import edgeflow as ef
from edgeflow import keras
from edgeflow.keras import layers
from edgeflow.keras.functional.tensorflow_functions import tensorflow_function
from edgeflow.keras.models import model_from_json

X = np.random.RandomState(0).standard_normal((3, 4)).astype(np.float32)


def described(model, version):
    """As that version of Keras would, which stores none of our notes."""
    return json.loads(model.to_json().replace(', "as_written": true', "")) | {
        "keras_version": version
    }


def with_last_layer(wire, version, config=(), call=()):
    x = keras.Input((4,))
    stored = described(keras.Model(x, wire(x)), version)
    last = stored["config"]["layers"][-1]
    last["config"].update(config)
    last["inbound_nodes"][0]["kwargs"].update(call)
    return model_from_json(json.dumps(stored))


@pytest.mark.parametrize(
    ("wire", "config", "call", "message"),
    [
        (layers.Dense(2), {"seed": 3}, {}, "Dense does not support seed=3"),
        (layers.Dense(2), {"fill_mode": "wrap"}, {}, "does not support fill_mode='wrap'"),
        (layers.ReLU(), {"kernel_regularizer": "l2"}, {}, "does not support kernel_regularizer"),
        (layers.Dense(2), {}, {"mask": [True]}, "call of the layer .* does not support mask="),
        (layers.Dense(2), {}, {"constants": [1]}, "does not support constants="),
        (lambda x: keras.ops.one_hot(x, 2), {"sparse": True}, {}, "does not support sparse=True"),
    ],
)
def test_an_option_that_we_lack_is_refused_by_name(wire, config, call, message):
    with pytest.raises(ValueError, match=message):
        with_last_layer(wire, "3.16.0", config, call)


def test_early_keras_3_uses_a_stored_training_unless_the_caller_gives_one(tmp_path):
    loaded = with_last_layer(layers.BatchNormalization(), "3.5.0", call={"training": True})
    loaded.save(tmp_path / "model.keras")
    for model in loaded, keras.models.load_model(tmp_path / "model.keras"):
        np.testing.assert_allclose(model(X, training=False), X / np.sqrt(1.001), 1e-5)
        np.testing.assert_allclose(model(X), (X - X.mean(0)) / np.sqrt(X.var(0) + 1e-3), 1e-4)


def test_a_sequential_of_keras_converts_for_any_batch_unless_it_has_state(tmp_path):
    for stateful, is_fixed in (False, False), (True, True):
        model = keras.Sequential([keras.Input((5, 4), 2), layers.GRU(2, stateful=stateful)])
        ef.convert(model_from_json(json.dumps(described(model, "3.16.0"))), tmp_path / "m.eflow")
        assert (ef.Interpreter(tmp_path / "m.eflow").inputs[0].shape[0] == 2) == is_fixed


def test_the_input_of_early_keras_2_comes_from_its_first_layer():
    config = {"name": "words", "input_dim": 5, "output_dim": 2, "dtype": "int32"}
    first = {"class_name": "Embedding", "config": config | {"batch_input_shape": [2, 7]}}
    stored = {"class_name": "Sequential", "config": [first], "keras_version": "2.1.6"}
    (x,) = model_from_json(json.dumps(stored)).inputs
    assert (x.name, tuple(x.shape), x.dtype) == ("words_input", (2, 7), np.int32)


def test_an_image_of_free_size_that_is_too_small_is_enlarged_as_one_of_fixed_size(tmp_path):
    crop = layers.CenterCrop(5, 6)
    ef.convert(keras.Sequential([keras.Input((None, None, 2)), crop]), tmp_path / "crop.eflow")
    interpreter = ef.Interpreter(tmp_path / "crop.eflow")
    for size in (4, 9), (9, 4), (2, 2), (5, 6), (8, 9):
        images = np.random.RandomState(0).standard_normal((2, *size, 2)).astype(np.float32)
        np.testing.assert_allclose(interpreter(images), crop(images), 0, 1e-5)


def shifted(x, by, training=False):
    return x + by + training


def positive(inputs, mask):
    return inputs > 0


def test_a_lambda_keeps_its_arguments_its_mask_and_its_type(tmp_path):
    layer = layers.Lambda(shifted, arguments={"by": 2}, mask=positive, dtype="float64")
    keras.Sequential([keras.Input((4,)), layer]).save(tmp_path / "model.keras")
    functions = {"shifted": shifted, "positive": positive}
    y = keras.models.load_model(tmp_path / "model.keras", functions)(X, training=True)
    np.testing.assert_array_equal(y.numpy(), X.astype(np.float64) + 2 + 1, strict=True)
    np.testing.assert_array_equal(y._keras_mask, X > 0)


def test_an_argument_of_a_tensorflow_function_that_we_lack_passes_at_its_default_alone():
    y = tensorflow_function(X, function="nn.silu", beta=1.0)
    np.testing.assert_allclose(y, X / (1 + np.exp(-X)), 1e-5)
    with pytest.raises(ValueError, match="does not support beta"):
        tensorflow_function(X, function="nn.silu", beta=2.0)
