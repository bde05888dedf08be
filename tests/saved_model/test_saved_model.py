"""Saving and loading. Names of inputs and outputs are those that TensorFlow 2.22 gives."""

import collections
import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from typer.testing import CliRunner

import edgeflow as tf
from edgeflow.cli import app

Spec, layers = tf.TensorSpec, tf.keras.layers
ROWS = np.arange(6, dtype=np.float32).reshape(2, 3) / 4


class Scale(tf.Module):
    def __init__(self, factor=2.0):
        self.factor = tf.Variable(factor, name="factor")
        self.calls = tf.Variable(0, trainable=False, name="calls")

    @tf.function
    def __call__(self, x, negated=False):
        return -x * self.factor if negated else x * self.factor

    @tf.function(input_signature=[Spec([])])
    def grow(self, amount):
        self.calls.assign_add(1)
        return self.factor.assign_add(amount)


@pytest.fixture
def reloaded(tmp_path):
    def save_and_load(module, **options):
        tf.saved_model.save(module, tmp_path / "model", **options)
        return tf.saved_model.load(tmp_path / "model")

    return save_and_load


def holding(function, *specs, **attributes):
    module = tf.Module()
    vars(module).update(attributes, f=tf.function(function, specs))
    return module


def test_a_loaded_function_picks_among_the_traces_of_earlier_calls(reloaded):
    module = Scale()
    module(tf.constant(1.0))
    module(ROWS, negated=True)
    module.__call__.get_concrete_function(x=Spec([None]))
    loaded = reloaded(module)
    assert loaded(3.0) == loaded(x=tf.constant(3.0), negated=False) == 6
    assert_array_equal(loaded([1.0, 2.0, 3.0]), [2, 4, 6])
    assert_array_equal(loaded(ROWS, True), -2 * ROWS)
    with pytest.raises(ValueError, match=r"not for \(x=float32\[2, 3\], negated=False\)"):
        loaded(ROWS)


def test_a_call_under_a_tape_or_in_another_function_counts_as_a_trace(reloaded):
    module = Scale()
    with tf.GradientTape():
        module(ROWS)
    tf.function(lambda x: module(x), [Spec([None])]).get_concrete_function()
    loaded = reloaded(module)
    assert_array_equal(loaded(ROWS), 2 * ROWS)
    assert_array_equal(loaded(ROWS[0]), 2 * ROWS[0])


def test_variables_are_attributes_that_functions_read_and_update(reloaded):
    original = Scale()
    original(tf.constant(1.0))
    loaded = reloaded(original)
    loaded.factor.assign(5.0)
    assert loaded.grow(1.0) == 6
    assert loaded(2.0) == 12
    assert loaded.signatures["serving_default"](amount=1.0)["output_0"] == 7
    assert [(v.name, v.numpy()) for v in loaded.variables] == [("factor", 7), ("calls", 2)]
    assert [v.name for v in loaded.trainable_variables] == ["factor"]
    assert original.factor.numpy() == 2


def test_nested_objects_keep_their_sharing_and_cycles(reloaded):
    root, inner, captured = tf.Module(), Scale(), tf.Variable(10.0)
    root.parts, root.by_name, inner.parent = [inner, 3, Scale(4.0)], {"a/b": inner.factor}, root
    root.table, root.number = tf.constant([1, 2]), 4
    root.total = tf.function(lambda: inner.factor + captured, [])
    loaded = reloaded(root)
    assert loaded.parts[0].factor is loaded.by_name["a/b"]
    assert loaded.parts[0].parent is loaded
    assert loaded.parts[2].grow(1.0) == 5
    loaded.parts[0].grow(1.0)
    assert loaded.total() == 13
    assert_array_equal(loaded.table, [1, 2])
    assert not hasattr(loaded, "number")
    assert not callable(loaded)


def test_variables_that_the_first_trace_makes_are_attributes(reloaded):
    class Lazy(tf.Module):
        @tf.function(input_signature=[Spec([None])])
        def __call__(self, x):
            if not hasattr(self, "bias"):
                self.bias = tf.Variable(3.0)
            return x + self.bias

    loaded = reloaded(Lazy())
    loaded.bias.assign(4.0)
    assert loaded([1.0]) == 5


def test_arguments_and_results_keep_their_structure(reloaded):
    Pair = collections.namedtuple("Pair", "low high")

    def spread(parts, *, by=None, then=None, otherwise=np.ones(1)):  # noqa: B008
        return {"pair": Pair(parts["b"] - by, parts["a"][0] * then), "nothing": None}

    module = tf.Module()
    module.spread = tf.function(spread)
    one = tf.constant(1.0)
    module.spread({"b": one, "a": [one]}, then=one, by=one)
    result = reloaded(module).spread({"a": [2.0], "b": 7.0}, by=3.0, then=5.0)
    assert (result["pair"].low, result["pair"].high, result["nothing"]) == (4, 10, None)


@pytest.mark.parametrize(
    ("function", "specs", "inputs", "outputs"),
    [
        (lambda x: (x, x), [Spec([None])], ["x"], ["output_0", "output_1"]),
        (lambda *a: a[0], [Spec([]), Spec([])], ["a_0", "a_1"], ["output_0"]),
        (
            lambda d, y: {"k": d["a"] + d["b"] + y},
            [{"a": Spec([]), "b": Spec([])}, Spec([], name="why")],
            ["d", "d_1", "why"],
            ["k"],
        ),
    ],
)
def test_signatures_have_tensorflows_names(reloaded, function, specs, inputs, outputs):
    signature = reloaded(holding(function, *specs)).signatures["serving_default"]
    positional, named = signature.structured_input_signature
    assert (positional, list(named), list(signature.structured_outputs)) == ((), inputs, outputs)
    feeds = {name: np.ones([1] * len(spec.shape), "f") for name, spec in named.items()}
    assert list(signature(**feeds)) == outputs
    with pytest.raises(TypeError, match=f'"serving_default" takes .{inputs[0]}=float32'):
        signature(wrong=1.0)


def test_signatures_that_tensorflow_refuses_are_refused(reloaded, tmp_path):
    nested = holding(lambda x: {"a": (x, x)}, Spec([]))
    with pytest.raises(ValueError, match="flat list or dict"):
        reloaded(nested, signatures=nested.f)
    with pytest.raises(ValueError, match="input_signature"):
        reloaded(tf.Module(), signatures=tf.function(lambda x: x))
    assert not (tmp_path / "model").exists()
    for module in nested, holding(lambda x: None, Spec([])):
        assert not reloaded(module).signatures


def test_gradients_pass_through_branches_and_stop_where_they_did(reloaded):
    weight = tf.Variable(3.0)

    def function(x):
        if x > 0:
            return x * weight * tf.stop_gradient(weight)
        return x * x * tf.stop_gradient(x)

    loaded = reloaded(holding(function, Spec([]), weight=weight))
    for value, expected in (2.0, [9, 6]), (-2.0, [8, 0]):
        x = tf.constant(value)
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = loaded.f(x)
        assert_array_equal(tape.gradient(y, [x, loaded.weight]), expected)


def test_a_custom_gradient_is_never_silently_replaced(reloaded):
    @tf.custom_gradient
    def clipped(x):
        return 3 * x, lambda upstream: upstream

    def gradient(loaded):
        with tf.GradientTape() as tape:
            y = loaded.f()
        assert y == 6
        return tape.gradient(y, loaded.weight)

    weight = tf.Variable(2.0)
    module = holding(lambda: clipped(weight), weight=weight)
    with pytest.raises(LookupError, match="custom_gradient"):
        gradient(reloaded(module))
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    assert gradient(reloaded(module, options=options)) == 3


def test_random_numbers_differ_from_call_to_call(reloaded):
    loaded = reloaded(holding(lambda: tf.random.uniform([4])))
    assert not np.array_equal(loaded.f(), loaded.f())


def test_what_cannot_be_saved_is_named(reloaded):
    module = Scale()
    module.length = tf.function(tf.strings.length, [Spec([], tf.string)])
    with pytest.warns(UserWarning, match="length could not be saved: it takes strings"):
        loaded = reloaded(module)
    with pytest.raises(ValueError, match="it takes strings"):
        loaded.length("text")
    with pytest.warns(UserWarning, match="without its printing"):
        reloaded(holding(lambda x: tf.print(x) or x, Spec([])))


def test_a_loaded_object_saves_again_to_the_same_folder(reloaded, tmp_path):
    module = Scale()
    module(ROWS)
    first = reloaded(module)
    first.grow(1.0)
    (tmp_path / "model" / "labels.txt").write_text("kept")
    second = reloaded(first)
    assert_array_equal(second(ROWS), 3 * ROWS)
    assert second.signatures["serving_default"](amount=1.0)["output_0"] == 4
    assert len(list((tmp_path / "model").iterdir())) == 4
    assert tf.train.load_variable(tmp_path / "model", "factor") == 3


def test_a_failed_save_leaves_the_earlier_model(reloaded, tmp_path, monkeypatch):
    def full_disk(*arguments):
        raise OSError("no space")

    reloaded(Scale())
    before = sorted((tmp_path / "model").iterdir())
    monkeypatch.setattr("edgeflow.saved_model.folder.write_program", full_disk)
    with pytest.raises(OSError, match="no space"):
        reloaded(Scale(9.0))
    assert sorted((tmp_path / "model").iterdir()) == before
    assert tf.saved_model.load(tmp_path / "model").factor.numpy() == 2


def test_other_folders_are_neither_overwritten_nor_loaded(tmp_path):
    assert not tf.saved_model.contains_saved_model(tmp_path)
    with pytest.raises(FileNotFoundError, match="no saved model"):
        tf.saved_model.load(tmp_path)
    (tmp_path / "saved_model.pb").write_bytes(b"graph")
    assert tf.saved_model.contains_saved_model(tmp_path)
    with pytest.raises(FileExistsError, match=r"saved_model\.pb"):
        tf.saved_model.save(Scale(), tmp_path)
    with pytest.raises(ValueError, match="TensorFlow's own SavedModel"):
        tf.saved_model.load(tmp_path)


@pytest.mark.parametrize("pattern", ["*.json", "*.eflow", "*.safetensors"])
def test_a_damaged_or_missing_file_is_named(reloaded, tmp_path, pattern):
    reloaded(Scale())
    (file,) = (tmp_path / "model").glob(pattern)
    content = file.read_bytes()
    flipped = content[:-1] + bytes([content[-1] ^ 1])
    changed = content.replace(b"false", b"true", 1) if pattern == "*.json" else flipped
    for damaged in content[: len(content) // 2], changed, None:
        file.unlink() if damaged is None else file.write_bytes(damaged)
        with pytest.raises((ValueError, OSError), match=file.name):
            tf.saved_model.load(tmp_path / "model")


def test_a_newer_format_asks_for_an_upgrade(tmp_path):
    (tmp_path / "edgeflow_model.json").write_text(json.dumps({"version": 2}))
    with pytest.raises(ValueError, match="upgrade"):
        tf.saved_model.load(tmp_path)


def test_options_that_cannot_be_honoured_are_refused(tmp_path):
    with pytest.raises(ValueError, match="worker"):
        tf.saved_model.LoadOptions(experimental_io_device="/job:worker")
    with pytest.raises(ValueError, match="train"):
        tf.saved_model.load(tmp_path, tags=["train"])
    with pytest.raises(ValueError, match=r"model\.onnx"):
        tf.keras.Sequential().export(tmp_path, format="onnx")


def test_an_exported_recurrent_model_runs_and_trains_at_any_size(tmp_path):
    steps = tf.keras.Input((None, 3), name="steps")
    hidden = [layers.LSTM(2), layers.BatchNormalization(), layers.Dropout(0.5)]
    model = tf.keras.Sequential([steps, *hidden, layers.Dense(1)])
    model.export(tmp_path)
    loaded = tf.saved_model.load(tmp_path)
    assert set(loaded.signatures) == {"serve", "serving_default"}
    x = np.stack([ROWS, -ROWS, ROWS * 2])
    served = loaded.signatures["serving_default"](steps=x)["output_0"]
    assert_allclose(served, model(x), atol=1e-6)

    def gradients(call, variables):
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(call(x) ** 2)
        return tape.gradient(loss, variables)

    expected = gradients(model, model.trainable_variables)
    for compiled in gradients, tf.function(gradients):
        found = compiled(loaded.serve, loaded.trainable_variables)
        for one, other in zip(found, expected, strict=True):
            assert_allclose(one, other, atol=1e-6)


def test_keras_models_have_tensorflows_names(reloaded, tmp_path):
    class Subclassed(tf.keras.Model):
        def __init__(self):
            super().__init__()
            self.dense = layers.Dense(1)

        def call(self, x):
            return self.dense(x)

    def names(loaded):
        signature = loaded.signatures["serving_default"]
        return [*signature.structured_input_signature[1], *signature.structured_outputs]

    a, b = tf.keras.Input((3,), name="a"), tf.keras.Input((3,), name="b")
    functional, subclassed = tf.keras.Model([a, b], [a - b, layers.Dense(1)(b)]), Subclassed()
    subclassed(ROWS)
    for model, inputs, exported, saved, outputs in (
        (functional, [ROWS, 3 * ROWS], ["a", "b"], ["inputs", "inputs_1"], 2),
        (subclassed, ROWS, ["args_0"], ["inputs"], 1),
    ):
        results = ["output_0", "output_1"][:outputs]
        model.export(tmp_path / "exported", verbose=False)
        assert names(tf.saved_model.load(tmp_path / "exported")) == exported + results
        loaded = reloaded(model)
        assert names(loaded) == saved + results
        assert_allclose(loaded(inputs)[0], model(inputs)[0], atol=1e-6)
    assert_array_equal(loaded.dense.kernel, subclassed.dense.kernel)


def test_an_archive_has_endpoints_and_collections(tmp_path):
    layer, archive = layers.Dropout(0.5), tf.keras.export.ExportArchive()
    archive.track(layer)
    archive.add_endpoint("infer", lambda x: layer(x), [Spec([None])])
    archive.add_endpoint("train", lambda x: layer(x, training=True), [Spec([None])])
    archive.add_variable_collection("extra", [tf.Variable(7)])
    archive.write_out(tmp_path)
    loaded, ones = tf.saved_model.load(tmp_path), np.ones(64, "f")
    assert_array_equal(loaded.signatures["serving_default"](x=ones)["output_0"], ones)
    assert set(loaded.train(ones).numpy()) == {0, 2}
    assert loaded.extra[0].numpy() == 7


def test_a_model_of_text_is_pointed_to_a_pipeline(tmp_path):
    words = layers.TextVectorization(vocabulary=["a"], output_mode="count")
    model = tf.keras.Sequential([tf.keras.Input((1,), dtype="string"), words])
    for save in model.export, lambda folder: tf.saved_model.save(model, folder):
        with pytest.raises(ValueError, match="text Pipeline"):
            save(tmp_path)


def test_a_folder_converts_to_int8_and_on_the_command_line(tmp_path):
    model = tf.keras.Sequential([tf.keras.Input((3,), name="x"), layers.Dense(4, name="scores")])
    model.export(tmp_path / "model")
    converter = tf.lite.TFLiteConverter.from_saved_model(tmp_path / "model")
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: ([row[None]] for row in ROWS)
    converter.inference_input_type = tf.int8
    (details,) = tf.lite.Interpreter(model_content=converter.convert()).get_input_details()
    assert (details["name"], details["dtype"]) == ("x", np.int8)
    file = tmp_path / "model.eflow"
    result = CliRunner().invoke(app, ["convert", str(tmp_path / "model"), "-o", str(file)])
    assert result.exit_code == 0, result.output
    assert_allclose(tf.Interpreter(file)(ROWS), model(ROWS), atol=1e-6)


def test_signatures_that_train_convert_with_shared_state(tmp_path):
    class Learner(tf.Module):
        def __init__(self):
            ones = layers.Dense(1, use_bias=False, kernel_initializer="ones")
            self.model = tf.keras.Sequential([tf.keras.Input((1,)), ones])
            self.model.compile(tf.keras.optimizers.SGD(0.25, momentum=0.5), "mse")

        @tf.function(input_signature=[Spec([None, 1]), Spec([None, 1])])
        def train(self, x, y):
            with tf.GradientTape() as tape:
                loss = tf.reduce_mean((self.model(x) - y) ** 2)
            variables = self.model.trainable_variables
            self.model.optimizer.apply(tape.gradient(loss, variables), variables)
            return {"loss": loss}

        @tf.function(input_signature=[Spec([None, 1])])
        def infer(self, x):
            return {"y": self.model(x)}

    def samples():
        yield "infer", {"x": one}
        yield "train", {"x": one, "y": one}

    learner, one = Learner(), np.ones((1, 1), "f")
    signatures = {"train": learner.train.get_concrete_function(), "infer": learner.infer}
    tf.saved_model.save(learner, tmp_path, signatures)
    from_folder = tf.lite.TFLiteConverter.from_saved_model
    interpreter = tf.lite.Interpreter(model_content=from_folder(tmp_path).convert())
    assert interpreter.get_signature_runner("train")(x=one, y=3 * one)["loss"] == 4
    assert interpreter.get_signature_runner("infer")(x=one)["y"] == 2
    converter = from_folder(tmp_path)
    converter.optimizations, converter.representative_dataset = [tf.lite.Optimize.DEFAULT], samples
    quantized = tf.lite.Interpreter(model_content=converter.convert())
    assert_allclose(quantized.get_signature_runner("infer")(x=one)["y"], 1, atol=0.01)
    alone = tf.lite.Interpreter(model_content=from_folder(tmp_path, ["infer"]).convert())
    assert alone.get_signature_list() == {"infer": {"inputs": ["x"], "outputs": ["y"]}}
    with pytest.raises(ValueError, match='no signature "serve" among train, infer'):
        from_folder(tmp_path, ["serve"])


def test_loaded_functions_convert_as_concrete_ones(reloaded):
    loaded = reloaded(holding(lambda x: x + 1, Spec([None])))
    for function in loaded.signatures["serving_default"], loaded.f.get_concrete_function(Spec([1])):
        content = tf.lite.TFLiteConverter.from_concrete_functions([function]).convert()
        assert tf.Interpreter(content)(np.ones(1, "f")) == 2


def test_a_folder_without_signatures_does_not_convert(tmp_path):
    tf.saved_model.save(tf.Module(), tmp_path / "model")
    with pytest.raises(tf.ConversionError, match="no signatures"):
        tf.convert(tmp_path / "model", tmp_path / "model.eflow")


def test_a_spec_without_a_rank_is_saved_for_each_usual_rank(reloaded, tmp_path):
    module = Scale()
    call = module.__call__.get_concrete_function(x=Spec(None))
    assert_array_equal(call(ROWS), 2 * ROWS)
    module.last = tf.function(lambda x: x[..., -1], [Spec(None)])
    for loaded in (first := reloaded(module, signatures=call)), reloaded(first):
        signature = loaded.signatures["serving_default"]
        assert signature.structured_outputs["output_0"].shape.rank is None
        for x in ROWS[0, 1], ROWS, ROWS[None, None]:
            assert_array_equal(loaded(x), 2 * x)
            assert_array_equal(signature(x=x)["output_0"], 2 * x)
        assert_array_equal(loaded.last(ROWS), ROWS[:, -1])
    with pytest.raises(tf.ConversionError, match="needs a rank"):
        tf.convert(tmp_path / "model", tmp_path / "model.eflow")


def test_tensorflows_own_folder_goes_to_its_importer(tmp_path, monkeypatch):
    (tmp_path / "saved_model.pb").write_bytes(b"graph")
    monkeypatch.setattr(
        "edgeflow_converter.importers.saved_model.importer.find_spec", lambda _: None
    )
    with pytest.raises(tf.ConversionError, match="pip install tensorflow"):
        tf.lite.TFLiteConverter.from_saved_model(tmp_path)
