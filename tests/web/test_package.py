"""runtime/js: its interface, its tarball and its size."""

import json
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest

import edgeflow as ef
from edgeflow_converter.serialization import SelfTest, read_program, write_program
from support import small_models
from support.conversations import tiny_model
from support.native_builds import build, run
from support.pipeline_models import colour_model

HERE = Path(__file__).parent
MODULES = ["edgeflow-emulated-fma.wasm", "edgeflow-relaxed-simd.wasm", "edgeflow-simd.wasm"]


def learner():
    slope, row = ef.Variable([0.0], name="slope"), ef.TensorSpec([1])

    @ef.function(input_signature=[row, row])
    def train(x, y):
        with ef.GradientTape() as tape:
            loss = ef.reduce_sum((slope * x - y) ** 2)
        slope.assign_sub(0.25 * tape.gradient(loss, slope))
        return loss

    return {"infer": ef.function(lambda x: {"y": slope * x}, input_signature=[row]), "train": train}


@pytest.fixture
def learner_here(site):
    """Writes the models of interpreter.test.mjs, and gives one after a step of training."""
    ef.convert(small_models.affine(), site / "affine é.eflow", metadata={"__proto__": "数字 ✓"})
    ef.convert(small_models.lookup(), site / "lookup.eflow")
    path = ef.convert(learner(), site / "learner.eflow", self_test=True).path
    with (site / "wrong_digest.eflow").open("wb") as file:
        write_program(read_program(path), file, [SelfTest("infer", [np.float32([1])], 1)])
    interpreter = ef.Interpreter(path)
    interpreter([1.0], [2.0], signature="train")
    (site / "from_python.state").write_bytes(interpreter.save_state())
    return interpreter


def test_the_interface_and_weights_that_go_between_python_and_node(node, site, learner_here):
    for name in ("interpreter.test.mjs", "node.test.mjs"):
        assert "# fail 0" in node("--test-reporter=tap", HERE / name, cwd=site)
    learner_here.restore_state((site / "from_javascript.state").read_bytes())
    assert learner_here([1.0]) == [7]


def test_the_interface_in_a_page(page, learner_here):
    page.passes("interpreter.test.mjs")


@pytest.mark.parametrize("name", MODULES)
def test_a_module_is_at_most_750_kilobytes(package, name):
    size = (package / "wasm" / name).stat().st_size
    print(f"{name}: {size:,} bytes")
    assert size <= 750_000


@pytest.mark.slow
def test_a_module_without_text_is_at_most_600_kilobytes_and_text_adds_under_150(package):
    name = "edgeflow-relaxed-simd"
    without = (build("wasm-without-text", name) / f"{name}.wasm").stat().st_size
    whole = (package / "wasm" / f"{name}.wasm").stat().st_size
    print(f"without text: {without:,} bytes")
    assert without <= 600_000 and 0 < whole - without < 150_000


def test_the_tarball_installs_compiles_with_typescript_and_runs(package, build_lock, tmp_path):
    with build_lock:
        run("npm", "pack", "--pack-destination", tmp_path, cwd=package)
    tarball = tmp_path / f"edgeflow-{ef.__version__}.tgz"
    with tarfile.open(tarball) as archive:
        assert sorted(Path(x).name for x in archive.getnames() if "/wasm/" in x) == MODULES
    version = json.loads((package / "package.json").read_text())["devDependencies"]["typescript"]
    (tmp_path / "package.json").write_text("{}")
    options = ["--prefer-offline", "--ignore-scripts", "--no-audit", "--no-fund"]
    run("npm", "install", *options, tarball, f"typescript@{version}", cwd=tmp_path)
    shutil.copy(HERE / "consumer.mts", tmp_path)
    ef.convert(small_models.affine(), tmp_path / "model.eflow")
    (tmp_path / "language.eflow").write_bytes(tiny_model())
    (tmp_path / "colour.eflow").write_bytes(colour_model())
    options = ["--strict", "--module", "nodenext", "--target", "es2022"]
    run(tmp_path / "node_modules/.bin/tsc", *options, "consumer.mts", cwd=tmp_path)
    printed = run("node", "consumer.mjs", cwd=tmp_path)
    assert printed.split() == ["3,5,7", "refused", "max_tokens", "red"]
