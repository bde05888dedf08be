"""Data from folders and arrays is what Keras gives: see support/keras_data_programs.py."""

import gzip
import json
from pathlib import Path

import numpy as np
import pytest

import edgeflow as ef
from edgeflow.keras import layers, utils
from support import keras_data_programs as programs
from support.tensorflow_programs import plain

RECORDED = json.loads(gzip.decompress(programs.RECORDED.read_bytes()))


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    programs.make_files()


def assert_alike(found, expected):
    if isinstance(expected, list):
        for pair in zip(found, expected, strict=True):
            assert_alike(*pair)
        return
    assert (found["dtype"], found["shape"]) == (expected["dtype"], expected["shape"])
    if expected["dtype"].startswith("float"):
        np.testing.assert_allclose(found["values"], expected["values"], rtol=1e-5, atol=1e-5)
    else:
        assert found["values"] == expected["values"]


@pytest.mark.parametrize("name", programs.DATA)
def test_a_program_gives_what_keras_gives(name):
    assert_alike(plain(programs.DATA[name](ef)), RECORDED[name])


def test_a_damaged_image_is_named():
    Path("files/a/cut.png").write_bytes(Path("files/a/x.PNG").read_bytes()[:90])
    with pytest.raises(ValueError, match=r"cut\.png"):
        list(utils.image_dataset_from_directory("files"))
    with pytest.raises(ValueError, match=r"cut\.png"):
        utils.load_img("files/a/cut.png")


def test_a_split_without_a_seed_is_refused():
    with pytest.raises(ValueError, match="give a seed"):
        utils.text_dataset_from_directory("files", validation_split=0.2, subset="training")


def test_a_saved_image_has_its_pixels():
    utils.save_img("new/image.png", programs.PIXELS[0], scale=False)
    np.testing.assert_array_equal(utils.load_img("new/image.png"), programs.PIXELS[0])


def test_a_model_is_fitted_on_a_flow():
    flow = ef.keras.preprocessing.image.ImageDataGenerator().flow_from_directory("files", (2, 2))
    model = ef.keras.Sequential([layers.Rescaling(1 / 255), layers.Flatten(), layers.Dense(2)])
    model.compile("sgd", "mse")
    first, *_, last = model.fit(flow, epochs=5, verbose=0).history["loss"]
    assert last < first


def test_a_plot_has_each_layer_and_connection(monkeypatch):
    x = ef.keras.Input((3,))
    inner = ef.keras.Sequential([ef.keras.Input((3,)), layers.Dense(3, name='<b>"')])
    model = ef.keras.Model(x, layers.Add()([x, inner(x)]))
    utils.plot_model(model, "model.dot", show_shapes=True, show_layer_names=True)
    assert Path("model.dot").read_bytes().count(b" -> ") == 3
    utils.plot_model(model, "nested.dot", show_layer_names=True, expand_nested=True)
    assert b"&lt;b&gt;&quot; (Dense)" in Path("nested.dot").read_bytes()
    utils.plot_model(model, show_shapes=True, show_layer_names=True, expand_nested=True)
    assert utils.load_img("model.png").height > 100
    monkeypatch.setenv("PATH", "")
    with pytest.warns(UserWarning, match="needs Graphviz"):
        utils.plot_model(model, "other.png")
