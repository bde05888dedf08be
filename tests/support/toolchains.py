"""Compilers and emulators that a test needs and a machine may lack."""

import os
import shutil

import pytest


def missing(reason):
    """Skip the test; with CI_REQUIRE_TOOLS=1, fail it."""
    if os.environ.get("CI_REQUIRE_TOOLS") == "1":
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


def require(*programs):
    absent = [program for program in programs if shutil.which(program) is None]
    if absent:
        missing(f"needs {', '.join(absent)}; .ci/packages.txt lists the packages")
