"""Names that tutorials use, against what TensorFlow 2.22 gave, and the habits of Keras 2."""

import gzip
import json
from pathlib import Path

import numpy as np
import pytest

import edgeflow as tf
from edgeflow import keras
from edgeflow.keras import layers
from support import keras_everyday_programs as programs
from support.tensorflow_programs import assert_same, plain

RECORDED = json.loads(gzip.decompress(programs.RECORDED.read_bytes()))
ROWS = programs.FLOATS[0]


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def small_model():
    model = keras.Sequential([keras.Input((4,)), layers.Dense(1)])
    model.compile("adam", "mse")
    return model


@pytest.mark.parametrize("name", programs.PROGRAMS)
def test_a_program_gives_tensorflows_result(name):
    assert_same(plain(programs.PROGRAMS[name](tf)), RECORDED[name])


def test_ops_on_placeholders_are_saved_with_the_model():
    def computed(numpy, x):
        largest = numpy.take_along_axis(x, numpy.argsort(x, axis=1)[:, -1:], axis=1)
        return numpy.std(numpy.tril(numpy.flip(x, 1)), axis=1, keepdims=True) + largest

    x = keras.Input((4,))
    keras.Model(x, computed(keras.ops, x)).save("model.keras")
    found = keras.models.load_model("model.keras").predict(ROWS, verbose=0)
    np.testing.assert_allclose(found, computed(np, ROWS), rtol=1e-6)


def test_a_model_that_is_saved_as_a_folder_loads_and_converts():
    model = small_model()
    model.fit(
        ROWS, ROWS[:, 0], verbose=0, callbacks=[keras.callbacks.ModelCheckpoint("at_{epoch}")]
    )
    model.save("v1.0", save_format="tf")
    for folder in "at_1", "v1.0":
        loaded = keras.models.load_model(folder)
        assert loaded.optimizer.iterations == 1
        np.testing.assert_array_equal(loaded(ROWS), model(ROWS))
    content = tf.lite.TFLiteConverter.from_saved_model("v1.0").convert()
    interpreter = tf.lite.Interpreter(model_content=content)
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], ROWS)
    interpreter.invoke()
    found = interpreter.get_tensor(interpreter.get_output_details()[0]["index"])
    np.testing.assert_allclose(found, model(ROWS), atol=1e-6)


@pytest.mark.parametrize(
    ("path", "save_format"), [("model.eflow", None), ("model.h5", "tf"), ("model", "onnx")]
)
def test_a_name_that_does_not_fit_the_format_is_refused(path, save_format):
    with pytest.raises(ValueError, match=r"save_format|\.keras or \.h5"):
        small_model().save(path, save_format=save_format)
    assert not list(Path().iterdir())


def test_weights_under_a_prefix_become_the_latest_checkpoint():
    saving = keras.callbacks.ModelCheckpoint("run/cp-{epoch:02d}.ckpt", save_weights_only=True)
    trained, fresh = small_model(), small_model()
    trained.fit(ROWS, ROWS[:, 0], epochs=2, verbose=0, callbacks=[saving])
    latest = tf.train.latest_checkpoint("run")
    assert Path(latest) == Path("run/cp-02.ckpt")
    fresh.load_weights(latest)
    np.testing.assert_array_equal(fresh(ROWS), trained(ROWS))


def test_saving_weights_replaces_no_other_file_called_checkpoint():
    model = small_model()
    prefix = tf.train.Checkpoint(model=model).save("managed/ckpt")
    model.save_weights("managed/weights")
    assert Path(tf.train.latest_checkpoint("managed")) == Path(prefix)
    model.save_weights("plain/checkpoint")
    model.save_weights("plain/other")
    (fresh := small_model()).load_weights("plain/checkpoint")
    np.testing.assert_array_equal(fresh(ROWS), model(ROWS))
    with pytest.warns(UserWarning, match="nothing is saved"):
        keras.Sequential([layers.Dense(1)]).save_weights("plain/other")
    fresh.load_weights("plain/other")


def test_add_weight_also_takes_its_name_first():
    weight = layers.Layer().add_weight("kernel", [2], "int32", "ones", trainable=False)
    assert (weight.name, weight.dtype, weight.trainable) == ("kernel", tf.int32, False)
    assert weight.numpy().tolist() == [1, 1]


def test_what_is_added_to_the_custom_objects_is_known_by_name(monkeypatch):
    monkeypatch.setitem(keras.utils.get_custom_objects(), "doubled", lambda x: 2 * x)
    np.testing.assert_array_equal(layers.Activation("doubled")(ROWS), 2 * ROWS)


def test_preprocessing_layers_are_also_where_they_used_to_be():
    from edgeflow.keras.layers.experimental.preprocessing import Rescaling

    np.testing.assert_array_equal(Rescaling(2)(ROWS), 2 * ROWS)


def test_strings_are_shuffled_as_numbers_are():
    tf.random.set_seed(3)
    order = tf.random.shuffle(np.arange(9)).numpy()
    tf.random.set_seed(3)
    texts = tf.random.shuffle([str(number) for number in range(9)]).numpy()
    assert list(map(int, texts)) == order.tolist() != sorted(order)


def test_new_seeds_differ_and_repeat():
    def made():
        generator = tf.random.Generator.from_seed(1, alg="philox")
        seeds = [generator.make_seeds(3).numpy().T, generator.make_seeds().numpy().T]
        return np.concatenate([*seeds, tf.random.split((1, 2), 3), tf.random.split((1, 3))])

    assert made().shape == np.unique(made(), axis=0).shape == (9, 2)
    np.testing.assert_array_equal(made(), made())
    first, second = (tf.random.Generator.from_non_deterministic_state() for _ in range(2))
    assert not np.array_equal(first.make_seeds(), second.make_seeds())


def test_a_first_layer_declares_the_batch_of_a_stateful_model():
    first = layers.Embedding(5, 3, batch_input_shape=[2, None])
    model = keras.Sequential([first, layers.GRU(4, stateful=True)])
    assert model.input_shape == (2, None)
    assert set(model.layers) <= set(model.submodules)
    ids = np.array([[1, 2], [3, 4]])
    fresh = model(ids).numpy()
    assert not np.allclose(model(ids), fresh)
    model.reset_states()
    np.testing.assert_array_equal(model(ids), fresh)
    assert layers.InputLayer(batch_input_shape=(2, 3)).batch_shape == (2, 3)


def test_a_step_that_takes_its_lone_input_from_a_tuple_still_gets_one():
    class Indexing(keras.Model):
        def predict_step(self, data):
            return data[0] * 2

    class Unpacking(keras.Model):
        def predict_step(self, batch):
            (x,) = batch
            return x * 2

    class Bare(keras.Model):
        def predict_step(self, data):
            return data[:, :] * 2

    class Spreading(keras.Model):
        def predict_step(self, data):
            return tf.multiply(*data, 2)

    class WithRest(keras.Model):
        def predict_step(self, data):
            x, *rest = data
            return x * (2 + len(rest))

    for model in Indexing(), Unpacking(), Spreading(), WithRest(), Bare():
        np.testing.assert_array_equal(model.predict(ROWS, verbose=0), ROWS * 2)
        np.testing.assert_array_equal(model.predict_on_batch(ROWS), ROWS * 2)


def test_seeds_split_alike_under_the_older_name():
    older = tf.random.experimental.stateless_split([1, 2], num=3)
    np.testing.assert_array_equal(older, tf.random.split([1, 2], 3))


def test_a_layer_may_keep_its_own_layers_under_the_name_submodules():
    layer = layers.Layer()
    layer.submodules = [inner := layers.Dense(2)]
    inner(ROWS)
    assert layer.submodules == [inner]
    assert [weight.shape for weight in layer.weights] == [(4, 2), (2,)]


def test_patches_are_cut_from_images_of_any_size_in_a_saved_model():
    x = keras.Input((None, None, 2))
    keras.Model(x, keras.ops.image.extract_patches(x, 2, padding="same")).save("model.keras")
    found = keras.models.load_model("model.keras").predict(programs.IMAGES, verbose=0)
    padded = np.pad(programs.IMAGES, [(0, 0), (0, 1), (0, 1), (0, 0)])
    expected = padded.reshape(2, 3, 2, 4, 2, 2).swapaxes(2, 3).reshape(2, 3, 4, 8)
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"size": 6}, "does not fit in 5"), ({"size": 0}, "positive"), ({"padding": "full"}, "SAME")],
)
def test_patches_that_cannot_be_cut_are_an_error(options, message):
    with pytest.raises(ValueError, match=message):
        keras.ops.image.extract_patches(programs.IMAGES, **{"size": 2} | options)


def test_the_modules_of_functions_can_be_imported_from():
    from edgeflow.nest import flatten
    from edgeflow.random import gamma

    assert (flatten, gamma) == (tf.nest.flatten, tf.random.gamma)


def test_compat_converts_between_bytes_and_text():
    assert tf.compat.as_bytes("\xe9") == tf.compat.as_bytes(b"\xc3\xa9") == b"\xc3\xa9"
    assert tf.compat.as_str(b"\xc3\xa9") == tf.compat.as_text(b"\xe9", "latin-1") == "\xe9"
    with pytest.raises(TypeError, match="bytes or text"):
        tf.compat.as_text(3)


def test_a_step_written_for_keras_2_logs_its_loss_and_metrics():
    class Doubling(keras.Model):
        def test_step(self, data):
            x, y = data
            self.compiled_loss(y, 2 * x)
            self.compiled_metrics.update_state(y, 2 * x)
            return {metric.name: metric.result() for metric in self.metrics}

    model = Doubling()
    model.compile(loss="mse", metrics=["mae"])
    x = np.float32([[1], [2], [6]])
    logs = model.evaluate(x, x, batch_size=2, verbose=0, return_dict=True)
    assert logs == pytest.approx({"loss": (1 + 4 + 36) / 3, "mae": 3})


def test_a_folder_is_saved_with_the_given_signatures():
    model = small_model()
    negated = tf.function(lambda x: {"y": -model(x)}, [tf.TensorSpec([3, 4])])
    model.save("folder", signatures=negated)
    served = tf.saved_model.load("folder").signatures["serving_default"](x=ROWS)
    kernel, bias = keras.models.load_model("folder").get_weights()
    np.testing.assert_allclose(served["y"], -(ROWS @ kernel + bias), atol=1e-6)
    with pytest.raises(ValueError, match="file has no signatures"):
        model.save("model.keras", signatures=negated)


@pytest.mark.parametrize(("method", "name"), [("save", "a.h5"), ("save_weights", "a.weights.h5")])
def test_a_file_is_kept_without_overwrite(method, name):
    getattr(small_model(), method)(name, overwrite=False)
    first = Path(name).read_bytes()
    with pytest.raises(FileExistsError, match=name):
        getattr(small_model(), method)(name, overwrite=False)
    assert Path(name).read_bytes() == first


def test_keras_reports_the_version_of_edgeflow():
    assert keras.__version__ == tf.__version__


def test_a_resize_loads_with_the_options_that_keras_stores():
    x = keras.Input((5, 7, 2))
    stored = json.loads(keras.Model(x, keras.ops.image.resize(x, (1, 1))).to_json())
    stored["config"]["layers"][1]["config"].update(
        pad_to_aspect_ratio=False, fill_mode="constant", fill_value=0.0, data_format=None
    )
    found = keras.models.model_from_json(json.dumps(stored))(programs.IMAGES)
    np.testing.assert_allclose(found, programs.IMAGES[:, 2:3, 3:4], atol=1e-6)
