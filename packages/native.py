"""The native libraries of each system, compiled once for its wheels, the jar and its archive.

For Linux, GCC compiles the runtime, so a release runs the same code as a build from source. zig
then links those objects against an old glibc, and compiles only the bindings and edgeflow-run.
"""

import importlib.resources
import platform
import shutil
from dataclasses import dataclass
from pathlib import Path

from packages.commands import ROOT, RUNTIME, WORK, Unavailable, require, run

GLIBC = "2.17"


@dataclass(frozen=True)
class Target:
    name: str  # BundledLibrary.java looks for a folder of this name
    preset: str
    programs: tuple[str, ...] = ()
    linux_triple: str = ""
    wheel_machine: str = ""  # as in a wheel's tag; empty where no wheels are built

    @property
    def folder(self) -> Path:
        """Where the finished libraries are built."""
        return WORK / f"dist-{self.name}"

    @property
    def objects_folder(self) -> Path:
        return WORK / f"dist-{self.name}-objects"


TARGETS = (
    Target("linux-x86_64", "native", ("c++",), "x86_64-linux-gnu", "x86_64"),
    Target("linux-arm64", "arm64", ("aarch64-linux-gnu-g++",), "aarch64-linux-gnu", "aarch64"),
    Target("linux-armv7", "armv7", ("arm-linux-gnueabihf-g++",), "arm-linux-gnueabihf"),
    Target("windows-x86_64", "windows", ("clang++-19", "x86_64-w64-mingw32-g++")),
    Target("macos-arm64", "macos-arm64"),
    Target("macos-x86_64", "macos-x86_64"),
)


def build(target: Target, java: bool) -> None:
    """Build the libraries and edgeflow-run in `target.folder`, and with `java` the JNI library."""
    require(*target.programs)
    host = (platform.system(), platform.machine())
    if target.preset == "native" and host != ("Linux", "x86_64"):
        raise Unavailable("it is built only on Linux on x86-64")

    options = [f"-DEDGEFLOW_JAVA={java}", "-DCMAKE_INSTALL_LIBDIR=lib"]
    if target.linux_triple:
        _compile_objects(target)
        options += [f"-D{name}={value}" for name, value in linking_options(target).items()]
        _configure("native", target.folder, options)
    elif target.name.startswith("macos"):
        _configure(target.preset, target.folder, [*options, f"-DZIG={_zig()}"])
    else:
        _configure(target.preset, target.folder, [*options, *_caching_options()])
    run("cmake", "--build", target.folder)


def linking_options(target: Target) -> dict[str, str]:
    """The CMake variables of a build that links a Linux target's objects against the old glibc."""
    return {
        "CMAKE_TOOLCHAIN_FILE": str(RUNTIME / "cmake/toolchains/old-glibc.cmake"),
        "ZIG": _zig(),
        "ZIG_TARGET": f"{target.linux_triple}.{GLIBC}",
        "EDGEFLOW_OBJECTS_FROM": str(target.objects_folder),
    }


def _compile_objects(target: Target) -> None:
    options = _caching_options()
    library, version = platform.libc_ver()
    if library == "glibc" and tuple(map(int, version.split("."))) >= (2, 38):
        options.append(f'-DCMAKE_CXX_FLAGS=-include "{ROOT / "packages/old_glibc.h"}"')
    _configure(target.preset, target.objects_folder, options)
    run("cmake", "--build", target.objects_folder, "--target", "edgeflow_static")


def _configure(preset: str, folder: Path, options: list[str]) -> None:
    run("cmake", "--preset", preset, "-B", folder, "-G", "Ninja", *options, cwd=RUNTIME)


def _caching_options() -> list[str]:
    """zig has a cache of its own. The other compilers use ccache where it is installed."""
    return ["-DCMAKE_CXX_COMPILER_LAUNCHER=ccache"] if shutil.which("ccache") else []


def _zig() -> str:
    return str(importlib.resources.files("ziglang") / "zig")
