"""Each kind of Arm core gets its own loops, and they give this processor's bytes."""

import pytest

from support.targets import CORES, EVERY_CORE, Target
from support.tile_jobs import tile_jobs

CAPACITY, FREQUENCY = "cpu_capacity", "cpufreq/cpuinfo_max_freq"


@pytest.mark.parametrize("core", EVERY_CORE)
def test_each_cores_own_loops_give_the_same_bytes(core, tmp_path):
    assert [x for job in tile_jobs() for x in job.here[1] if isinstance(x, str)] == []
    assert EVERY_CORE[core].differences(tile_jobs(), tmp_path) == []


def test_the_a55s_float_product_reads_nothing_past_its_operands():
    """tests/runtime/test_native.py runs this program on the other cores."""
    assert EVERY_CORE["cortex-a55"].run("kernel_test").strip() == "neon"


@pytest.mark.parametrize(
    ("core", "found"),
    [
        ("cortex-a53", "A53"),
        ("cortex-a55", "A55"),
        ("cortex-a76", "other"),
        ("max", "other with i8mm"),
    ],
)
def test_the_core_is_recognized(core, found):
    assert EVERY_CORE[core].run("cores_test").strip() == found


# Values of MIDR_EL1: the Kryo Silver of three generations, and a Kryo Gold.
@pytest.mark.parametrize(
    ("identification", "found"),
    [(0x51AF8014, "A53"), (0x517F803C, "A55"), (0x51DF805E, "A55"), (0x51DF804E, "other")],
)
def test_qualcomms_little_cores_are_recognized(identification, found):
    *emulator, model = CORES["cortex-a76"].emulator
    target = Target("arm64", (*emulator, f"{model},midr={identification}"))
    assert target.run("cores_test").strip() == found


def big_cores(folder, files, allowed=None):
    for name, figures in files.items():
        for core, figure in enumerate(figures):
            path = folder / f"cpu{core}" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if figure is not None:
                path.write_text(f"{figure}\n")
    allowed = allowed or range(8)
    return int(CORES["cortex-a76"].run("cores_test", folder, *allowed))


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        pytest.param({CAPACITY: [378] * 4 + [871] * 3 + [1024]}, 4, id="three kinds"),
        pytest.param({CAPACITY: [160] * 4 + [498] * 2 + [1024] * 2}, 4, id="slow middle cores"),
        pytest.param({CAPACITY: [1024] * 2 + [400] * 6}, 2, id="big cores first"),
        pytest.param({CAPACITY: [800] * 6 + [1024] * 2}, 8, id="no little cores"),
        pytest.param({FREQUENCY: [1_900_800] * 4 + [2_457_600] * 4}, 4, id="only frequencies"),
        pytest.param({FREQUENCY: [1_800_000] * 4 + [2_000_000] * 4}, 8, id="close frequencies"),
        pytest.param(
            {CAPACITY: [400] * 6 + [1024] * 2, FREQUENCY: [2_000_000] * 8}, 2, id="capacity decides"
        ),
        pytest.param({CAPACITY: [400] * 4 + [1024] * 3 + [None]}, 8, id="one is missing"),
        pytest.param({CAPACITY: ["unknown"] * 8}, 8, id="no numbers"),
        pytest.param({}, 8, id="no files"),
    ],
)
def test_the_default_threads_leave_out_the_little_cores(files, expected, tmp_path):
    assert big_cores(tmp_path, files) == expected


@pytest.mark.parametrize(("allowed", "expected"), [([0, 1, 2], 3), ([2, 3, 4], 1), ([5, 7], 2)])
def test_big_means_big_among_the_cores_that_the_process_may_use(allowed, expected, tmp_path):
    assert big_cores(tmp_path, {CAPACITY: [378] * 4 + [871] * 3 + [1024]}, allowed) == expected
