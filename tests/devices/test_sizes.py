"""The whole runtime, stripped. Run with -rP to see the figures."""

import pytest

from support.native_builds import build, run


def stripped_size(name, strip, folder):
    run(strip, build(name, "edgeflow_shared") / "libedgeflow.so", "-o", folder / "stripped")
    return (folder / "stripped").stat().st_size


@pytest.mark.parametrize(
    ("name", "strip", "budget"),
    [("native", "strip", 1_500_000), ("arm64", "aarch64-linux-gnu-strip", 1_000_000)],
)
def test_the_shared_library_is_within_its_budget(name, strip, budget, tmp_path):
    size = stripped_size(name, strip, tmp_path)
    print(f"{name}: {size:,} bytes")
    assert size <= budget


def test_text_can_be_left_out_and_adds_under_150_kilobytes(tmp_path):
    whole, without = (stripped_size(name, "strip", tmp_path) for name in ("native", "without-text"))
    print(f"text: {whole - without:,} bytes")
    assert 0 < whole - without < 150_000
