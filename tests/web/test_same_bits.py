"""WebAssembly against this machine's own kernels.

EDGEFLOW_MODELS names a folder of published models for the slow tests; see `published_models`.
"""

import functools
import json

import numpy as np
import pytest

from support import replay, small_models
from support.device_models import (
    converted,
    primitive_job,
    published_job,
    published_models,
    small_jobs,
)

IN_NODE = """
import { readFileSync, writeFileSync } from "node:fs";
import { replay } from "./replay.mjs";
writeFileSync("results", await replay(readFileSync("requests"), JSON.parse(process.argv[2])));
"""
IN_A_PAGE = """async (options) => {
  const { replay } = await import("./replay.mjs");
  return replay(await (await fetch("requests")).arrayBuffer(), options);
}"""


@pytest.fixture
def in_node(node, site):
    """Gives the file of results. The options are those of `load`."""

    def run(jobs, relaxed=True, flags=(), **options):
        replay.write_requests(jobs, site / "requests")
        (site / "main.mjs").write_text(IN_NODE)
        node(*flags, "main.mjs", json.dumps(options), relaxed=relaxed, cwd=site)
        return site / "results"

    return run


def in_page(page, jobs, **options):
    replay.write_requests(jobs, page.site / "requests")
    (page.site / "results").write_bytes(page.evaluate(IN_A_PAGE, options))
    return page.site / "results"


@pytest.mark.parametrize("relaxed", [True, False], ids=["fused", "emulated"])
def test_node_gives_the_same_bytes_for_every_primitive_and_mode(in_node, relaxed):
    assert replay.differences(small_jobs(), in_node(small_jobs(), relaxed, sameBits=True)) == []


def test_a_page_gives_the_same_bytes_for_every_primitive_and_mode(page):
    results = in_page(page, small_jobs(), sameBits=True, threads=1)
    assert replay.differences(small_jobs(), results) == []


def test_the_integer_kernels_give_the_same_bytes_once_the_engine_has_optimized_them(in_node):
    """The relaxed dot product is tried in the engine's first code, and then trusted in its best."""
    names = ["integer_product", "dynamic_product", "integer_depthwise", "rounded_product"]
    jobs = [primitive_job(name, 64) for name in names] + shared_jobs()
    assert replay.differences(jobs, in_node(jobs, flags=["--no-liftoff"], sameBits=True)) == []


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


def test_plain_simd_differs_by_rounding_alone(in_node):
    results = in_node(small_jobs(), relaxed=False, sameBits=False)
    different = replay.differences(small_jobs(), results)
    far = replay.differences(small_jobs(), results, is_close)
    assert different and far == []


def dense_job(weights, bias, x):
    shapes = {"x": (np.float32, list(x.shape))}, {"y_out": (np.float32, [len(x), len(bias)])}
    nodes = [small_models.node("Gemm", ["x", "w", "b"], "y")]
    model = small_models.model_of(nodes, *shapes, {"w": weights, "b": bias})
    return replay.Job(f"dense {weights.shape}", converted(model), [("main", [x])])


@functools.cache
def shared_jobs():
    """Work for several threads. Rows end inside a vector, where the next thread's begin."""
    random = np.random.default_rng(0)
    shapes = [[(64, columns), columns, (3001, 64)] for columns in (1, 3, 6, 17)]
    dense = [dense_job(*(np.float32(random.normal(size=x)) for x in three)) for three in shapes]
    jobs = [*dense, *(job for job in small_jobs() if job.name.startswith("cnn"))]
    return [replay.Job(job.name, job.model, job.runs * 20) for job in jobs]


def test_threads_change_no_byte_in_node(in_node):
    assert replay.differences(shared_jobs(), in_node(shared_jobs(), sameBits=True, threads=3)) == []


def test_threads_change_no_byte_in_a_page(page):
    results = in_page(page, shared_jobs(), sameBits=True, threads=2)
    assert replay.differences(shared_jobs(), results) == []


def nearly_halfway():
    """a, b and c, where a * b is a hair less than half of c's last place.

    In float64 the hair is lost, and the sum is a tie. c goes from denormals to the greatest float.
    """
    random = np.random.default_rng(0)
    bits = [0x007FFFFF, 0x00400001, 0x00800000, 0x7F7FFFFF, 0x3F7FFFFF, 0x3F800000, 0x3F800001]
    c = np.uint32([*bits * 4, *random.integers(0x00400000, 0x7F000000, 228)]).view(np.float32)
    half_place = np.maximum(np.frexp(c)[1] - 25, -150)
    hair = random.integers(1, 64, len(c)) * 2.0**-23
    a = np.ldexp(1 + hair, half_place // 2) * random.choice([-1, 1], len(c))
    b = np.ldexp(1 - hair, half_place - half_place // 2)
    return np.float32(a), np.float32(b), c * random.choice(np.float32([-1, 1]), len(c))


def test_the_emulated_multiply_add_rounds_once_where_float64_would_round_twice(in_node):
    a, b, c = nearly_halfway()
    with np.errstate(over="ignore"):
        assert np.count_nonzero(np.float32(np.float64(a) * b + c) != c) > 100
    # Result (i, j) is a[i] * b[j] + c[j]. The other rows add cases that are not finite.
    x = np.float32([[value, 0] for value in [*a, np.inf, -np.inf, np.nan, 0, -0.0, 3e38]])
    job = dense_job(np.stack([b, np.zeros_like(b)]), c, x)
    # Less than half a place leaves c as it is, but for a step down from a power of two.
    (wanted,) = job.here[1][0]
    assert np.all((wanted.diagonal() == c) | (np.abs(np.frexp(c)[0]) == 0.5))
    assert replay.differences([job], in_node([job], relaxed=False, sameBits=True)) == []


@functools.cache
def published_jobs():
    jobs = [published_job(source) for source in published_models()]
    if not jobs:
        pytest.skip("EDGEFLOW_MODELS names no models")
    assert not any(isinstance(job.here[1][0], str) for job in jobs)
    return jobs


@pytest.mark.slow
def test_published_models_give_the_same_bytes_in_node(in_node):
    assert replay.differences(published_jobs(), in_node(published_jobs(), sameBits=True)) == []


@pytest.mark.slow
def test_published_models_give_the_same_bytes_in_a_page(page):
    results = in_page(page, published_jobs(), sameBits=True, threads=2)
    assert replay.differences(published_jobs(), results) == []
