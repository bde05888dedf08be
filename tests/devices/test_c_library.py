"""The libraries as a C project gets them, and the interpreter as a Python package of its own."""

import re
import shutil
import sys
import venv
from pathlib import Path

import numpy as np
import pytest

import edgeflow_runtime
from support import pipeline_cases
from support.conversations import tiny_model
from support.device_models import cnn_model
from support.native_builds import RUNTIME, build, run
from support.small_models import images

HEADER = RUNTIME / "include" / "edgeflow.h"


def test_a_c_project_finds_and_links_both_installed_libraries(tmp_path):
    prefix, folder = tmp_path / "installed here", tmp_path / "build"
    run("cmake", "--install", build("native"), "--prefix", prefix)
    warnings = "-DCMAKE_C_FLAGS=-std=c99 -pedantic -Wall -Wextra -Werror"
    run(
        "cmake",
        "-S",
        RUNTIME / "examples/c",
        "-B",
        folder,
        f"-DCMAKE_PREFIX_PATH={prefix}",
        warnings,
    )
    run("cmake", "--build", folder)
    (tmp_path / "model").write_bytes(cnn_model())
    (tmp_path / "input").write_bytes(images(1).tobytes())
    (scores,) = edgeflow_runtime.Interpreter(cnn_model())(images(1))
    for program in ("classify", "classify_static"):
        printed = run(folder / program, "model", "input", cwd=tmp_path)
        assert printed == f"class {scores.argmax()}, score {scores.max():g}\n"
    assert edgeflow_runtime.__version__ in run(prefix / "bin/edgeflow-run", "--version")

    (tmp_path / "model").write_bytes(tiny_model())
    messages = [{"role": "user", "content": "Hello"}]
    reply = "".join(edgeflow_runtime.Generator(tiny_model()).chat(messages, max_tokens=256))
    printed = run(folder / "reply", "model", "Hello", cwd=tmp_path)
    assert printed.splitlines() == f"{reply}\n".splitlines()

    classifier, frame, encoder = pipeline_cases.prepare_examples(tmp_path)
    with frame.open("rb") as pixels:
        label = run(folder / "label", classifier, stdin=pixels)
    pipeline_cases.check_examples(label, run(folder / "embed", encoder, pipeline_cases.SENTENCE))


def test_the_shared_library_exports_the_header_and_nothing_else():
    listing = run("nm", "-D", "--defined-only", build("native") / "libedgeflow.so")
    declared = re.findall(r"^EF_API [^(]*\b(ef_\w+)\(", HEADER.read_text(), re.MULTILINE)
    assert {line.split()[-1] for line in listing.splitlines()} == set(declared)


@pytest.mark.slow
def test_the_interpreter_installs_alone(tmp_path):
    source = shutil.copytree(
        RUNTIME, tmp_path / "runtime", ignore=shutil.ignore_patterns("build", "*.so")
    )
    venv.create(tmp_path / "environment", with_pip=True)
    python = tmp_path / "environment/bin" / Path(sys.executable).name
    run(python, "-m", "pip", "install", source)
    (tmp_path / "model.eflow").write_bytes(cnn_model("int8"))
    np.save(tmp_path / "x.npy", images(3))
    script = (
        "import numpy as np, edgeflow_runtime as runtime;"
        "np.save('y.npy', runtime.Interpreter('model.eflow')(np.load('x.npy')))"
    )
    run(python, "-I", "-c", script, cwd=tmp_path)
    wanted = edgeflow_runtime.Interpreter(cnn_model("int8"))(images(3))
    assert np.load(tmp_path / "y.npy").tobytes() == wanted.tobytes()
    installed = {line.split("==")[0] for line in run(python, "-m", "pip", "freeze").splitlines()}
    assert {name.split()[0] for name in installed} == {"edgeflow-runtime", "numpy"}
