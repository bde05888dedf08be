"""The checkout's folders and version, and how the steps run their tools."""

import os
import shlex
import shutil
import subprocess
import sysconfig
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]
RUNTIME = ROOT / "runtime"
# Builds stay here, so that a second run compiles only what changed.
WORK = ROOT / "build"
VERSION: str = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["version"]


class Unavailable(Exception):
    """This machine lacks something that a package needs. The others can still be built."""


class Failed(Exception):
    """A tool failed, so no release is made."""


def require(*programs: str) -> None:
    absent = [program for program in programs if shutil.which(program) is None]
    if absent:
        raise Unavailable(f"it needs {', '.join(absent)}")


def run(*command: str | Path, cwd: Path = ROOT, **variables: str) -> str:
    """Run a command with more environment variables, and return its standard output."""
    words = [str(word) for word in command]
    defaults = {"CMAKE_BUILD_PARALLEL_LEVEL": str(os.cpu_count())}
    tools_first = {"PATH": os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])}
    done = subprocess.run(
        words,
        cwd=cwd,
        env=defaults | os.environ | tools_first | variables,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        check=False,
    )
    if done.returncode:
        raise Failed(f"{shlex.join(words)} failed:\n{done.stdout}{done.stderr}")
    return done.stdout
