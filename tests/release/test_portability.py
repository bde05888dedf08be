"""What differs on Windows. tests/devices/test_windows_python.py runs this file there too."""

import ast
import gc
import importlib
import os
import pkgutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import edgeflow as ef
from edgeflow_converter.base.atomic import atomic_file, atomic_path
from edgeflow_converter.serialization import read_program
from edgeflow_runtime.paths import split_scheme, stays_inside
from support.device_models import cnn_model, sample_model
from support.small_models import images

ROOT = Path(__file__).parents[2]
FOLDERS = ROOT / "edgeflow", ROOT / "converter", ROOT / "runtime/python", ROOT / "runtime/schema"
COMMAND = sys.executable, "-c", "from edgeflow.cli import main; main()"
# What has an `open` that gives no text.
BINARY_OPENERS = {"Image", "archive", "os"}


def leaves_encoding_to_the_locale(call):
    name = getattr(call.func, "attr", None) or getattr(call.func, "id", None)
    owner = ast.unparse(call.func).rpartition(".")[0]
    words = [x.value for x in call.args if isinstance(x, ast.Constant) and isinstance(x.value, str)]
    keywords = {keyword.arg for keyword in call.keywords}
    if "encoding" in keywords or any(word.startswith("utf-") for word in words):
        return False
    if name in ("read_text", "write_text"):
        return bool(owner)
    if name in ("open", "fdopen") and (name == "fdopen" or owner not in BINARY_OPENERS):
        return not any("b" in word and len(word) <= 3 for word in words)
    return name == "TextIOWrapper" or (owner == "subprocess" and "text" in keywords)


def calls_in(source):
    return [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Call)]


def test_text_files_are_opened_with_an_encoding():
    wrong = 'open(p); p.open("a"); p.read_text(); subprocess.run(c, text=True)'
    assert all(map(leaves_encoding_to_the_locale, calls_in(wrong)))
    found = [
        f"{path.relative_to(ROOT)}:{call.lineno}"
        for folder in FOLDERS
        for path in folder.rglob("*.py")
        if "open(" in (source := path.read_text("utf-8")) or "_text(" in source or "text=" in source
        for call in calls_in(source)
        if leaves_encoding_to_the_locale(call)
    ]
    assert found == []


@pytest.mark.skipif(sys.platform != "win32", reason="the other tests import everything here")
@pytest.mark.parametrize("package", ["edgeflow", "edgeflow_converter", "edgeflow_runtime"])
def test_every_module_imports_unless_it_needs_an_extra(package):
    extras = {"jax", "mpi4py", "tensorflow", "timm", "torch", "transformers", "huggingface_hub"}
    paths = importlib.import_module(package).__path__
    for module in pkgutil.walk_packages(paths, f"{package}.", onerror=lambda name: None):
        if module.name.endswith(".__main__"):
            continue
        try:
            importlib.import_module(module.name)
        except ImportError as error:
            assert (error.__context__ or error).name in extras, module.name


@pytest.mark.parametrize("load", [ef.Interpreter, read_program])
def test_a_model_in_use_can_be_replaced(load, tmp_path):
    path = tmp_path / "модель.eflow"
    path.write_bytes(cnn_model())
    user = load(path)
    with atomic_file(path) as file:
        file.write(sample_model())
    assert path.read_bytes() == sample_model()
    if load is ef.Interpreter:
        assert user(images(1)).tobytes() == ef.Interpreter(cnn_model())(images(1)).tobytes()
    del user
    gc.collect()
    assert list(tmp_path.iterdir()) == [path]


def test_a_failed_write_leaves_nothing_though_the_file_was_mapped(tmp_path):
    with pytest.raises(KeyError), atomic_path(tmp_path / "model.eflow") as temporary:
        temporary.write_bytes(cnn_model())
        user = ef.Interpreter(temporary)
        raise KeyError
    del user
    assert list(tmp_path.iterdir()) == []


@pytest.mark.skipif(sys.platform != "win32", reason="only Windows lets a reader forbid it")
def test_a_file_that_another_program_holds_is_kept_and_named(tmp_path):
    path = tmp_path / "held.txt"
    path.write_bytes(b"old")
    with path.open("rb"), pytest.raises(PermissionError) as raised, atomic_file(path) as file:
        file.write(b"new")
    assert raised.value.filename == str(path)
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"old"]


@pytest.mark.parametrize("path", [r"C:\models\a.eflow", "c://a", r"\\server\a", r"\\?\C:\a"])
def test_a_drive_is_no_scheme(path):
    assert split_scheme(path) == (None, path)


def test_a_path_from_a_file_leaves_its_folder_on_no_system():
    outside = ["/a", r"\a", "C:a", "C:/a", r"\\server\share\a", "../a", r"a\..\..\b"]
    assert not any(map(stays_inside, outside))
    assert all(map(stays_inside, ["", "a", "a/b", r"a\b", "..a"]))


def test_the_command_takes_its_arguments_as_they_are_and_prints_any_letter(tmp_path):
    (tmp_path / "数 x.eflow").write_bytes(sample_model())
    environment = os.environ | {"LC_ALL": "C.UTF-8"}
    command = [*COMMAND, "inspect", "数*"]
    result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True)
    assert result.returncode == 2 and "数*" in result.stderr.decode()


def test_the_command_is_quiet_when_its_reader_has_left(tmp_path):
    (tmp_path / "cnn.eflow").write_bytes(cnn_model())
    np.save(tmp_path / "x.npy", images(1))
    reading, writing = os.pipe()
    os.close(reading)
    command = [*COMMAND, "run", "cnn.eflow", "x.npy"]
    result = subprocess.run(command, cwd=tmp_path, stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert result.returncode in (1, 141) and result.stderr == b""
