"""WebAssembly against this machine's own kernels.

EDGEFLOW_MODELS names a folder of published models for the slow test; see `published_models`.
"""

from pathlib import Path

import numpy as np
import pytest

from support import replay
from support.device_models import published_job, published_models, small_jobs


def replayed(node, jobs, folder, relaxed):
    """The file of results."""
    requests, results = folder / "requests", folder / "results"
    replay.write_requests(jobs, requests)
    fused = node(Path(__file__).with_name("replay.mjs"), requests, results, relaxed=relaxed)
    assert fused.split() == [str(relaxed).lower()]
    return results


def test_relaxed_simd_gives_the_same_bytes_for_every_primitive_and_mode(node, tmp_path):
    different = replay.differences(small_jobs(), replayed(node, small_jobs(), tmp_path, True))
    assert different == []


def is_close(got, wanted):
    """Rounding twice moves a float a little, and so may move a quantized value by one step."""
    if isinstance(got, str) or isinstance(wanted, str):
        return got == wanted
    for actual, expected in zip(got, wanted, strict=True):
        if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
            return False
        if expected.dtype.kind == "f":
            scale = np.median(np.abs(expected[np.isfinite(expected)]).tolist() or 0)
            tolerance = max(1e-4, np.finfo(expected.dtype).eps)
            with np.errstate(all="ignore"):
                close = np.isclose(actual, expected, tolerance, tolerance * (1 + scale), True)
        elif expected.dtype in (np.uint8, np.int8):
            close = np.abs(actual.astype(int) - expected) <= 1
        else:
            close = actual == expected
        if not close.all():
            return False
    return True


def test_plain_simd_differs_by_rounding_alone(node, tmp_path):
    results = replayed(node, small_jobs(), tmp_path, False)
    different = replay.differences(small_jobs(), results)
    far = replay.differences(small_jobs(), results, is_close)
    assert different and far == []


@pytest.mark.slow
@pytest.mark.parametrize(
    "source", published_models(), ids=lambda path: f"{path.parent.name}{path.suffix}"
)
def test_a_published_model_gives_the_same_bytes(node, source, tmp_path):
    jobs = [published_job(source)]
    assert not isinstance(jobs[0].here[1][0], str)
    different = replay.differences(jobs, replayed(node, jobs, tmp_path, True))
    assert different == []
