"""The package works when it is installed away from the checkout, as users install it."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_runs_from_a_fresh_environment(source, tmp_path):
    def run(*command):
        return subprocess.run(command, cwd=tmp_path, check=True, stdout=subprocess.PIPE).stdout

    run(sys.executable, "-m", "venv", "environment")
    programs = tmp_path / "environment" / "bin"
    package = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        run(programs / "pip", "wheel", "--no-deps", "--wheel-dir", "wheels", package)
        (package,) = (tmp_path / "wheels").glob("*.whl")
    run(programs / "pip", "install", package)
    result = json.loads(run(programs / "edgeflow", "demo", "-o", "demo", "--json"))
    floats = result["models"][0]
    assert floats["accuracy"] >= 0.95
    assert floats["largest_error_of_range"] <= 1e-4
    assert {"digits.eflow", "digits_int8.eflow"} <= {f.name for f in (tmp_path / "demo").iterdir()}
