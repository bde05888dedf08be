"""The packages for C, Java and JavaScript."""

import os
import shutil
import tempfile
import zipfile
from pathlib import Path

from packages.commands import RUNTIME, VERSION, Unavailable, require, run
from packages.native import Target

_JNI_LIBRARIES = {
    "linux": "libedgeflow_jni.so",
    "macos": "libedgeflow_jni.dylib",
    "windows": "edgeflow_jni.dll",
}


def build_c_archive(target: Target, output: Path) -> None:
    """What `cmake --install` gives, without the files for Java."""
    name = f"edgeflow-{VERSION}-{target.name}"
    with tempfile.TemporaryDirectory() as temporary:
        installed, packed = Path(temporary, "installed"), Path(temporary, name)
        run("cmake", "--install", target.folder, "--prefix", installed)
        java = shutil.ignore_patterns("*edgeflow_jni*", "share")
        shutil.copytree(installed, packed, symlinks=True, ignore=java)
        kind = "zip" if target.name.startswith("windows") else "gztar"
        shutil.make_archive(str(output / name), kind, temporary, name)


def build_jar(targets: list[Target], output: Path) -> None:
    """The classes, with each target's library where BundledLibrary.java looks for it."""
    require("javac")
    if not targets:
        raise Unavailable("no native library was built")
    path = shutil.copy(targets[0].folder / "edgeflow.jar", output / f"edgeflow-{VERSION}.jar")
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as jar:
        for target in targets:
            library = _JNI_LIBRARIES[target.name.partition("-")[0]]
            jar.write(target.folder / library, f"edgeflow/native/{target.name}/{library}")


def build_npm_package(output: Path) -> None:
    require("npm")
    has_debian_tools = shutil.which("clang++-19") and Path("/usr/include/wasm32-wasi/c++").exists()
    if not has_debian_tools and "WASI_SDK_PATH" not in os.environ:
        raise Unavailable("it needs the WebAssembly tools that docs/web.md lists")
    # npm builds in the preset's own folder, where an earlier build may have left the text out.
    run("cmake", "--preset", "wasm", "-DEDGEFLOW_TEXT=ON", cwd=RUNTIME)
    run("npm", "pack", "--pack-destination", output, cwd=RUNTIME / "js")
