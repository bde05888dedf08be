"""The C++ tests of runtime/tests: natively, on emulated Arm cores, and under the sanitizers."""

import pytest

from edgeflow_converter.conversion import convert
from support.device_models import sample_model, small_jobs
from support.language_models import write_language_model
from support.native_builds import RUNTIME
from support.targets import CORES, Target, capped

PLAIN = capped("native") | CORES
SANITIZED = {f"address-{name}": target for name, target in capped("fuzzer").items()}
PROCESSORS = [
    *(pytest.param(target, id=name) for name, target in PLAIN.items()),
    *(pytest.param(target, id=name, marks=pytest.mark.slow) for name, target in SANITIZED.items()),
]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("native") / "sample.eflow"
    path.write_bytes(sample_model())
    return path


@pytest.mark.parametrize("target", PROCESSORS)
@pytest.mark.parametrize("program", ["simd_test", "kernel_test"])
def test_vector_code_matches_its_definition(program, target):
    assert target.run(program).split()[0] == target.instruction_set


def test_arms_dot_product_is_used_where_the_core_has_it():
    assert CORES["cortex-a53"].run("simd_test") == "neon without quads\n"
    assert CORES["cortex-a76"].run("simd_test") == "neon with quads\n"


@pytest.mark.parametrize("target", PROCESSORS)
def test_the_c_interface_keeps_its_promises(target, model):
    assert target.run("interface_test", model).strip() == target.instruction_set


@pytest.mark.parametrize("target", PROCESSORS)
def test_a_generator_keeps_its_promises(target):
    chat = RUNTIME.parent / "tests/release/golden/0.2-text/chat.eflow"
    assert target.run("generator_test", chat).strip() == target.instruction_set


@pytest.mark.parametrize("mode", [None, "dynamic"])
def test_a_step_of_decoding_plans_nothing_and_allocates_nothing(mode, tmp_path):
    source = write_language_model(tmp_path, "llama", max_position_embeddings=1024)
    path = convert(source, tmp_path / "llama.eflow", quantize=mode).path
    assert Target("native").run("decoding_test", path) == "0 ops prepared, 0 allocations\n"


def cases_for(build, *names):
    marks = [] if build == "native" else [pytest.mark.slow]
    return [pytest.param(build, name, marks=marks) for name in names]


# The sanitizers replace malloc, which "leaks" asks; LeakSanitizer checks every run of theirs.
# ThreadSanitizer cannot follow threads that start after a fork.
@pytest.mark.parametrize(
    ("build", "name"),
    [
        *cases_for("native", "threads", "cancel", "fork", "leaks"),
        *cases_for("fuzzer", "threads", "cancel", "fork"),
        *cases_for("thread", "threads", "cancel"),
    ],
)
def test_the_runtime_is_at_home_in_a_process(build, name, model):
    assert Target(build).run("process_test", model, name) == ""


@pytest.mark.slow
@pytest.mark.parametrize(
    "target", [*SANITIZED.values(), Target("thread")], ids=[*SANITIZED, "thread"]
)
def test_no_op_has_a_sanitizer_finding(target, tmp_path):
    assert target.differences(small_jobs(), tmp_path, threads=3) == []
