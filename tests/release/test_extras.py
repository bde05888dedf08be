"""Advice on installing names packages that an index has."""

import re
import tomllib
from pathlib import Path

from edgeflow_runtime.extras import EXTRAS, LARGE_EXTRAS, missing_extra

ROOT = Path(__file__).parents[2]


def test_the_advised_packages_are_the_declared_ones():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    declared = project["optional-dependencies"]
    (everything,) = declared["all"]
    names = everything.removeprefix("edgeflow[").removesuffix("]").split(",")
    assert {name: tuple(declared[name]) for name in names} == EXTRAS
    assert {name: tuple(declared[name]) for name in LARGE_EXTRAS} == LARGE_EXTRAS
    assert f'pip install "{declared["xla"][0]}"' in str(missing_extra("compiling", "xla"))


def test_nothing_advises_installing_edgeflow_by_its_name():
    patterns = [
        "*.md",
        "docs/*.md",
        "edgeflow/**/*.py",
        "converter/**/*.py",
        "runtime/python/**/*.py",
    ]
    advice = re.compile(r"pip install \W?edgeflow")
    files = [path for pattern in patterns for path in ROOT.glob(pattern)]
    assert files
    assert [path for path in files if advice.search(path.read_text())] == []
