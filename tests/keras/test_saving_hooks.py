"""The methods by which a subclass decides what a file holds of it."""

import zipfile
from pathlib import Path

import numpy as np
import pytest

from edgeflow import keras
from edgeflow.keras import layers

ROWS = np.arange(6, dtype=np.float32).reshape(2, 3)


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def reloaded(model, *classes):
    model.save("model.keras")
    return keras.models.load_model("model.keras", {cls.__name__: cls for cls in classes})


class Counting(layers.Dense):
    count = 0

    def save_own_variables(self, store):
        super().save_own_variables(store)
        store["count"] = self.count

    def load_own_variables(self, store):
        self.count = int(store["count"][...])
        for i, weight in enumerate(self.weights):
            weight.assign(store[f"{i}"])


class Noted(layers.Dense):
    note = ""

    def save_assets(self, dir_path):
        Path(dir_path, "note.txt").write_text(self.note)

    def load_assets(self, dir_path):
        self.note = Path(dir_path, "note.txt").read_text()


class Filled(layers.Layer):
    def __init__(self, units, **kwargs):
        super().__init__(**kwargs)
        self.units = units

    def get_config(self):
        return dict(units=self.units, **super().get_config())

    def build(self, input_shape, filling):
        self.kernel, self.filling = self.add_weight((input_shape[-1], self.units), filling), filling

    def get_build_config(self):
        return super().get_build_config() | {"filling": self.filling}

    def build_from_config(self, config):
        self.build(config["input_shape"], config["filling"])

    def call(self, inputs):
        return inputs @ self.kernel


class Tempered(keras.Model):
    def call(self, inputs):
        return inputs

    def compile(self, temperature):
        super().compile("sgd", "mse")
        self.temperature = temperature

    def get_compile_config(self):
        return {"temperature": self.temperature}

    def compile_from_config(self, config):
        self.compile(**config)


def test_a_layer_stores_its_own_variables_and_assets():
    model = keras.Sequential([keras.Input((3,)), Counting(2), Noted(2), Noted(1)])
    model.layers[0].count, model.layers[1].note, model.layers[2].note = 7, "first", "second"
    loaded = reloaded(model, Counting, Noted)
    counting, first, second = loaded.layers
    assert (counting.count, first.note, second.note) == (7, "first", "second")
    np.testing.assert_array_equal(loaded(ROWS), model(ROWS))
    with pytest.raises(ValueError, match="no room for save_own_variables"):
        model.save("model.h5")


def test_an_asset_stays_in_its_layers_folder():
    reloaded(keras.Sequential([keras.Input((3,)), Noted(1)]), Noted)
    with zipfile.ZipFile("model.keras", "a") as archive:
        archive.writestr("assets/layers/noted/../stray.txt", "")
    with pytest.raises(ValueError, match="outside the layer's folder"):
        keras.models.load_model("model.keras", {"Noted": Noted})


def test_a_layer_is_built_from_its_own_config():
    layer = Filled(2)
    layer.build(input_shape=(None, 3), filling="ones")
    loaded = reloaded(keras.Sequential([keras.Input((3,)), layer]), Filled)
    assert loaded.layers[0].filling == "ones"
    np.testing.assert_array_equal(loaded(ROWS), [[3, 3], [12, 12]])


def test_a_model_is_compiled_from_its_own_config():
    model = Tempered()
    model(ROWS)
    model.compile(temperature=3)
    assert reloaded(model, Tempered).temperature == 3
