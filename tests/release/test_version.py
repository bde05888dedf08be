"""Every package has the version of edgeflow.h, from which CMake and the runtime take theirs."""

import json
import tomllib
from pathlib import Path

import edgeflow
import edgeflow_runtime

ROOT = Path(__file__).parents[2]


def test_every_package_has_the_headers_version():
    versions = {"edgeflow/__init__.py": edgeflow.__version__}
    for name in ("pyproject.toml", "runtime/pyproject.toml"):
        versions[name] = tomllib.loads((ROOT / name).read_text())["project"]["version"]
    for name in ("runtime/js/package.json", "runtime/js/package-lock.json"):
        versions[name] = json.loads((ROOT / name).read_text())["version"]
    assert versions == dict.fromkeys(versions, edgeflow_runtime.__version__)
