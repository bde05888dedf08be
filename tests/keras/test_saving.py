"""Our own files and checkpoints: what comes back goes on exactly as the original does."""

import copy
import pickle

import numpy as np
import pytest

import edgeflow as ef
from edgeflow import keras
from edgeflow.keras import layers
from support.keras_programs import CLASSES, X, classifier


def as_bytes(model):
    return [weight.tobytes() for weight in model.get_weights()]


def noisy(optimizer="adam", first=()):
    hidden = [layers.Dense(6), layers.BatchNormalization(), layers.Dropout(0.3)]
    model = keras.Sequential([*first, *hidden, layers.Dense(4, "softmax")])
    model.compile(optimizer, "sparse_categorical_crossentropy", metrics=["accuracy"])
    return model


def fit(model):
    return model.fit(X, CLASSES, batch_size=4, epochs=2, verbose=0).history


@pytest.mark.parametrize("ending", ["keras", "h5"])
@pytest.mark.parametrize(
    "make",
    [
        noisy,
        lambda: noisy(keras.optimizers.RMSprop(momentum=0.5), [keras.Input((3,))]),
        lambda: noisy(keras.optimizers.SGD(keras.optimizers.schedules.CosineDecay(0.1, 9), 0.9)),
    ],
)
def test_a_loaded_model_trains_on_to_the_same_bytes(tmp_path, make, ending):
    fit(model := make())
    model.save(tmp_path / f"new folder é/model.{ending}")
    loaded = keras.models.load_model(tmp_path / f"new folder é/model.{ending}")
    assert fit(loaded) == fit(model)
    assert as_bytes(loaded) == as_bytes(model)


@pytest.mark.parametrize("copied", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_so_does_a_copy(copied):
    fit(model := noisy(first=[keras.Input((3,)), *(layers.ReLU() for _ in range(120))]))
    other = copied(model)
    assert fit(other) == fit(model)
    assert as_bytes(other) == as_bytes(model)


def test_a_clone_has_the_layers_and_weights_of_its_own():
    model = keras.Model(x := keras.Input((3,)), layers.Dense(2, halved)(Block(4)(x)))
    from_json = keras.models.model_from_json(model.to_json(), {"Block": Block, "halved": halved})
    for clone in keras.models.clone_model(model), from_json:
        assert as_bytes(clone) != as_bytes(model)
        clone.set_weights(model.get_weights())
        np.testing.assert_array_equal(clone(X), model(X))


def test_a_checkpoint_restores_a_model_that_is_not_built_yet(tmp_path):
    fit(model := noisy())
    prefix = ef.train.Checkpoint(model=model).save(tmp_path / "ckpt")
    ef.train.Checkpoint(model=(restored := noisy())).restore(prefix).assert_consumed()
    assert fit(restored) == fit(model)
    assert as_bytes(restored) == as_bytes(model)


def test_a_backup_of_a_finished_run_gives_a_model_without_an_input_its_weights(tmp_path):
    models = noisy(), noisy()
    for model in models:
        backup = keras.callbacks.BackupAndRestore(tmp_path, delete_checkpoint=False)
        model.fit(X, CLASSES, verbose=0, callbacks=[backup])
    assert as_bytes(models[1]) == as_bytes(models[0]) != []


class Block(keras.Layer):
    def __init__(self, width, **kwargs):
        super().__init__(**kwargs)
        self.branches = {"wide": layers.Dense(width, halved), "narrow": layers.Dense(1)}

    def build(self, input_shape):
        self.gain = self.add_weight(shape=(), initializer="ones", name="gain")

    def call(self, x):
        return self.branches["wide"](x) * self.gain + self.branches["narrow"](x)


class Network(keras.Model):
    def __init__(self, depth):
        super().__init__()
        self.blocks = [Block(4) for _ in range(depth)]

    def call(self, x):
        for block in self.blocks:
            x = block(x)
        return x


def halved(x):
    return x / 2


def largest_error(y_true, y_pred):
    return ef.reduce_max(abs(y_true[:, None] - y_pred), -1)


@pytest.mark.parametrize("ending", ["keras", "h5"])
def test_classes_and_functions_of_the_users_come_from_custom_objects(tmp_path, ending):
    keras.utils.set_random_seed(0)
    model, path = Network(2), tmp_path / f"model.{ending}"
    model.compile("adam", largest_error, metrics=[largest_error])
    fit(model)
    model.save(path)
    with pytest.raises(ValueError, match=r"Network is unknown.*custom_objects"):
        keras.models.load_model(path)
    with pytest.warns(UserWarning, match='uncompiled, since the loss "largest_error" is unknown'):
        assert not keras.models.load_model(path, {"Network": Network}).compiled
    loaded = keras.models.load_model(path, {"Network": Network, "largest_error": largest_error})
    assert fit(loaded) == fit(model)
    ef.convert(loaded, tmp_path / "model.eflow")
    np.testing.assert_allclose(ef.Interpreter(tmp_path / "model.eflow")(X[:3]), model(X[:3]), 1e-5)


def test_a_lambda_is_stored_by_name(tmp_path):
    keras.Sequential([keras.Input((3,)), layers.Lambda(halved)]).save(tmp_path / "model.keras")
    with pytest.raises(ValueError, match="a Lambda holds Python code"):
        keras.models.load_model(tmp_path / "model.keras")
    loaded = keras.models.load_model(tmp_path / "model.keras", {"halved": halved})
    np.testing.assert_array_equal(loaded(X), X / 2)


def test_weights_that_do_not_fit_change_nothing(tmp_path):
    classifier(keras).save_weights(tmp_path / "model.weights.h5")
    other = keras.Sequential([keras.Input((3,)), layers.Dense(5), layers.Dense(2)])
    before = as_bytes(other)
    with pytest.raises(ValueError, match=r"dense_1/vars/0 has the shape \(5, 4\), not \(5, 2\)"):
        other.load_weights(tmp_path / "model.weights.h5")
    assert as_bytes(other) == before


def test_a_save_that_fails_keeps_the_old_file(tmp_path):
    classifier(keras).save(path := tmp_path / "model.keras")
    before = path.read_bytes()
    odd = layers.Lambda(lambda x, extra: x, arguments={"extra": object()})
    with pytest.raises(TypeError, match="cannot be saved"):
        keras.Sequential([keras.Input((3,)), odd]).save(path)
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], before)
