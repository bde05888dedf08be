"""As near to macOS and iOS as a Linux machine gets. Nothing here runs on Apple's systems."""

import re

import pytest

from support.native_builds import RUNTIME, ZIG, build, run
from support.toolchains import missing, require

SOURCE = RUNTIME / "src"
CRC32 = "hw.optional.armv8_crc32"
DOT = "hw.optional.arm.FEAT_DotProd"
I8MM = "hw.optional.arm.FEAT_I8MM"
FAST_CORES = "hw.perflevel0.logicalcpu"


@pytest.fixture(scope="module")
def apple_test(tmp_path_factory):
    require("aarch64-linux-gnu-g++", "qemu-aarch64")
    program = tmp_path_factory.mktemp("apple") / "apple_test"
    sources = [
        RUNTIME / "tests/apple_test.cc",
        *(SOURCE / "platform" / x for x in ("cores.cc", "cpu.cc")),
    ]
    folders = [SOURCE, RUNTIME / "include", RUNTIME / "tests/fake_apple"]
    options = ["-std=c++17", "-static", "-D__APPLE__", "-U__linux__", *(f"-I{x}" for x in folders)]
    run("aarch64-linux-gnu-g++", *options, *sources, "-o", program)
    return program


# An older system has no entry for what came after it.
@pytest.mark.parametrize(
    ("entries", "found"),
    [
        pytest.param({"hw.ncpu": 2}, "2 threads", id="A9 on iOS 13"),
        pytest.param(
            {"hw.ncpu": 2, FAST_CORES: 2, CRC32: 0, DOT: 0, I8MM: 0}, "2 threads", id="A9 on iOS 15"
        ),
        pytest.param({"hw.ncpu": 6, CRC32: 1}, "6 threads, crc32", id="A12 on iOS 14"),
        pytest.param(
            {"hw.ncpu": 8, FAST_CORES: 4, CRC32: 1, DOT: 1, I8MM: 0},
            "4 threads, crc32, dot",
            id="M1",
        ),
        pytest.param(
            {"hw.ncpu": 6, FAST_CORES: 2, CRC32: 1, DOT: 1, I8MM: 1},
            "2 threads, crc32, dot, i8mm",
            id="A15",
        ),
    ],
)
def test_features_and_performance_cores_come_from_sysctl(entries, found, apple_test):
    environment = {name: str(value) for name, value in entries.items()}
    assert run("qemu-aarch64", apple_test, environment=environment).strip() == found


def require_zig():
    require("llvm-objdump-19")
    if not ZIG:
        missing("needs ziglang, from PyPI")


def later_instructions(path):
    """The names of the instructions in an object that Apple's first 64-bit processor lacks."""

    def names(*options):
        code = run("llvm-objdump-19", "-d", "--no-show-raw-insn", *options, path)
        return re.findall(r"^ *[0-9a-f]+:\s+(\S+)", code, re.M)

    pairs = zip(names("--mattr=+all"), names("--mcpu=apple-a7"), strict=True)
    return {name for name, on_a7 in pairs if on_a7 == "<unknown>"}


def compile_for_ios(source, output):
    headers = ZIG.parent / "lib/libc/include/any-darwin-any"
    run(
        *(ZIG, "c++", "-target", "aarch64-ios.13.0", "-std=c++17", "-O1", "-g0", "-fno-exceptions"),
        *("-DEF_ISA=neon", "-idirafter", headers, f"-I{SOURCE}", f"-I{RUNTIME / 'include'}"),
        *("-c", source, "-o", output),
    )
    return output


@pytest.mark.slow
def test_ios_code_has_no_later_instruction_than_those_it_asks_the_system_about(tmp_path):
    """That they are skipped where they are missing is tested on qemu's Cortex-A53."""
    require_zig()
    found = {}
    for source in SOURCE.rglob("*.cc"):
        if source.stem not in ("bare", "wasm", "windows") and source.parent.name != "cortex_m":
            for name in later_instructions(compile_for_ios(source, tmp_path / "object.o")):
                found.setdefault(name, set()).add(source.parent.name)
    assert found == {"crc32cx": {"platform"}, "sdot": {"integer"}, "smmla": {"integer"}}


@pytest.mark.slow
@pytest.mark.parametrize("architecture", ["arm64", "x86_64"])
def test_the_macos_library_exports_the_c_interface_and_needs_only_the_system(architecture):
    require_zig()
    library = build(f"macos-{architecture}") / "libedgeflow.dylib"

    def show(option):
        return run("llvm-objdump-19", "--macho", option, library)

    assert architecture.upper() in show("--private-header")
    needed = re.findall(r"^\t(\S+)", show("--dylibs-used"), re.M)
    assert needed == ["@rpath/libedgeflow.0.dylib", "/usr/lib/libSystem.B.dylib"]
    header = (RUNTIME / "include/edgeflow.h").read_text()
    declared = set(re.findall(r"^EF_API [^(]*\b(ef_\w+)\(", header, re.M))
    assert set(re.findall(r"^0x\w+ +_(ef_\w+)", show("--exports-trie"), re.M)) == declared
