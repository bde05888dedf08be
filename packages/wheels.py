"""The Python packages.

Built from source, edgeflow contains the runtime. As wheels they are split: edgeflow is plain Python
and requires edgeflow-runtime of the same version, so no file belongs to both.
"""

import contextlib
import json
import shutil
import sys
import tarfile
import tempfile
import tomllib
from pathlib import Path
from typing import NamedTuple

import tomlkit

from packages import native
from packages.commands import ROOT, RUNTIME, VERSION, WORK, Failed, Unavailable, run

# Each ABI's tag, and the Pythons that can build it. nanobind's stable ABI begins with 3.12.
ABIS = {"cp311": ("3.11",), "abi3": ("3.12", "3.13", "3.14")}
_DESCRIBE_PYTHON = """import json, sys, sysconfig
print(json.dumps([sys.executable, sysconfig.get_python_version(), sysconfig.get_path("include"),
                  sysconfig.get_config_var("MULTIARCH") or ""]))"""


class Python(NamedTuple):
    executable: str
    version: str
    include: str
    triple: str


def build_sdist(output: Path) -> Path:
    run(sys.executable, "-m", "build", "--sdist", "--outdir", output, ROOT)
    return output / f"edgeflow-{VERSION}.tar.gz"


def build_plain_wheel(sdist: Path, output: Path) -> None:
    """The wheel of edgeflow without its runtime, which serves every system."""
    with tempfile.TemporaryDirectory() as temporary, tarfile.open(sdist) as archive:
        archive.extractall(temporary, filter="data")
        source = Path(temporary, f"edgeflow-{VERSION}")
        settings = tomlkit.parse((source / "pyproject.toml").read_text("utf-8")).unwrap()
        settings["project"]["dependencies"].append(f"edgeflow-runtime=={VERSION}")
        wheel = settings["tool"]["scikit-build"]["wheel"]
        wheel["packages"].remove("runtime/python/edgeflow_runtime")
        wheel["cmake"] = False
        (source / "pyproject.toml").write_text(tomlkit.dumps(settings), "utf-8")
        run(sys.executable, "-m", "build", "--wheel", "--outdir", output, source)


def build_runtime_wheel(target: native.Target, abi: str, output: Path) -> None:
    """A wheel of edgeflow-runtime, from the objects that `native.build` left."""
    python = _find_python(ABIS[abi])
    pip = [sys.executable, "-m", "pip", "--python", str(_build_environment(python))]
    folder = WORK / f"dist-{target.name}-python{python.version}"
    variables = native.linking_options(target)
    variables["CMAKE_CXX_STANDARD_INCLUDE_DIRECTORIES"] = str(_headers(python, target, folder))
    settings = {f"cmake.define.{name}": value for name, value in variables.items()}
    settings |= {"build-dir": str(folder), "install.strip": "false"}
    with tempfile.TemporaryDirectory() as untagged:
        run(
            *(*pip, "wheel", "--no-deps", "--no-build-isolation", "--wheel-dir", untagged),
            *(f"--config-settings={name}={value}" for name, value in settings.items()),
            RUNTIME,
            _PYTHON_HOST_PLATFORM=f"linux-{target.wheel_machine}",
            SETUPTOOLS_EXT_SUFFIX=(
                ".abi3.so" if abi == "abi3" else f".cpython-311-{target.linux_triple}.so"
            ),
        )
        (wheel,) = Path(untagged).iterdir()
        _tag_for_old_glibc(wheel, output)


def _tag_for_old_glibc(wheel: Path, output: Path) -> None:
    """auditwheel names the oldest glibc that has all the wheel's symbols, which must be ours."""
    with tempfile.TemporaryDirectory() as folder:
        run("auditwheel", "repair", "--wheel-dir", folder, wheel)
        (tagged,) = Path(folder).iterdir()
        if f"manylinux_{native.GLIBC.replace('.', '_')}_" not in tagged.name:
            raise Failed(f"{tagged.name} needs a later glibc than {native.GLIBC}")
        shutil.move(tagged, output)


def _find_python(versions: tuple[str, ...]) -> Python:
    for version in versions:
        for program in (sys.executable, f"python{version}"):
            # pyenv's programs run only if their version is chosen.
            with contextlib.suppress(FileNotFoundError, Failed):
                description = run(program, "-c", _DESCRIBE_PYTHON, PYENV_VERSION=version)
                python = Python(*json.loads(description))
                if python.version == version and Path(python.include, "Python.h").exists():
                    return python
    raise Unavailable(f"it needs Python {' or '.join(versions)}, with its C headers")


def _build_environment(python: Python) -> Path:
    """A lasting environment for the build's requirements, so that their headers keep one path."""
    folder = WORK / f"dist-python{python.version}"
    project = tomllib.loads((RUNTIME / "pyproject.toml").read_text("utf-8"))
    run(python.executable, "-m", "venv", "--without-pip", folder)
    requirements = project["build-system"]["requires"]
    run(sys.executable, "-m", "pip", "--python", folder, "install", *requirements)
    return folder


def _headers(python: Python, target: native.Target, folder: Path) -> Path:
    """A folder in which this machine's pyconfig.h stands in for the target's.

    Python's C types have the same layout on x86-64 and arm64. Debian keeps that one header in a
    folder for each processor, where zig does not look.
    """
    link = folder / "include" / target.linux_triple
    link.parent.mkdir(parents=True, exist_ok=True)
    link.unlink(missing_ok=True)
    link.symlink_to(Path(python.include).parent / python.triple)
    return link.parent
