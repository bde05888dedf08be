"""The files of `make dist` work alone, in empty folders and with no compiler on the path.

EDGEFLOW_DIST names a folder that is already built. Without it, this machine's packages are built.
"""

import hashlib
import os
import platform
import re
import shutil
import sys
import venv
import zipfile
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

import edgeflow
import edgeflow_runtime
from support import small_models
from support.native_builds import RUNTIME, run
from support.toolchains import require

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(
        (sys.platform, platform.machine()) != ("linux", "x86_64"), reason="needs Linux on x86-64"
    ),
]
VERSION = edgeflow.__version__
IMAGE = small_models.images(1)
JAVASCRIPT = """
import { readFileSync, writeFileSync } from "node:fs";
import { Interpreter } from "edgeflow";
const model = await Interpreter.load("model.eflow");
const pixels = new Float32Array(new Uint8Array(readFileSync("image.raw")).buffer);
const [scores] = Object.values(model.run({ [model.inputs[0].name]: pixels }));
writeFileSync("scores.raw", scores.data);
"""
JAVA = """
import edgeflow.*;
import java.nio.*;
import java.nio.file.*;
class Scores {
  public static void main(String[] args) throws Exception {
    ByteBuffer bytes = ByteBuffer.wrap(Files.readAllBytes(Paths.get("image.raw")));
    float[] pixels = new float[bytes.capacity() / 4];
    bytes.order(ByteOrder.LITTLE_ENDIAN).asFloatBuffer().get(pixels);
    try (Model model = Model.open("model.eflow"); Interpreter runner = new Interpreter(model)) {
      for (float x : runner.run(Tensor.of(pixels, SHAPE))[0].toFloatArray()) System.out.println(x);
    }
  }
}
""".replace("SHAPE", ", ".join(map(str, IMAGE.shape)))
PYTHON = """
import numpy as np, edgeflow_runtime as runtime
runtime.Interpreter("model.eflow")(np.load("image.npy")).tofile("scores.raw")
print(runtime.instruction_set())
"""


class Machine:
    """An empty folder, whose path has only the given programs."""

    def __init__(self, folder, *programs):
        require(*programs)
        self.folder = folder
        (folder / "path").mkdir()
        for program in programs:
            (folder / "path" / program).symlink_to(shutil.which(program))
        np.save(folder / "image.npy", IMAGE)
        IMAGE.tofile(folder / "image.raw")

    def run(self, *command, status=0, **variables):
        variables = {"PATH": str(self.folder / "path"), "PYTHONPATH": ""} | variables
        return run(*command, cwd=self.folder, status=status, environment=variables)

    def pip(self, *arguments):
        if not (self.folder / "venv").exists():
            venv.create(self.folder / "venv", symlinks=True)
        return self.run(sys.executable, "-m", "pip", "--python", "venv", *arguments)


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    if "EDGEFLOW_DIST" in os.environ:
        return Path(os.environ["EDGEFLOW_DIST"]).resolve()
    require("make", "c++", "javac", "npm", "clang++-19")
    folder = tmp_path_factory.mktemp("dist")
    options = ["TARGETS=linux-x86_64 wasm", f"DIST_FLAGS=--output {folder}"]
    run("make", "dist", f"PYTHON={sys.executable}", *options, cwd=RUNTIME.parent)
    return folder


@pytest.fixture(scope="module")
def runtime_wheel(dist):
    abi = "cp311" if sys.version_info < (3, 12) else "abi3"
    (wheel,) = dist.glob(f"edgeflow_runtime-{VERSION}-*-{abi}-*manylinux_2_17_x86_64*.whl")
    return wheel


@pytest.fixture(scope="module")
def model(dist, runtime_wheel, tmp_path_factory):
    """A model that the wheels converted, beside the scores that they gave for it."""
    machine = Machine(tmp_path_factory.mktemp("converter"))
    small_models.saved(small_models.cnn(), machine.folder / "model.onnx")
    wheel = dist / f"edgeflow-{VERSION}-py3-none-any.whl"
    machine.pip("install", "--no-compile", wheel, runtime_wheel)
    machine.run("venv/bin/edgeflow", "convert", "model.onnx", "-o", "model.eflow")
    machine.run("venv/bin/edgeflow", "run", "model.eflow", "image.npy", "-o", "scores.npy")
    return machine.folder / "model.eflow"


@pytest.fixture(scope="module")
def scores(model):
    """What the build from source gives."""
    return edgeflow_runtime.Interpreter(model)(IMAGE)


def test_every_file_has_its_checksum_and_the_version(dist):
    listed = dict(line.split()[::-1] for line in (dist / "SHA256SUMS").read_text().splitlines())
    files = list(dist.glob("edgeflow*"))
    assert listed == {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in files}
    assert {re.search(r"\d+\.\d+\.\d+", path.name)[0] for path in files} == {VERSION}


def test_python_converts_and_runs_a_model(model, scores):
    source = onnxruntime.InferenceSession(model.with_suffix(".onnx"))
    (wanted,) = source.run(None, {source.get_inputs()[0].name: IMAGE})
    given = np.load(model.with_name("scores.npy"))
    np.testing.assert_allclose(given, wanted, rtol=1e-4, atol=1e-6)
    assert given.tobytes() == scores.tobytes()


def test_no_file_belongs_to_both_wheels(dist, runtime_wheel):
    with (
        zipfile.ZipFile(dist / f"edgeflow-{VERSION}-py3-none-any.whl") as whole,
        zipfile.ZipFile(runtime_wheel) as runtime,
    ):
        assert not set(whole.namelist()) & set(runtime.namelist())
        metadata = whole.read(f"edgeflow-{VERSION}.dist-info/METADATA").decode()
    assert f"Requires-Dist: edgeflow-runtime=={VERSION}\n" in metadata


def test_the_runtime_takes_under_2_mb_beside_numpy(runtime_wheel, model, scores, tmp_path):
    machine = Machine(tmp_path)
    shutil.copy(model, tmp_path)
    machine.pip("install", "--no-compile", "numpy")
    machine.pip("install", "--no-index", runtime_wheel)
    # With the wrong detection of the processor, it would be right but slow.
    printed = machine.run("venv/bin/python", "-c", PYTHON)
    assert printed.strip() == edgeflow_runtime.instruction_set()
    assert (tmp_path / "scores.raw").read_bytes() == scores.tobytes()
    files = tmp_path.glob("venv/lib/*/site-packages/edgeflow*/**/*")
    assert 500_000 < sum(path.stat().st_size for path in files if path.is_file()) < 2_000_000


def test_node_runs_it(dist, model, scores, tmp_path):
    machine = Machine(tmp_path, "node", "npm")
    shutil.copy(model, tmp_path)
    (tmp_path / "package.json").write_text("{}")
    (tmp_path / "scores.mjs").write_text(JAVASCRIPT)
    machine.run("npm", "install", "--offline", dist / f"edgeflow-{VERSION}.tgz")
    machine.run("node", "scores.mjs")
    np.testing.assert_allclose(np.fromfile(tmp_path / "scores.raw", np.float32), scores[0], 1e-5)


@pytest.fixture
def java(dist, model, tmp_path):
    machine = Machine(tmp_path, "java")
    shutil.copy(model, tmp_path)
    (tmp_path / "Scores.java").write_text(JAVA)
    (tmp_path / "temporary").mkdir()
    command = ["java", "-cp", dist / f"edgeflow-{VERSION}.jar", "-Djava.io.tmpdir=temporary"]
    return lambda *options, status=0: machine.run(*command, *options, "Scores.java", status=status)


def test_java_runs_it_and_leaves_no_file(java, scores, tmp_path):
    assert np.array(java().split(), np.float32).tobytes() == scores.tobytes()
    assert not list((tmp_path / "temporary").iterdir())


def test_java_needs_the_library_path_on_a_system_that_the_jar_lacks(java, dist, scores, tmp_path):
    assert "the jar has no library for linux-riscv64" in java("-Dos.arch=riscv64", status=1)
    with zipfile.ZipFile(dist / f"edgeflow-{VERSION}.jar") as jar:
        library = Path(jar.extract("edgeflow/native/linux-x86_64/libedgeflow_jni.so", tmp_path))
    printed = java("-Dos.arch=riscv64", f"-Djava.library.path={library.parent}")
    assert np.array(printed.split(), np.float32).tobytes() == scores.tobytes()


def test_a_c_program_needs_only_a_c_compiler(dist, model, scores, tmp_path):
    machine = Machine(tmp_path, "cc", "as", "ld", "cmake", "make", "pkg-config")
    shutil.unpack_archive(dist / f"edgeflow-{VERSION}-linux-x86_64.tar.gz", tmp_path)
    prefix = tmp_path / f"edgeflow-{VERSION}-linux-x86_64"
    source = shutil.copytree(RUNTIME / "examples/c", tmp_path / "source")
    machine.run("cmake", "-S", source, "-B", "built", f"-DCMAKE_PREFIX_PATH={prefix}")
    commands = machine.run("cmake", "--build", "built", "--verbose")

    pkg_config = ["pkg-config", "--cflags", "--libs", prefix / "lib/pkgconfig/edgeflow.pc"]
    shared, static = machine.run(*pkg_config).split(), machine.run(*pkg_config, "--static").split()
    machine.run("cc", source / "classify.c", *shared, f"-Wl,-rpath,{prefix}/lib", "-o", "shared")
    machine.run("cc", source / "classify.c", *static, "-static", "-o", "static")
    assert "c++" not in commands + " ".join(static)
    for program in ("built/classify", "built/classify_static", "./shared", "./static"):
        printed = machine.run(program, model, "image.raw")
        assert printed == f"class {scores.argmax()}, score {scores.max():g}\n"


def test_the_linux_archives_need_only_an_old_glibc(dist, tmp_path):
    require("readelf")
    for archive in dist.glob("edgeflow-*-linux-*.tar.gz"):
        shutil.unpack_archive(archive, tmp_path)
    for path in [*tmp_path.glob("*/lib/libedgeflow.so"), *tmp_path.glob("*/bin/edgeflow-run")]:
        needs = run("readelf", "--dynamic", "--version-info", path)
        assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", needs))) <= 17, path
        assert "c++" not in needs, path
    header = (RUNTIME / "include/edgeflow.h").read_text()
    declared = re.findall(r"^EF_API [^(]*\b(ef_\w+)\(", header, re.MULTILINE)
    library = tmp_path / f"edgeflow-{VERSION}-linux-x86_64/lib/libedgeflow.so"
    exported = run("nm", "-D", "--defined-only", "--format=just-symbols", library).split()
    assert set(exported) == set(declared)


def test_the_arm64_archive_gives_the_same_bytes_under_qemu(dist, model, scores, tmp_path):
    archive = dist / f"edgeflow-{VERSION}-linux-arm64.tar.gz"
    if not archive.exists():
        pytest.skip("linux-arm64 was not built")
    machine = Machine(tmp_path, "qemu-aarch64")
    shutil.unpack_archive(archive, tmp_path)
    program = f"edgeflow-{VERSION}-linux-arm64/bin/edgeflow-run"
    machine.run(
        "qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", program, model, "image.npy", "-o", "out"
    )
    assert np.load(tmp_path / "out/0.npy").tobytes() == scores.tobytes()
