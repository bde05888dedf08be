"""Quantizing Keras models, and training them for it."""

import numpy as np
import pytest

import edgeflow as ef
from edgeflow.keras import layers
from support.quantizing import normal, relative_error

quantize_model = ef.quantization.quantize_model


def sequential(shape, *stack):
    ef.keras.utils.set_random_seed(0)
    return ef.keras.Sequential([ef.keras.Input(shape, name="x"), *stack])


def converted(folder, model, **options):
    result = ef.convert(model, folder / "model.eflow", quantize="int8", **options)
    return result, ef.Interpreter(result.path.read_bytes())


def image_model():
    model = sequential(
        (8, 8, 3),
        layers.Conv2D(8, 3, activation="relu", name="first"),
        layers.SeparableConv2D(8, 3, padding="same", depth_multiplier=2, name="second"),
        layers.BatchNormalization(),
        layers.ReLU(),
        layers.MaxPooling2D(),
        layers.Flatten(),
        layers.Dense(4, name="scores"),
    )
    factors = np.array([300] + [1] * 7, np.float32)
    model.layers[0].kernel.assign(model.layers[0].kernel * factors)
    model.layers[1].depthwise_kernel.assign(model.layers[1].depthwise_kernel / factors[:, None])
    return model


@pytest.mark.parametrize("layer", [layers.LSTM, layers.GRU])
def test_a_recurrent_model_converts_to_int8_at_any_batch_size(tmp_path, layer):
    model = sequential((None, 64), layers.Bidirectional(layer(64)), layers.Dense(3))
    result, _ = converted(tmp_path, model, calibration=normal(64, 6, 64))
    assert ef.verify(model, result.path, normal(5, 9, 64)).passed
    assert result.size < 0.36 * 4 * model.count_params()


def test_a_dataset_calibrates_unless_it_never_ends(tmp_path):
    model, x = sequential((8,), layers.Dense(3)), normal(64, 8)
    dataset = ef.data.Dataset.from_tensor_slices((x, np.arange(64))).batch(16)
    assert ef.verify(model, converted(tmp_path, model, calibration=dataset)[0].path, x).passed
    with pytest.raises(ef.ConversionError, match="never ends"):
        converted(tmp_path, model, calibration=dataset.repeat())


def test_weights_that_the_device_trains_are_listed_as_float(tmp_path):
    frozen, trained = layers.Dense(8, name="frozen"), layers.Dense(3, name="trained")
    model = sequential((8,), frozen, trained)
    decay = ef.function(lambda: trained.kernel.assign(trained.kernel / 2).read(), [])
    result = ef.convert({"infer": model, "decay": decay}, tmp_path / "m.eflow", quantize="dynamic")
    assert result.float_layers == ("trained",)


def test_the_converted_model_computes_what_was_trained(tmp_path):
    model, x = image_model(), normal(64, 8, 8, 3)
    aware = quantize_model(model, x)
    assert 1e-3 < relative_error(aware.predict(x, verbose=0), model.predict(x, verbose=0)) < 0.04
    aware.compile("adam", "mse")
    aware.fit(x, normal(64, 4), epochs=2, verbose=0)
    assert all(np.asarray(each.stretch) != 0 for each in aware.roundings)
    result, interpreter = converted(tmp_path, aware)
    assert result.float_layers == ()
    assert [port.name for port in (*interpreter.inputs, *interpreter.outputs)] == ["x", "scores"]
    trained = aware.predict(x, verbose=0)
    # Only ties and the biases are rounded otherwise.
    assert relative_error(interpreter(x), trained) < relative_error(model(x).numpy(), trained) / 3
    assert ef.verify(aware, result.path, x).passed


def test_a_skip_connection_is_not_clipped_to_the_range_that_a_layer_learned(tmp_path):
    inputs = ef.keras.Input((8,))
    hidden = layers.Dense(8)(inputs)
    model = ef.keras.Model(inputs, layers.Dense(3)(hidden + layers.Dense(8)(hidden)))
    aware, x = quantize_model(model, normal(64, 8)), normal(64, 8)
    aware.roundings[1].stretch.assign(-0.3)
    result, interpreter = converted(tmp_path, aware)
    assert result.float_layers == ()
    assert relative_error(interpreter(x), aware.predict(x, verbose=0)) < 0.005


def test_fine_tuning_wins_back_what_plain_int8_loses(tmp_path):
    """Half of the inputs have a glitch that the model ignores, but that calibration keeps."""
    x = np.random.default_rng(0).uniform(0, 1, (2048, 16, 1)).astype(np.float32)
    x[::2, 0] = 100
    model = sequential((16, 1), layers.Conv1D(4, 1, activation="relu"), layers.Cropping1D((1, 0)))
    y = model.predict(x, verbose=0)
    hurt = relative_error(converted(tmp_path, model, calibration=x)[1](x), y)
    aware = quantize_model(model)
    aware.compile(ef.keras.optimizers.Adam(3e-3), "mse")
    aware.fit(x, y, batch_size=32, epochs=3, verbose=0)
    assert hurt > 0.1
    assert relative_error(converted(tmp_path, aware)[1](x), y) < hurt / 4


def test_a_wrapped_model_is_saved_with_its_ranges(tmp_path):
    x = normal(32, 8, 8, 3)
    aware = quantize_model(image_model())
    aware.compile("adam", "mse")
    aware.fit(iter([(x, normal(32, 4))] * 2), verbose=0)
    assert int(aware.optimizer.iterations) == 2
    aware.save(tmp_path / "aware.keras")
    loaded = ef.keras.models.load_model(tmp_path / "aware.keras")
    np.testing.assert_array_equal(loaded.predict(x, verbose=0), aware.predict(x, verbose=0))
    from_file = converted(tmp_path, tmp_path / "aware.keras")[1](x)
    np.testing.assert_array_equal(from_file, converted(tmp_path, aware)[1](x))


def test_attention_and_recurrence_in_a_subclass_can_be_wrapped(tmp_path):
    class Reader(ef.keras.Model):
        def __init__(self):
            super().__init__()
            self.embed, self.attend = layers.Embedding(50, 32), layers.MultiHeadAttention(2, 16)
            self.recur, self.scores = layers.LSTM(16), layers.Dense(2)

        def call(self, ids):
            x = 10 * self.embed(ids)
            return self.scores(self.recur(x + self.attend(x, x)))

    ef.keras.utils.set_random_seed(0)
    model, ids = Reader(), np.random.default_rng(0).integers(0, 50, (32, 5)).astype(np.int32)
    model(ids)
    aware = quantize_model(model, ids)
    assert len(aware.roundings) == 6
    aware.compile("sgd", "mse")
    aware.fit(ids, normal(32, 2), verbose=0)
    assert ef.verify(aware, converted(tmp_path, aware)[0].path, ids).passed


def test_a_wrapper_without_ranges_never_passes_for_a_quantized_model(tmp_path):
    aware = quantize_model(image_model())
    with pytest.raises(ValueError, match="no ranges yet"):
        aware.predict(normal(1, 8, 8, 3), verbose=0)
    with pytest.raises(ef.ConversionError, match="no ranges yet"):
        converted(tmp_path, aware)
    with pytest.raises(TypeError, match="in float"):
        quantize_model(aware)
    with pytest.raises(ValueError, match="no dense or convolutional layer"):
        quantize_model(sequential((3,), layers.ReLU()), normal(4, 3))
