"""The Python tests that concern the operating system, on a Windows Python under wine.

Set EDGEFLOW_WINDOWS_PYTHON to its folder, which docs/testing.md shows how to make.
"""

import os
import shutil
from pathlib import Path

import pytest

from support.native_builds import RUNTIME, build, run
from support.wine import wine

PYTHON = os.environ.get("EDGEFLOW_WINDOWS_PYTHON")
TESTS = [
    "tests/release/test_portability.py",
]


def build_extension(python, package):
    import nanobind

    sources = Path(nanobind.source_dir())
    includes = [RUNTIME / "include", python / "include", nanobind.include_dir()]
    includes.append(sources.parent / "ext/robin_map/include")
    run(
        *("clang++-19", "--target=x86_64-w64-mingw32", "-std=c++17", "-fno-strict-aliasing"),
        *("-shared", "-static", "-pthread", "-fuse-ld=lld", "-DMS_WIN64"),
        *(f"-I{folder}" for folder in includes),
        *(sources / "nb_combined.cpp", *(RUNTIME / "python").glob("*.cc")),
        build("windows", "edgeflow_static") / "libedgeflow.a",
        *(*python.glob("libs/python3?*.lib"), "-o", package / "_native.pyd"),
    )


@pytest.mark.slow
@pytest.mark.skipif(not PYTHON, reason="EDGEFLOW_WINDOWS_PYTHON is not set")
def test_the_python_tests_pass(tmp_path):
    python, root = Path(PYTHON).expanduser(), RUNTIME.parent
    package = shutil.copytree(RUNTIME / "python/edgeflow_runtime", tmp_path / "edgeflow_runtime")
    build_extension(python, package)
    paths = ";".join(f"Z:{folder}" for folder in (tmp_path, root, root / "converter"))
    command = python / "python.exe", "-m", "pytest", "-q", "-p", "no:cacheprovider", *TESTS
    print(wine(*command, environment={"PYTHONPATH": paths}, cwd=root))
