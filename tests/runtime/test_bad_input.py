"""What the Python interpreter accepts, and what it says of the rest."""

from pathlib import Path

import numpy as np
import pytest

from edgeflow_converter import convert
from edgeflow_converter.conversion import compile_program
from edgeflow_converter.importers.registry import load_source
from edgeflow_converter.serialization import container
from edgeflow_runtime import InputError, Interpreter, ModelError
from support import small_models as models

X = np.arange(6, dtype=np.float32).reshape(2, 3)


@pytest.fixture
def model(tmp_path):
    return convert(models.affine(), tmp_path / "модель 1.bin").path


@pytest.mark.parametrize(
    "given",
    [
        X.astype(np.float64),
        X.tolist(),
        X.astype(">f4"),
        X.astype(np.int64),
        np.asfortranarray(X),
        np.repeat(X, 2, axis=1)[:, ::2],
        X[::-1].copy()[::-1],
        np.frombuffer(b"\0" + X.tobytes(), np.float32, offset=1).reshape(2, 3),
    ],
)
def test_any_array_of_the_same_numbers_gives_the_same_result(model, given):
    assert Interpreter(model)(given).tolist() == (2 * X + 1).tolist()


@pytest.mark.parametrize(
    ("feeds", "message"),
    [
        ({"z": X}, 'no input "z"; it has "x"'),
        ({}, 'missing input "x"'),
        ({"x": X[0]}, "Add a batch axis"),
        ({"x": X.T}, r"float32\[batch, 3\], not float32\[3, 2\]"),
        ({"x": [[1, 2, 3], [4]]}, "not an array of numbers"),
        ({"x": [["1", "2", "3"]]}, "not of type"),
        ({"x": X * 1j}, "complex"),
        ({"x": np.full((1, 3), 1e39)}, "cannot hold 1e"),
        (X, "takes a dict"),
    ],
)
def test_a_wrong_input_is_named_and_the_interpreter_goes_on_working(model, feeds, message):
    interpreter = Interpreter(model)
    with pytest.raises(InputError, match=message):
        interpreter.run(feeds)
    assert interpreter(X[:1]).tolist() == [[1, 3, 5]]


def test_fractions_are_never_cut_to_fit_an_integer_input(tmp_path):
    interpreter = Interpreter(convert(models.lookup(), tmp_path / "m.eflow").path)
    with pytest.raises(InputError, match=r"cannot hold 1\.5"):
        interpreter([[1.5]], [[1]])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda _: b"", "empty"),
        (lambda file: file[:-1], "cut short"),
        (lambda file: file[:20], "cut short"),
        (lambda _: models.affine().SerializeToString(), "edgeflow convert"),
        (lambda _: b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "Git LFS"),
    ],
)
def test_a_file_that_is_not_a_whole_model_is_refused_with_its_name(model, change, message):
    model.write_bytes(change(model.read_bytes()))
    with pytest.raises(ModelError, match=f"{model.name}.*{message}"):
        Interpreter(model)


def test_a_missing_file_and_a_folder_are_refused(tmp_path):
    for path, message in ((tmp_path / "none", "No such file"), (Path(tmp_path), "folder")):
        with pytest.raises(ModelError, match=message):
            Interpreter(path)


def test_a_file_of_a_later_format_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(container, "FORMAT_VERSION", container.FORMAT_VERSION + 1)
    path = tmp_path / "m.eflow"
    path.write_bytes(compile_program(load_source(models.affine())))
    with pytest.raises(ModelError, match="newer"):
        Interpreter(path)
