"""A short, seeded run of each fuzzer."""

import sys

import pytest

from fuzzing.campaign import reports_in, work_once

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")


@pytest.mark.parametrize(
    ("group", "targets", "cases"),
    [
        ("checkpoints", ["OurCheckpoint", "TensorFlowCheckpoint"], 600),
        ("models", ["KerasFile", "EflowFile", "OnnxFile", "TfliteFile"], 300),
    ],
)
def test_damaged_files_are_read_or_refused_within_the_caps(group, targets, cases, tmp_path):
    counts = work_once("seeded", group, tmp_path, cases)
    assert not reports_in(tmp_path), "\n".join(reports_in(tmp_path))
    for target in targets:
        assert counts[f"{target} read"] and counts[f"{target} refused"], counts


def test_a_damaged_cache_is_never_an_error(tmp_path):
    counts = work_once("seeded", "cache", tmp_path, 300)
    assert not reports_in(tmp_path), "\n".join(reports_in(tmp_path))
    assert counts["DatasetCache read"] == 300
