"""Other processors give this one's bytes, which tests/test_primitives.py holds to the reference.

For published models, set EDGEFLOW_MODELS to a folder with a folder for each, holding model.onnx or
model.tflite and inputs.npz, and run this file with `-m slow`.
"""

import pytest

from support.device_models import published_job, published_models, small_jobs
from support.replay import differences
from support.targets import EVERY_CORE, MICROCONTROLLERS, Target


def test_every_small_job_runs_here():
    assert [x for job in small_jobs() for x in job.here[1] if isinstance(x, str)] == []


@pytest.mark.parametrize(("core", "threads"), [("cortex-a53", 1), ("cortex-a76", 2), ("max", 1)])
def test_arm64_gives_the_same_bytes(core, threads, tmp_path):
    assert EVERY_CORE[core].differences(small_jobs(), tmp_path, threads) == []


@pytest.mark.parametrize("device", MICROCONTROLLERS)
def test_a_microcontroller_gives_the_same_bytes_in_the_reported_arena(device, tmp_path):
    assert device.differences(small_jobs(), tmp_path) == []


def test_one_changed_bit_counts_as_a_difference(tmp_path):
    jobs = small_jobs()[-1:]
    assert Target("native").differences(jobs, tmp_path, threads=0) == []
    results = bytearray((tmp_path / "results").read_bytes())
    results[-4] ^= 1
    (tmp_path / "results").write_bytes(results)
    assert differences(jobs, tmp_path / "results") == [f"{jobs[0].name} main: bytes"]


@pytest.mark.slow
@pytest.mark.parametrize("source", published_models(), ids=lambda x: x.parent.name + x.suffix)
def test_a_published_model_gives_the_same_bytes_on_arm64(source, tmp_path):
    job = published_job(source)
    assert not isinstance(job.here[1][0], str)
    for core, target in EVERY_CORE.items():
        assert target.differences([job], tmp_path) == [], core
