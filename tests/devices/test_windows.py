"""The Windows build, under wine, and its options as Clang's MSVC-style driver reads them."""

import json
import re
import shlex

import numpy as np
import pytest

from edgeflow_runtime import Interpreter
from support import conversations, pipeline_cases
from support.device_models import (
    cnn_model,
    published_job,
    published_models,
    sample_model,
    small_jobs,
)
from support.instruction_sets import INSTRUCTION_SETS
from support.native_builds import RUNTIME, build, run
from support.small_models import images
from support.toolchains import require
from support.wine import Windows

pytestmark = pytest.mark.slow
each_set = pytest.mark.parametrize("name", INSTRUCTION_SETS)


@pytest.fixture
def model(tmp_path):
    (tmp_path / "sample.eflow").write_bytes(sample_model())
    return tmp_path / "sample.eflow"


@each_set
def test_the_native_tests_pass(name, model):
    chat = RUNTIME.parent / "tests/release/golden/0.2-text/chat.eflow"
    programs = ["simd_test"], ["kernel_test"], ["interface_test", model], ["generator_test", chat]
    for command in programs:
        assert Windows(name).run(*command).split()[0] == name


@pytest.mark.parametrize("name", ["threads", "cancel"])
def test_the_runtime_is_at_home_among_threads(name, model):
    assert Windows().run("process_test", model, name) == ""


def test_the_dll_handles_paths_locks_and_affinity(model):
    assert Windows().run("windows_test", model.name, cwd=model.parent) == ""


@each_set
def test_every_op_gives_the_same_bytes(name, tmp_path):
    assert Windows(name).differences(small_jobs(), tmp_path, threads=3) == []


@pytest.mark.parametrize("source", published_models(), ids=lambda x: x.parent.name + x.suffix)
def test_a_published_model_gives_the_same_bytes(source, tmp_path):
    job = published_job(source)
    assert not isinstance(job.here[1][0], str)
    assert Windows().differences([job], tmp_path, threads=2) == []
    assert Windows("portable").differences([job], tmp_path) == []


def test_pipelines_give_the_same_answers(tmp_path):
    pipeline_cases.prepare(tmp_path)
    Windows().run("answer", 3, cwd=tmp_path)
    pipeline_cases.check_answers((tmp_path / "answers").read_text("utf-8"))


@pytest.mark.parametrize(("family", "quantize"), conversations.MODELS)
def test_a_conversation_has_the_same_bytes(family, quantize, tmp_path):
    conversations.prepare(tmp_path, family, quantize)
    Windows().run("converse", tmp_path, 2, 37)
    assert conversations.differences(tmp_path, family, quantize) == []


def test_the_program_takes_any_names_and_replaces_its_outputs(tmp_path):
    (tmp_path / "модель 🔢.eflow").write_bytes(cnn_model())
    folder = "Z:" + str(tmp_path / "new folder" / "数").replace("/", "\\")
    for x in images(2), -images(1):
        np.save(tmp_path / "é.npy", x)
        words = "модель 🔢.eflow", "é.npy", "--runs", 1, "-o", folder
        assert f"-> {folder}/0.npy" in Windows().run("edgeflow-run", *words, cwd=tmp_path)
        (written,) = (tmp_path / "new folder" / "数").iterdir()
        assert np.load(written).tobytes() == Interpreter(cnn_model())(x).tobytes()
    printed = Windows().run("edgeflow-run", "没有.eflow", cwd=tmp_path, status=2)
    assert printed == "error: cannot open 没有.eflow: No such file or directory\n"


def listed(file, option, field):
    require("llvm-readobj-19")
    listing = run("llvm-readobj-19", option, build("windows") / file)
    return set(re.findall(rf"^ +{field}: (\S+)$", listing, re.MULTILINE))


def test_the_dll_exports_the_header_and_the_program_exports_nothing():
    header = (RUNTIME / "include/edgeflow.h").read_text()
    declared = re.findall(r"^EF_API [^(]*\b(ef_\w+)\(", header, re.MULTILINE)
    assert listed("edgeflow.dll", "--coff-exports", "Name") == set(declared)
    assert listed("edgeflow-run.exe", "--coff-exports", "Name") == set()


@pytest.mark.parametrize("file", ["edgeflow.dll", "edgeflow-run.exe"])
def test_only_the_systems_dlls_are_needed(file):
    assert listed(file, "--coff-imports", "Name") == {"KERNEL32.dll", "msvcrt.dll"}


def test_clang_cl_understands_every_option(tmp_path):
    """Microsoft's headers are not here, so the driver only says what it would tell the compiler."""
    require("cmake", "clang-cl-19")
    settings = {
        "CMAKE_SYSTEM_NAME": "Windows",
        "CMAKE_SYSTEM_PROCESSOR": "AMD64",
        "CMAKE_C_COMPILER": "clang-cl-19",
        "CMAKE_CXX_COMPILER": "clang-cl-19",
        "CMAKE_TRY_COMPILE_TARGET_TYPE": "STATIC_LIBRARY",
    }
    run("cmake", "-S", RUNTIME, "-B", tmp_path, *(f"-D{x}={y}" for x, y in settings.items()))
    entries = json.loads((tmp_path / "compile_commands.json").read_text())
    # One source for each different set of options.
    commands = {entry["command"].partition(" /Fo")[0]: entry["file"] for entry in entries}
    assert any("-mavx2" in command for command in commands)
    for command, source in commands.items():
        told = run(*shlex.split(command), "-###", "-c", "--", source)
        assert "warning" not in told and "-Weverything" not in told
        if "/runtime/src/" in source:
            assert re.findall(r'"-ffp-contract=(\w+)"', told)[-1] == "off"
            assert '"-relaxed-aliasing"' in told and '"-fcxx-exceptions"' not in told
            assert re.findall(r'"-O(\w)"', told)[-1] in "23"
            assert ('"+avx2"' in told) == ("-mavx2" in command)
