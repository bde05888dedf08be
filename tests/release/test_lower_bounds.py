"""The product works with the oldest release of each dependency that pyproject.toml admits."""

import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import edgeflow
import edgeflow_converter
import edgeflow_runtime
from edgeflow_runtime.extras import EXTRAS

ROOT = Path(__file__).parents[2]
# Between them, these call every dependency.
TESTS = [
    "tests/cli/test_commands.py",
    "tests/converter/onnx/test_importer.py",
    "tests/converter/parity/test_verification.py",
    "tests/converter/samples",
    "tests/converter/tflite/test_fields.py",
    "tests/data/test_cache.py",
    "tests/distribute",
    "tests/hub",
    "tests/keras/test_files.py",
    "tests/release/test_golden_files.py",
    "tests/serving",
    "tests/summary",
    # Not test_tokenizer.py: its reference, tokenizers, decoded added tokens otherwise before 0.23.
    "tests/text/test_chat_templates.py",
    "tests/train/test_reader.py",
    "tests/xla",
]


@pytest.mark.slow
def test_the_oldest_admitted_dependencies_work(tmp_path):
    def uv(*arguments):
        subprocess.run(
            [sys.executable, "-m", "uv", "--quiet", *arguments], cwd=tmp_path, check=True
        )

    python = tmp_path / "environment" / "bin" / "python"
    required = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    optional = [requirement for extra in EXTRAS.values() for requirement in extra]
    install = ["pip", "install", "--python", python, "--only-binary", ":all:"]
    uv("venv", "--python", sys.executable, "environment")
    uv(*install, "--resolution", "lowest-direct", *required, *optional)
    uv(*install, "pytest", "httpx", "hypothesis", "openai", "tensorboard")

    # The packages are copied with the extension that is already built, so nothing is compiled.
    packages = tmp_path / "packages"
    for package in edgeflow, edgeflow_converter, edgeflow_runtime:
        shutil.copytree(Path(package.__file__).parent, packages / package.__name__)
    shutil.copy(edgeflow_runtime._native.__file__, packages / "edgeflow_runtime")
    command = [python, "-P", "-m", "pytest", "-q", "-p", "no:cacheprovider", *TESTS]
    subprocess.run(command, cwd=ROOT, env=os.environ | {"PYTHONPATH": str(packages)}, check=True)
