"""The whole runtime, stripped. Run with -rP to see the figures."""

import pytest

from support.native_builds import build, run


@pytest.mark.parametrize(
    ("name", "strip", "budget"),
    [("native", "strip", 1_500_000), ("arm64", "aarch64-linux-gnu-strip", 1_000_000)],
)
def test_the_shared_library_is_within_its_budget(name, strip, budget, tmp_path):
    run(strip, build(name) / "libedgeflow.so", "-o", tmp_path / "stripped")
    size = (tmp_path / "stripped").stat().st_size
    print(f"{name}: {size:,} bytes")
    assert size <= budget
