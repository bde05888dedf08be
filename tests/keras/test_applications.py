"""Applications have Keras's layers, and give its outputs from files in its published layout."""

import gzip
import json

import h5py
import numpy as np
import pytest

import edgeflow as ef
from edgeflow.keras import applications, layers
from edgeflow.keras.loading import downloads
from support import keras_data_programs as programs

RECORDED = json.loads(gzip.decompress(programs.RECORDED.read_bytes()))
QUICK = ("MobileNet", "MobileNetV2", "MobileNetV3Small")


def write_as_published(path, stored):
    """`stored` has the groups and datasets of the file that Keras wrote, in its order."""
    values = programs.made_up_weights(pair for x in stored.values() for pair in x.items())
    with h5py.File(path, "w") as file:
        file.attrs["layer_names"] = np.array(list(stored), "S")
        for layer, shapes in stored.items():
            group = file.create_group(layer)
            group.attrs["weight_names"] = np.array(list(shapes), "S") if shapes else []
            for name in shapes:
                group[name] = next(values)


@pytest.mark.parametrize(
    "name",
    [x if x in QUICK else pytest.param(x, marks=pytest.mark.slow) for x in programs.APPLICATIONS],
)
def test_an_application_computes_what_keras_does(name, tmp_path):
    recorded = RECORDED[name]
    write_as_published(tmp_path / "weights.h5", recorded["file"])
    model = programs.application(ef, name, tmp_path / "weights.h5")
    assert programs.layer_names(model) == recorded["layers"]
    expected = np.array(recorded["outputs"])
    found = model.predict(programs.image_for(model), verbose=0)
    np.testing.assert_allclose(found, expected, atol=1e-4 * np.abs(expected).max())
    summaries = np.array(recorded["summaries"])
    errors = np.abs(programs.layer_summaries(ef, model) - summaries)
    assert (errors <= 1e-4 * summaries[:, -1:]).all()


def test_imagenet_weights_come_from_keras_s_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("KERAS_HOME", str(tmp_path))
    monkeypatch.setattr(downloads, "STORAGE", tmp_path.as_uri())
    stored = {k: v for k, v in RECORDED["MobileNet"]["file"].items() if k != "conv_preds"}
    (tmp_path / "models").mkdir()
    write_as_published(tmp_path / "models" / "mobilenet_2_5_224_tf_no_top.h5", stored)
    with pytest.warns(UserWarning, match="those for 224 are used"):
        model = applications.MobileNet(alpha=0.25, include_top=False)
    (first,) = programs.made_up_weights(stored["conv1"].items())
    np.testing.assert_array_equal(model.get_weights()[0], first)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"classes": 5}, "1000 classes"),
        ({"alpha": 0.6}, "alpha in"),
        ({"input_shape": (100, 100, 3)}, "include_top=False"),
        ({"input_shape": (8, 8, 3), "weights": None}, "32x32"),
        ({"weights": "imagenet.h5"}, "None or a file"),
    ],
)
def test_what_the_weights_cannot_do_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        applications.MobileNetV2(**options)


def test_scores_are_decoded_best_first(tmp_path, monkeypatch):
    path = tmp_path / "classes.json"
    path.write_bytes(json.dumps({n: [f"n{n}", f"thing {n}"] for n in range(1000)}).encode())
    monkeypatch.setattr(downloads, "published_file", lambda *_: path)
    scores = np.zeros((1, 1000))
    scores[0, [7, 3]] = 0.25, 0.75
    best = applications.vgg19.decode_predictions(scores, top=2)
    assert best == [[("n3", "thing 3", 0.75), ("n7", "thing 7", 0.25)]]


def test_preprocessing_within_a_model_is_saved_with_it(tmp_path):
    image = ef.keras.Input((1, 1, 3), dtype="uint8")
    ef.keras.Model(image, applications.resnet50.preprocess_input(image)).save(tmp_path / "a.keras")
    result = ef.keras.models.load_model(tmp_path / "a.keras")(np.uint8([[[[10, 20, 30]]]]))
    np.testing.assert_allclose(np.ravel(result), [30 - 103.939, 20 - 116.779, 10 - 123.68], 1e-6)


def test_a_random_crop_is_any_window_in_training_and_the_middle_otherwise():
    image = np.arange(12, dtype=np.float32).reshape(3, 4, 1)
    crop = layers.RandomCrop(2, 2, seed=0)
    windows = {tuple(np.ravel(crop(image))) for _ in range(60)}
    assert windows == {(n, n + 1, n + 4, n + 5) for n in (0, 1, 2, 4, 5, 6)}
    np.testing.assert_array_equal(layers.RandomCrop(3, 2)(image, training=False), image[:, 1:3])


def test_the_layers_of_convnext_and_inception_resnet_scale_a_residual():
    x = np.ones((50, 2), np.float32)
    scaling = layers.residual_scaling
    residual = scaling.LayerScale(3.0, 2)(x)
    np.testing.assert_array_equal(scaling.CustomScaleLayer(0.5)([x, residual]), x * 2.5)
    rows = scaling.StochasticDepth(0.5)(x, training=True).numpy()
    assert set(map(tuple, rows)) == {(0, 0), (2, 2)}
