"""Builds of the C++ runtime for tests. They stay in runtime/build, so later runs are quick."""

import functools
import importlib.util
import os
import shutil
import subprocess
from pathlib import Path

from filelock import FileLock

from support.toolchains import require

RUNTIME = Path(__file__).parents[2] / "runtime"
CLANG = ["-DCMAKE_C_COMPILER=clang-19", "-DCMAKE_CXX_COMPILER=clang++-19"]
TESTS = "-DEDGEFLOW_TESTS=ON"
PORTABLE = "-DEDGEFLOW_PORTABLE_ONLY=ON"
CLANG_FOR_ARM64 = [
    *(*CLANG, TESTS, "-DCMAKE_SYSTEM_NAME=Linux", "-DCMAKE_SYSTEM_PROCESSOR=aarch64"),
    *(f"-DCMAKE_{language}_COMPILER_TARGET=aarch64-linux-gnu" for language in ("C", "CXX")),
    "-DCMAKE_EXE_LINKER_FLAGS=-static",
]
# As Android's NDK compiles: with Clang, and with NEON allowed in every file.
CLANG_FOR_ARMV7 = [
    *(*CLANG, TESTS, "-DCMAKE_SYSTEM_NAME=Linux", "-DCMAKE_SYSTEM_PROCESSOR=armv7-a"),
    *(f"-DCMAKE_{language}_COMPILER_TARGET=armv7a-linux-gnueabihf" for language in ("C", "CXX")),
    *(f"-DCMAKE_{language}_FLAGS=-mthumb -mfpu=neon" for language in ("C", "CXX")),
    "-DCMAKE_EXE_LINKER_FLAGS=-static",
]
_ziglang = importlib.util.find_spec("ziglang")
ZIG = _ziglang and Path(_ziglang.origin).with_name("zig")


def sanitized(sanitizers, *options):
    flags = [f"-DCMAKE_{language}_FLAGS=-O1 -gline-tables-only" for language in ("C", "CXX")]
    options = [*CLANG, *flags, "-DCMAKE_BUILD_TYPE=None", TESTS, *options]
    return "native", ["clang++-19"], [f"-DEDGEFLOW_SANITIZE={sanitizers}", *options]


# The preset, the programs that it needs, and further options. A fuzzer's build has AddressSanitizer
# and UBSan, so the other tests use it for those too.
BUILDS = {
    "native": ("native", ["c++"], [TESTS]),
    "without-text": ("native", ["c++"], ["-DEDGEFLOW_TEXT=OFF"]),
    "wasm-without-text": ("wasm", ["clang++-19"], ["-DEDGEFLOW_TEXT=OFF"]),
    "arm64": ("arm64", ["aarch64-linux-gnu-g++", "qemu-aarch64"], [TESTS]),
    "arm64-clang": (
        "native",
        ["clang++-19", "aarch64-linux-gnu-g++", "qemu-aarch64"],
        CLANG_FOR_ARM64,
    ),
    "windows": ("windows", ["clang++-19", "x86_64-w64-mingw32-g++-posix"], [TESTS]),
    "armv7": ("armv7", ["arm-linux-gnueabihf-g++", "qemu-arm"], [TESTS]),
    "armv7-clang": ("native", ["clang++-19", "arm-linux-gnueabihf-g++"], CLANG_FOR_ARMV7),
    "macos-arm64": ("macos-arm64", [], [f"-DZIG={ZIG}"]),
    "macos-x86_64": ("macos-x86_64", [], [f"-DZIG={ZIG}"]),
    "cortex-m4": ("cortex-m4", ["arm-none-eabi-g++", "qemu-system-arm"], []),
    "cortex-m7": ("cortex-m7", ["arm-none-eabi-g++", "qemu-system-arm"], []),
    "cortex-m55": ("cortex-m55", ["arm-none-eabi-g++", "qemu-system-arm"], []),
    "fuzzer": sanitized("fuzzer"),
    "portable-fuzzer": sanitized("fuzzer", PORTABLE),
    "thread": sanitized("thread", PORTABLE),
}


def run(*command, status=0, environment=None, stdin=subprocess.DEVNULL, **options):
    """What the command printed. It must end with `status`."""
    result = subprocess.run(
        [str(word) for word in command],
        stdin=stdin,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env=os.environ | (environment or {}),
        text=True,
        errors="replace",
        **options,
    )
    assert result.returncode == status, (
        f"{command[0]}: {result.returncode}\n{result.stdout[-9000:]}"
    )
    return result.stdout


@functools.cache
def build(name, target="all"):
    """The folder of a finished build. CMAKE_BUILD_PARALLEL_LEVEL sets the number of jobs."""
    preset, programs, options = BUILDS[name]
    require("cmake", *programs)
    folder = RUNTIME / "build" / name
    folder.mkdir(parents=True, exist_ok=True)
    if shutil.which("ccache"):
        options = [*options, "-DCMAKE_CXX_COMPILER_LAUNCHER=ccache"]
    if name == "native" and shutil.which("javac"):
        options = [*options, "-DEDGEFLOW_JAVA=ON"]
    jobs = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL", os.cpu_count())
    with FileLock(folder / "tests.lock"):
        run("cmake", "--preset", preset, "-B", folder, *options, cwd=RUNTIME)
        run("cmake", "--build", folder, "--parallel", jobs, "--target", target)
    return folder
