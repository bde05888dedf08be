import numpy as np
import pytest

import edgeflow as ef

X = np.random.default_rng(0).normal(size=(12, 4)).astype(np.float32)
ROWS = [ef.TensorSpec((None, 4), ef.float32, name="x")]


def network():
    ef.random.set_seed(0)
    layers = ef.keras.layers
    return ef.keras.Sequential(
        [
            ef.keras.Input((4,), name="features"),
            layers.Dense(8, name="first"),
            layers.BatchNormalization(name="norm"),
            layers.Dense(8, activation="tanh", name="second"),
            layers.Dense(3, name="third"),
        ]
    )


def test_a_keras_model_keeps_its_names_and_a_free_batch(tmp_path):
    model = network()
    interpreter = ef.Interpreter(ef.convert(model, tmp_path / "m.eflow").path)
    assert [x.name for x in (*interpreter.inputs, *interpreter.outputs)] == ["features", "third"]
    np.testing.assert_allclose(interpreter(X[:5]), model(X[:5]), atol=1e-5)
    dataset = ef.data.Dataset.from_tensor_slices((X, np.arange(12) % 3)).batch(5)
    report = ef.verify(model, tmp_path / "m.eflow", dataset)
    assert (report.passed, report.reference, report.samples) == (True, "the eager trainer", 12)
    with pytest.raises(ValueError, match="never ends"):
        ef.verify(model, tmp_path / "m.eflow", dataset.repeat())
    assert report.outputs[0].accuracy_after == np.mean(
        model(X).numpy().argmax(1) == np.arange(12) % 3
    )


@pytest.mark.parametrize("name", ["first", "second", "third"])
def test_a_weight_that_changed_is_traced_to_the_users_layer(tmp_path, name):
    model = network()
    ef.convert(model, tmp_path / "m.eflow")
    model.get_layer(name).kernel.assign(model.get_layer(name).kernel * 1.01)
    assert ef.verify(model, tmp_path / "m.eflow", X).culprit == name


@pytest.mark.parametrize("mode", ["int8", "dynamic"])
def test_a_dense_layer_with_an_outlier_is_blamed_and_not_the_one_that_suffers(tmp_path, mode):
    ef.random.set_seed(0)
    dense = ef.keras.layers.Dense
    maker, user = dense(32, activation="relu", name="maker"), dense(32, name="user")
    model = ef.keras.Sequential([ef.keras.Input((4,)), dense(32, "relu"), maker, user])
    factors = np.where(np.arange(32) == 5, 300, 1).astype(np.float32)
    maker.kernel.assign(abs(maker.kernel) * factors)
    user.kernel.assign(user.kernel / factors[:, None])
    options = {"calibration": X} if mode == "int8" else {}
    ef.convert(model, tmp_path / "m.eflow", quantize=mode, equalize=False, **options)
    report = ef.verify(model, tmp_path / "m.eflow", X)
    assert report.culprit == "maker" and "channel 5" in report.advice[0]


def test_a_layer_that_was_folded_into_the_next_can_be_read(tmp_path):
    model = network()
    path = ef.convert(model, tmp_path / "m.eflow").path
    found = ef.read_tensors(path, {"features": X}, ["first"], source=model)
    np.testing.assert_allclose(found["first"], model.get_layer("first")(X), atol=1e-6)


def test_a_keras_file_converts_whatever_its_extension(tmp_path):
    network().save(tmp_path / "m.keras")
    path = (tmp_path / "m.keras").rename(tmp_path / "m.onnx")
    assert ef.verify(path, ef.convert(path, tmp_path / "m.eflow").path).passed


def test_signatures_share_state_and_verifying_leaves_the_variables_as_they_were(tmp_path):
    total = ef.Variable(np.zeros(4, np.float32), name="total")

    @ef.function(input_signature=ROWS)
    def add(x):
        total.assign_add(ef.reduce_sum(x, 0))
        return {"sum": total + 0}

    functions = {"add": add, "shift": ef.function(lambda x: x + total, input_signature=ROWS)}
    interpreter = ef.Interpreter(ef.convert(functions, tmp_path / "m.eflow").path)
    interpreter.run({"x": X}, signature="add")
    (shifted,) = interpreter.run({"x": X}, signature="shift").values()
    np.testing.assert_allclose(shifted, X + X.sum(0), atol=1e-5)
    for data in (None, {"add": [X, X], "shift": X}):
        report = ef.verify(functions, tmp_path / "m.eflow", data)
        assert report.passed
        assert [y.signature for y in report.outputs] == ["add", "shift"]
    assert '"shift" is unverified' in str(ef.verify(functions, tmp_path / "m.eflow", X))
    assert not total.numpy().any()


def test_an_output_named_onnx_is_onnx(tmp_path):
    import onnxruntime

    model = network()
    ef.convert(model, tmp_path / "m.onnx")
    (scores,) = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(None, {"features": X})
    np.testing.assert_allclose(scores, model(X), atol=1e-5)


@pytest.mark.parametrize("source", [lambda x: x, ef.function(lambda x: x)])
def test_a_function_without_input_types_is_told_how_to_get_them(tmp_path, source):
    with pytest.raises(ef.ConversionError, match="input_signature"):
        ef.convert(source, tmp_path / "m.eflow")
    assert not list(tmp_path.iterdir())
