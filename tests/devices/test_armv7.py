"""32-bit Arm gives this processor's bytes, under qemu. Its builds take minutes, so all is slow."""

import re

import pytest

from support import conversations, pipeline_cases
from support.device_models import published_job, published_models, sample_model, small_jobs
from support.native_builds import build, run
from support.targets import Target

pytestmark = pytest.mark.slow

# The kernels that each core must choose by itself. The A7 is a Raspberry Pi 2's.
KERNELS = {
    "cortex-a7": "neon32fma",
    "cortex-a9": "neon32",
    "cortex-a7,neon=off": "vfpv4",
    "cortex-a9,neon=off": "portable",
}


def on(core, build_name="armv7"):
    return Target(build_name, ("qemu-arm", "-cpu", core))


@pytest.fixture
def model(tmp_path):
    (tmp_path / "sample.eflow").write_bytes(sample_model())
    return tmp_path / "sample.eflow"


@pytest.mark.parametrize("core", KERNELS)
def test_each_core_chooses_its_kernels_and_passes_the_native_tests(core, model):
    assert on(core).run("simd_test").split()[0] == KERNELS[core]
    assert on(core).run("kernel_test").split()[0] == KERNELS[core]
    assert on(core).run("interface_test", model).strip() == KERNELS[core]


@pytest.mark.parametrize("name", ["threads", "cancel"])
def test_threads_share_a_model_and_cancel_a_run(name, model):
    assert on("cortex-a7").run("process_test", model, name) == ""


@pytest.mark.parametrize("core", KERNELS)
def test_every_op_gives_the_same_bytes(core, tmp_path):
    assert on(core).differences(small_jobs(), tmp_path, threads=2) == []


def test_clangs_code_gives_the_same_bytes(tmp_path):
    target = on("cortex-a7", "armv7-clang")
    assert target.run("simd_test").split()[0] == "neon32fma"
    assert target.differences(small_jobs(), tmp_path) == []


@pytest.mark.parametrize("build_name", ["armv7", "armv7-clang"])
def test_neon_multiplies_integers_and_computes_no_floats(build_name):
    """NEON would flush denormals. Its registers are d and q, and those of VFP's float32 are s."""
    library = build(build_name, "edgeflow_static") / "libedgeflow.a"
    code = run("arm-linux-gnueabihf-objdump", "-d", "--no-show-raw-insn", library)
    assert re.search(r"\tvmlal\.s16\tq", code)
    on_floats = set(re.findall(r"\t(v\w+)\.f32\t[dq]\d", code))
    assert on_floats <= {"vabs", "vmov", "vneg"}  # these only move bits


def test_pipelines_give_the_same_bytes(tmp_path):
    pipeline_cases.prepare(tmp_path)
    on("cortex-a7").run("answer", 2, cwd=tmp_path)
    pipeline_cases.check_answers((tmp_path / "answers").read_text())


@pytest.mark.parametrize(("family", "quantize"), conversations.MODELS)
def test_a_conversation_has_the_same_bytes(family, quantize, tmp_path):
    conversations.prepare(tmp_path, family, quantize)
    on("cortex-a7").run("converse", tmp_path, 2, 37)
    assert conversations.differences(tmp_path, family, quantize) == []


@pytest.mark.parametrize("extra_bytes", [2**31, 2**32])
def test_a_file_too_large_to_map_is_refused(extra_bytes, model):
    """With 4 GiB more, the size's low 32 bits are those of the good file."""
    with model.open("r+b") as file:
        file.truncate(model.stat().st_size + extra_bytes)
    printed = on("cortex-a7").run("edgeflow-run", model, "--self-test", status=2)
    assert "too large for a 32-bit program" in printed


@pytest.mark.parametrize("source", published_models(), ids=lambda x: x.parent.name + x.suffix)
def test_a_published_model_gives_the_same_bytes(source, tmp_path):
    job = published_job(source)
    assert not isinstance(job.here[1][0], str)
    assert on("cortex-a7").differences([job], tmp_path) == []
