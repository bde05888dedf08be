"""Each example at its small size: it learns, converts and passes parity."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"


def run(name, folder, *options):
    command = [sys.executable, EXAMPLES / f"{name}.py", *options]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "parity passed" in done.stdout and list(folder.glob("*.eflow"))
    return done.stdout


def figure(name, output):
    return float(re.search(rf"{name}[^:]*: ([\d.]+)", output)[1])


# Guessing would reach 0.1, 0.1, 0.2, 0.17, 0.17, nearly 0, 0.33 and 0.25.
@pytest.mark.parametrize(
    ("name", "least"),
    [
        ("digits", 0.85),
        ("fashion", 0.6),
        ("word_embeddings", 0.28),
        ("text_classification", 0.5),
        ("text_folders", 0.7),
        ("translation", 0.1),
        ("transfer_learning", 0.8),
        ("keywords", 0.8),
    ],
)
def test_an_example_learns(name, least, tmp_path):
    assert figure("test ", run(name, tmp_path, "--small")) > least


def test_the_heat_equation_is_solved_and_inverted(tmp_path):
    output = run("heat_equation", tmp_path, "--small")
    assert figure("largest error against", output) < 1e-3
    assert figure("recovered diffusivity", output) == pytest.approx(0.7, abs=0.01)


@pytest.mark.slow
def test_fashion_mnist_reaches_91_percent(tmp_path):
    assert figure("test accuracy", run("fashion", tmp_path)) >= 0.91
