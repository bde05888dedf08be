"""TensorFlow Lite's usual scripts, and its own interpreter as the reference for .tflite files."""

from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter as LiteRT

import edgeflow as tf
from support.keras_layers import seeded

TFLITE = Path(__file__).parents[1] / "converter" / "tflite" / "fixtures"
IMAGES = np.random.RandomState(0).uniform(0, 1, (40, 8, 8, 1)).astype(np.float32)


@pytest.fixture(scope="module")
def model():
    tf.random.set_seed(0)
    layers = tf.keras.layers
    hidden = [layers.Conv2D(16, 3, activation="relu"), layers.Flatten(), layers.Dense(64, "relu")]
    image, scores = tf.keras.Input((8, 8, 1), name="image"), layers.Dense(3, name="scores")
    return tf.keras.Sequential([image, *hidden, scores])


def representative_dataset():
    for image in tf.data.Dataset.from_tensor_slices(IMAGES).batch(1).take(40):
        yield [image]


def converted(model, target_spec=(), **settings):
    converter = tf.lite.TFLiteConverter.from_keras_model(model)
    vars(converter).update(settings)
    vars(converter.target_spec).update(target_spec)
    return converter.convert()


def invoked(interpreter, *inputs):
    for details, x in zip(interpreter.get_input_details(), inputs, strict=True):
        interpreter.set_tensor(details["index"], x)
    interpreter.invoke()
    return [interpreter.get_tensor(y["index"]) for y in interpreter.get_output_details()]


def test_convert_write_and_run(model, tmp_path):
    (tmp_path / "model.tflite").write_bytes(converted(model))
    interpreter = tf.lite.Interpreter(model_path=str(tmp_path / "model.tflite"), num_threads=1)
    interpreter.allocate_tensors()
    (image,), (scores,) = interpreter.get_input_details(), interpreter.get_output_details()
    assert (image["name"], image["dtype"], image["quantization"]) == ("image", np.float32, (0, 0))
    assert image["shape"].tolist() == [1, 8, 8, 1]
    assert scores["shape_signature"].tolist() == [-1, 3]
    interpreter.tensor(image["index"])()[0] = IMAGES[3]
    interpreter.invoke()
    np.testing.assert_allclose(interpreter.tensor(scores["index"])(), model(IMAGES[3:4]), 0, 1e-5)


def test_the_batch_changes_with_or_without_a_resize(model):
    interpreter = tf.lite.Interpreter(model_content=converted(model))
    interpreter.resize_tensor_input(0, [5, 8, 8, 1])
    interpreter.allocate_tensors()
    assert interpreter.get_output_details()[0]["shape"].tolist() == [5, 3]
    for batch in IMAGES[:5], IMAGES[:2]:
        np.testing.assert_allclose(invoked(interpreter, batch)[0], model(batch), 0, 1e-5)


def test_an_input_is_copied_when_it_is_set(model):
    interpreter, image = tf.lite.Interpreter(model_content=converted(model)), IMAGES[:1].copy()
    interpreter.set_tensor(0, image)
    image[...] = 0
    np.testing.assert_array_equal(interpreter.get_tensor(0), IMAGES[:1])


@pytest.mark.parametrize(
    ("settings", "size", "error"),
    [
        ({"target_spec": {"supported_types": [tf.float16]}}, 0.55, 2e-3),
        ({}, 0.33, 3e-2),
        ({"representative_dataset": representative_dataset}, 0.33, 5e-2),
    ],
    ids=["float16", "dynamic range", "calibrated"],
)
def test_optimizations_quantize(model, settings, size, error):
    content = converted(model, optimizations=[tf.lite.Optimize.DEFAULT], **settings)
    assert len(content) < size * len(converted(model))
    (scores,), expected = invoked(tf.lite.Interpreter(model_content=content), IMAGES), model(IMAGES)
    assert 0 < np.abs(scores - expected).max() < error * np.abs(expected).max()


@pytest.mark.parametrize("dtype", [tf.int8, tf.uint8])
def test_full_integer_quantization(model, dtype):
    content = converted(
        model,
        {"supported_ops": [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]},
        optimizations=[tf.lite.Optimize.DEFAULT],
        representative_dataset=representative_dataset,
        inference_input_type=dtype,
        inference_output_type=dtype,
    )
    interpreter = tf.lite.Interpreter(model_content=content)
    (image,), (scores,) = interpreter.get_input_details(), interpreter.get_output_details()
    assert image["dtype"] == scores["dtype"] == dtype
    scale, zero_point = image["quantization"]
    steps = np.clip(np.rint(IMAGES / scale) + zero_point, np.iinfo(dtype).min, np.iinfo(dtype).max)
    scale, zero_point = scores["quantization"]
    results = (invoked(interpreter, steps.astype(dtype))[0].astype(float) - zero_point) * scale
    np.testing.assert_allclose(results, model(IMAGES), 0, 0.05 * np.abs(model(IMAGES)).max())


def test_signatures_keep_their_names_and_order():
    a, b = tf.keras.Input((None, 2), name="z"), tf.keras.Input((3,), name="a")
    outputs = {"late": tf.keras.layers.LSTM(2)(a), "early": tf.keras.layers.Dense(1)(b)}
    model = seeded(tf.keras.Model([a, b], outputs))
    interpreter = tf.lite.Interpreter(model_content=converted(model))
    ends = {"inputs": ["z", "a"], "outputs": ["late", "early"]}
    assert interpreter.get_signature_list() == {"serving_default": ends}
    inputs = {"z": IMAGES[:3, :5, :2, 0], "a": IMAGES[:3, 0, :3, 0]}
    results = interpreter.get_signature_runner()(**inputs)
    for name, expected in model(inputs).items():
        np.testing.assert_allclose(results[name], expected, 0, 1e-5)


def test_concrete_functions_share_their_variables():
    total = tf.Variable(1.0)

    @tf.function(input_signature=[tf.TensorSpec([None])])
    def add(x):
        return {"total": total.assign_add(tf.reduce_sum(x))}

    @tf.function
    def scale(x):
        return {"scaled": x * total}

    functions = [add.get_concrete_function(), scale.get_concrete_function(tf.TensorSpec([]))]
    content = tf.lite.TFLiteConverter.from_concrete_functions(functions).convert()
    interpreter = tf.lite.Interpreter(model_content=content)
    assert interpreter.get_output_details()[0]["shape"].size == 0
    assert interpreter.get_signature_runner("add")(x=np.float32([2, 3])) == {"total": 6}
    assert interpreter.get_signature_runner("scale")(x=np.float32(2)) == {"scaled": 12}
    interpreter.reset_all_variables()
    assert interpreter.get_signature_runner("scale")(x=np.float32(2)) == {"scaled": 2}
    with pytest.raises(ValueError, match="choose one of the signatures add, scale"):
        interpreter.get_signature_runner()


def described(interpreter):
    details = interpreter.get_input_details() + interpreter.get_output_details()
    keys = "name", "index", "dtype", "quantization", "shape"
    return [[np.array(each[key]).tolist() for key in keys] for each in details]


# The int8 model's output moves in steps of 0.000603.
@pytest.mark.parametrize(
    ("name", "batch", "error"), [("int8", 0, 6.1e-4), ("int8", 3, 6.1e-4), ("recurrent", 0, 1e-5)]
)
def test_a_tflite_file_is_described_and_run_as_by_its_own_interpreter(name, batch, error):
    ours, theirs = (kind(str(TFLITE / f"{name}.tflite")) for kind in (tf.lite.Interpreter, LiteRT))
    for interpreter in ours, theirs:
        for x in interpreter.get_input_details() if batch else ():
            interpreter.resize_tensor_input(x["index"], [batch, *x["shape"][1:]])
        interpreter.allocate_tensors()
    assert described(ours) == described(theirs)
    random = np.random.RandomState(0)
    inputs = [random.uniform(0, 5, x["shape"]).astype(x["dtype"]) for x in ours.get_input_details()]
    for y, expected in zip(invoked(ours, *inputs), invoked(theirs, *inputs), strict=True):
        np.testing.assert_allclose(y, expected, 0, error)


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda it: it.set_tensor(0, IMAGES[0]), "Add a batch axis"),
        (lambda it: it.set_tensor(1, IMAGES), r"not an input; the inputs are \[0\]"),
        (lambda it: it.get_tensor(7), "neither an input nor an output"),
        (lambda it: it.resize_tensor_input(0, [1, 9, 9, 1]), r"cannot become \[1, 9, 9, 1\]"),
        (lambda it: it.get_signature_runner("serve"), 'it has "serving_default"'),
        (lambda it: tf.lite.Interpreter(), "either model_path or model_content"),
    ],
)
def test_misuse_is_explained(model, misuse, message):
    with pytest.raises(ValueError, match=message):
        misuse(tf.lite.Interpreter(model_content=converted(model)))


def test_integers_without_data_are_refused(model):
    with pytest.raises(ValueError, match="need a representative_dataset"):
        converted(model, optimizations=[tf.lite.Optimize.DEFAULT], inference_input_type=tf.int8)


def test_convert_warns_once_that_its_bytes_are_not_tflites(model):
    tf.lite.converter._warn_once_of_format.cache_clear()
    with pytest.warns(UserWarning, match="not on TensorFlow Lite's") as caught:
        contents = [converted(model), converted(model)]
    assert (len(caught), len(contents)) == (1, 2)


def test_version_1_has_the_converter_and_any_resolver_gives_the_same(model):
    lite = tf.compat.v1.lite
    converter = lite.TFLiteConverter.from_keras_model(model)
    converter.optimizations = [lite.Optimize.DEFAULT]
    converter.representative_dataset = representative_dataset
    converter.inference_input_type = lite.constants.QUANTIZED_UINT8
    content, pixels = converter.convert(), (IMAGES[:1] * 255).astype(np.uint8)
    expected = invoked(lite.Interpreter(model_content=content), pixels)
    for kind in tf.lite.experimental.OpResolverType:
        interpreter = lite.Interpreter(model_content=content, experimental_op_resolver_type=kind)
        np.testing.assert_array_equal(invoked(interpreter, pixels), expected)
    with pytest.raises(ValueError, match="OpResolverType"):
        lite.Interpreter(model_content=content, experimental_op_resolver_type="fast")
