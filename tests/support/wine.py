"""Running the Windows build under wine."""

import functools
import os
import subprocess
from subprocess import DEVNULL

from filelock import FileLock

from support.instruction_sets import require_instruction_set
from support.native_builds import RUNTIME, build, run
from support.targets import Target
from support.toolchains import require

PREFIX = RUNTIME / "build" / "wine"
_SETTINGS = {
    "WINEPREFIX": str(PREFIX),
    "WINEDEBUG": "-all",
    # No offer to download .NET or a browser, and no debugger that waits after a crash. A Python's
    # own C library comes before wine's, which lacks functions that NumPy calls.
    "WINEDLLOVERRIDES": "mscoree,mshtml,winedbg.exe=;ucrtbase=n,b",
    # The encoding of the host's file names. Programs get the code page Windows-1252.
    "LC_ALL": "C.UTF-8",
}


@functools.cache
def _start():
    """Wine's services stay for a minute after the last program, since they are slow to start."""
    require("wine", "wineserver")
    PREFIX.mkdir(parents=True, exist_ok=True)
    with FileLock(PREFIX / "tests.lock"):
        quiet = {"env": os.environ | _SETTINGS, "stdout": DEVNULL, "stderr": DEVNULL}
        subprocess.run(["wineserver", "-p60"], **quiet)
        subprocess.run(["wine", "winecfg", "-v", "win10"], check=True, timeout=900, **quiet)


def wine(*command, environment=None, **options):
    """What a Windows program printed, with plain line ends."""
    _start()
    settings = _SETTINGS | (environment or {})
    return run("wine", *command, environment=settings, encoding="utf-8", timeout=3000, **options)


class Windows(Target):
    def __init__(self, instruction_set=""):
        super().__init__("windows", instruction_set=instruction_set)

    def run(self, program, *arguments, **options):
        if self.instruction_set:
            require_instruction_set(self.instruction_set)
        path = build("windows", program) / f"{program}.exe"
        return wine(path, *arguments, environment={"EDGEFLOW_ISA": self.instruction_set}, **options)
