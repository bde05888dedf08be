"""Losses, metrics, optimizers and activations, against what Keras 3.16 gave for the same code."""

import gzip
import json

import numpy as np
import pytest

import edgeflow as ef
from support import keras_training_programs as programs
from support.tensorflow_programs import assert_same, plain

RECORDED = json.loads(gzip.decompress(programs.RECORDED.read_bytes()))


@pytest.mark.parametrize("name", programs.PROGRAMS)
def test_a_program_gives_the_result_of_keras(name):
    assert_same(plain(programs.PROGRAMS[name](ef)), RECORDED[name])


def test_nadam_goes_on_from_a_saved_model(tmp_path):
    model = programs.compiled(ef, "nadam")
    model.train_on_batch(programs.X, programs.ONE_HOT)
    model.save(tmp_path / "model.keras")
    loaded = ef.keras.models.load_model(tmp_path / "model.keras")
    for each in model, loaded:
        each.train_on_batch(programs.X, programs.ONE_HOT)
    np.testing.assert_array_equal(loaded.get_weights()[0], model.get_weights()[0])


def test_dropout_drops_its_share_and_keeps_the_mean():
    rows = ef.keras.random.dropout(ef.ones((4000, 2)), 0.2, (None, 1), seed=1).numpy()
    assert set(map(tuple, rows.tolist())) == {(0, 0), (1.25, 1.25)}
    assert rows.mean() == pytest.approx(1, abs=0.03)


def test_averages_and_half_accumulated_gradients_go_on_from_a_saved_model(tmp_path):
    optimizer = ef.keras.optimizers.Adam(0.1, use_ema=True, gradient_accumulation_steps=2)
    model = programs.compiled(ef, optimizer)
    for _ in range(3):
        model.train_on_batch(programs.X, programs.ONE_HOT)
    model.save(tmp_path / "model.keras")
    loaded = ef.keras.models.load_model(tmp_path / "model.keras")
    for each in model, loaded:
        each.fit(programs.X[:4], programs.ONE_HOT[:4], verbose=0, shuffle=False)
    assert int(loaded.optimizer.iterations) == 2
    np.testing.assert_array_equal(loaded.get_weights()[0], model.get_weights()[0])


def test_accumulation_steps_by_the_mean_gradient_in_eager_code():
    x, optimizer = ef.Variable(0.0), ef.keras.optimizers.SGD(1.0, gradient_accumulation_steps=2)
    seen = []
    for gradient in 1.0, 3.0, 10.0, 20.0:
        optimizer.apply_gradients([(gradient, x)])
        seen.append(float(x))
    assert seen == [0, -2, -2, -17]


@pytest.mark.parametrize(
    "option",
    [{"ema_momentum": 2}, {"ema_overwrite_frequency": 1.5}, {"gradient_accumulation_steps": 1}],
)
def test_a_bad_option_of_an_optimizer_is_named(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        ef.keras.optimizers.SGD(use_ema=True, **option)


def test_from_config_takes_custom_objects():
    class Double(ef.keras.Layer):
        def call(self, x):
            return 2 * x

    x = ef.keras.Input((4,))
    for model in ef.keras.Model(x, Double()(x)), ef.keras.Sequential([x, Double()]):
        copy = type(model).from_config(model.get_config(), custom_objects={"Double": Double})
        np.testing.assert_array_equal(copy(programs.X), 2 * programs.X)


def test_a_convolutional_lstm_with_its_channels_first_only_moves_them():
    last, first = (
        ef.keras.layers.ConvLSTM2D(3, 2, data_format=layout, return_sequences=True, stateful=True)
        for layout in ("channels_last", "channels_first")
    )
    x = programs.X.reshape(1, 2, 4, 3, 2)
    last.build(x.shape)
    first.build(np.moveaxis(x, -1, 2).shape)
    first.set_weights(last.get_weights())
    for _ in range(2):
        moved = np.moveaxis(first(np.moveaxis(x, -1, 2)).numpy(), 2, -1)
        np.testing.assert_allclose(moved, last(x), atol=1e-6)


@pytest.mark.parametrize("option", ["dropout", "recurrent_dropout"])
def test_a_convolutional_lstm_drops_only_in_training(option):
    x = programs.X.reshape(1, 2, 4, 3, 2)
    plain, heavy, slight = (
        ef.keras.layers.ConvLSTM2D(2, 2, **{option: rate}) for rate in (0, 0.5, 1e-7)
    )
    expected = plain(x)
    for layer in heavy, slight:
        layer.build(x.shape)
        layer.set_weights(plain.get_weights())
    np.testing.assert_array_equal(heavy(x), expected)
    np.testing.assert_allclose(slight(x, training=True), expected, atol=1e-5)
    assert abs(heavy(x, training=True) - expected).numpy().max() > 1e-3
