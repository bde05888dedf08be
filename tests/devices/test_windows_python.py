"""The Python tests that concern the operating system, on a Windows Python under wine.

Set EDGEFLOW_WINDOWS_PYTHON to its folder, which docs/testing.md shows how to make.
"""

import os
import shutil
from pathlib import Path

import pytest

from support.native_builds import RUNTIME, build, run
from support.wine import PREFIX, wine

PYTHON = os.environ.get("EDGEFLOW_WINDOWS_PYTHON")
TESTS = [
    "tests/cli/test_commands.py",
    "tests/converter/serialization/test_files.py",
    "tests/data/test_cache.py",
    "tests/release/test_golden_bytes.py",
    "tests/release/test_golden_chat.py",
    "tests/release/test_golden_files.py",
    "tests/release/test_portability.py",
    "tests/runtime/test_pipeline.py",
]
# This one looks in the folder while its own process still maps the file that is being removed.
LEFT_OUT = "not (changes_no_file and convert and wide.npy)"
MINGW = "--target=x86_64-w64-mingw32", "-fuse-ld=lld", "-shared"
# Packages written in Rust need this function of Windows 10, which wine 8 lacks.
RANDOM_BYTES = """
int SystemFunction036(void* bytes, unsigned count);
__declspec(dllexport) int ProcessPrng(void* bytes, unsigned long long count) {
  return SystemFunction036(bytes, count) & 255;
}
"""


def complete_wine(folder):
    wine("cmd", "/c", "exit")
    library = PREFIX / "drive_c/windows/system32/bcryptprimitives.dll"
    if not library.exists():
        (folder / "random.c").write_text(RANDOM_BYTES)
        run("clang-19", *MINGW, folder / "random.c", "-o", library)


def build_extension(python, package):
    import nanobind

    sources = Path(nanobind.source_dir())
    includes = [RUNTIME / "include", python / "include", nanobind.include_dir()]
    includes.append(sources.parent / "ext/robin_map/include")
    run(
        *("clang++-19", *MINGW, "-std=c++17", "-fno-strict-aliasing"),
        *("-static", "-pthread", "-DMS_WIN64"),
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
    complete_wine(tmp_path)
    paths = ";".join(f"Z:{folder}" for folder in (tmp_path, root, root / "converter"))
    command = python / "python.exe", "-m", "pytest", "-q", "-p", "no:cacheprovider", "-k", LEFT_OUT
    print(wine(*command, *TESTS, environment={"PYTHONPATH": paths}, cwd=root))
