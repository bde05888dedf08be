"""Files that Keras wrote (see files/make.py), and files that are unsafe or damaged."""

import io
import json
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pytest

import edgeflow as ef
from edgeflow.keras.engine import configuration
from edgeflow.keras.models import load_model

FILES = Path(__file__).parent / "files"
MODELS = [
    "cnn.keras", "cnn.h5", "lstm.keras", "attention.keras", "transfer.keras", "transfer.h5",
    "transfer_keras_2.h5", "text.keras", "text_keras_2.h5", "training.keras",
]  # fmt: skip


def recorded(name):
    return dict(np.load((FILES / name).with_suffix(".npz")))


@pytest.mark.parametrize("name", MODELS)
def test_a_file_loads_converts_and_is_saved_again_with_the_outputs_of_keras(name, tmp_path):
    data, model = recorded(name), load_model(FILES / name)
    ef.convert(FILES / name, tmp_path / "model.eflow")
    model.save(again := tmp_path / name)
    for run in model, load_model(again):
        np.testing.assert_allclose(run(data["x"], training=False), data["y"], 0, 1e-5)
    y = ef.Interpreter(tmp_path / "model.eflow")(data["x"])
    np.testing.assert_allclose(y, data["y"], 0, 1e-5)


@pytest.mark.slow  # Keras takes ten seconds to start
@pytest.mark.parametrize("name", MODELS)
def test_keras_itself_agrees_with_the_conversion(name, tmp_path):
    ef.convert(FILES / name, tmp_path / "model.eflow")
    assert ef.verify(FILES / name, tmp_path / "model.eflow", recorded(name)["x"]).passed


def lstm_by_its_definition(x, kernel, recurrent_kernel, bias, dense_kernel, dense_bias):
    h = c = np.zeros((len(x), len(recurrent_kernel)))
    for step in x.swapaxes(0, 1):
        i, f, g, o = np.split(step @ kernel + h @ recurrent_kernel + bias, 4, -1)
        c = c / (1 + np.exp(-f)) + np.tanh(g) / (1 + np.exp(-i))
        h = np.tanh(c) / (1 + np.exp(-o))
    scores = np.exp(h @ dense_kernel + dense_bias)
    return scores / scores.sum(-1, keepdims=True)


def test_the_lstm_runs_at_any_batch_and_length(tmp_path):
    ef.convert(FILES / "lstm.keras", tmp_path / "lstm.eflow")
    interpreter, model = ef.Interpreter(tmp_path / "lstm.eflow"), load_model(FILES / "lstm.keras")
    assert interpreter.inputs[0].name == "sequence"
    for batch, length in (1, 1), (7, 2), (2, 300), (33, 17):
        x = np.random.RandomState(0).standard_normal((batch, length, 4)).astype(np.float32)
        expected = lstm_by_its_definition(x, *model.get_weights())
        np.testing.assert_allclose(interpreter(x), expected, 0, 1e-5)


def test_the_lstm_converts_to_int8(tmp_path):
    x = np.random.RandomState(0).standard_normal((200, 9, 4)).astype(np.float32)
    path = tmp_path / "lstm.eflow"
    ef.convert(FILES / "lstm.keras", path, quantize="int8", calibration=x[:100])
    assert ef.verify(FILES / "lstm.keras", path, x[100:, :6]).passed
    data = recorded("lstm")
    assert 1e-6 < np.abs(ef.Interpreter(path)(data["x"]) - data["y"]).max() < 0.02


@pytest.mark.parametrize("weights_alone", [False, True])
def test_training_goes_on_from_the_optimizer_of_keras(weights_alone):
    data, model = recorded("training"), load_model(FILES / "training.keras")
    if weights_alone:
        model.fit(data["x"], np.zeros(3), verbose=0)
        model.load_weights(FILES / "training.weights.h5")
    history = model.fit(data["x"], np.arange(3), epochs=3, verbose=0)
    assert list(history.history) == ["loss", "acc"]
    np.testing.assert_allclose(model(data["x"]), data["after"], 0, 1e-5)


@pytest.mark.parametrize("name", [name for name in MODELS if name.startswith("transfer")])
def test_a_model_comes_compiled_and_what_was_frozen_stays_frozen(name):
    model = load_model(FILES / name)
    before = model.get_weights()
    model.fit(recorded(name)["x"], np.array([0, 1, 1]), verbose=0)
    changed = [a.shape for a, b in zip(before, model.get_weights(), strict=True) if (a != b).any()]
    assert changed == [(64, 2), (2,)]


@pytest.mark.parametrize("name", ["lambda.keras", "lambda.h5"])
def test_code_and_unknown_layers_are_refused_by_name_and_never_run(name, tmp_path, monkeypatch):
    """The Lambda would make a file here."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delitem(configuration._builtins["keras.layers"], "AlphaDropout")
    both = r'(?s)"marker": a Lambda holds Python code.*"odd": the class AlphaDropout is unknown'
    with pytest.raises(ValueError, match=both):
        load_model(FILES / name, safe_mode=False)
    with pytest.raises(ef.ConversionError, match=both):
        ef.convert(FILES / name, "model.eflow")
    assert not list(tmp_path.iterdir())


def rewritten(folder, member, change):
    with (
        zipfile.ZipFile(FILES / "cnn.keras") as old,
        zipfile.ZipFile(folder / "changed.keras", "w", zipfile.ZIP_DEFLATED) as new,
    ):
        for name in old.namelist():
            new.writestr(name, change(old.read(name)) if name == member else old.read(name))
    return folder / "changed.keras"


def with_last_layer(folder, change):
    def changed(content):
        config = json.loads(content)
        change(config["config"]["layers"][-1])
        return json.dumps(config)

    return rewritten(folder, "config.json", changed)


def function(module, name):
    return {"module": module, "class_name": "function", "config": name, "registered_name": name}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda x: x.update(module="pathlib", class_name="Path"), "the class Path is unknown"),
        (lambda x: x.update(module="mine"), "the class Dense is unknown"),
        (lambda x: x["config"].update(activation=function("builtins", "print")), '"print" is unk'),
        (lambda x: x["config"].update(lora_rank=4), "does not support lora_rank=4"),
        (lambda x: x["config"].update(units=10**12), "is not among the stored weights"),
        (lambda x: x["config"].update(units=9), r"has the shape \(64, 10\), not \(64, 9\)"),
        (lambda x: x["config"].update(use_bias=False), "layers/dense/vars/1 is extra"),
    ],
)
def test_a_config_that_cannot_be_honoured_is_refused(tmp_path, change, message):
    with pytest.raises(ValueError, match=message):
        load_model(with_last_layer(tmp_path, change))


def test_the_json_of_early_keras_2_is_a_list_of_layers():
    dense = {"name": "a", "units": 1, "batch_input_shape": [None, 1], "activation": "hard_sigmoid"}
    layers = [{"class_name": "Dense", "config": dense}]
    stored = {"class_name": "Sequential", "config": layers, "keras_version": "2.1.6"}
    model = ef.keras.models.model_from_json(json.dumps(stored))
    model.set_weights([[[1]], [0]])
    assert float(model(np.ones((1, 1)))[0, 0]) == pytest.approx(0.2 * 1 + 0.5)


def test_a_tensorflow_function_that_we_lack_is_refused_by_name(tmp_path):
    path = tmp_path / "changed.h5"
    path.write_bytes((FILES / "transfer_keras_2.h5").read_bytes())
    with h5py.File(path, "r+") as file:
        config = file.attrs["model_config"]
        file.attrs["model_config"] = config.replace('"math.truediv"', '"io.write_file"')
    with pytest.raises(ValueError, match=r"tf\.io\.write_file is not supported"):
        load_model(path)


def test_an_archive_that_would_expand_beyond_reason_is_not_unpacked(tmp_path):
    path = rewritten(tmp_path, "config.json", lambda content: content + b" " * (65 << 20))
    with pytest.raises(ValueError, match=r"config.json would expand to 68,1\d\d,\d\d\d bytes"):
        load_model(path)


@pytest.mark.parametrize(
    ("add", "message"),
    [
        (lambda f: f.create_dataset("x", (1 << 36,), "f4", chunks=(8,)), "weights would expand"),
        (lambda f: f.update(x=h5py.ExternalLink("other.h5", "x")), "x is a link"),
        (lambda f: f.create_dataset("x", (1,), "f4", external="other"), "stored outside the file"),
    ],
)
def test_weights_that_are_not_within_the_file_are_not_read(tmp_path, add, message):
    def changed(content):
        with h5py.File(memory := io.BytesIO(content), "r+") as file:
            add(file)
        return memory.getvalue()

    with pytest.raises(ValueError, match=message):
        load_model(rewritten(tmp_path, "model.weights.h5", changed))


@pytest.mark.parametrize("name", ["cnn.keras", "cnn.h5"])
@pytest.mark.parametrize("length", [0, 3, 600, 20000])
def test_a_cut_file_is_an_error_that_names_it(tmp_path, name, length):
    (tmp_path / name).write_bytes((FILES / name).read_bytes()[:length])
    with pytest.raises(ValueError, match=f"cannot load .*{name}: it is (damaged|neither)"):
        load_model(tmp_path / name)


def test_weights_alone_are_not_a_model():
    with pytest.raises(ValueError, match="build the model, and use load_weights"):
        load_model(FILES / "training.weights.h5")
