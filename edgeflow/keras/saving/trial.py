"""Reading an HDF5 file through once, in a process that is allowed to die.

HDF5 has no checksums as Keras writes it, and its library can loop for ever or crash on a damaged
file. This file is also the child's script, so it imports nothing of edgeflow.
"""

from __future__ import annotations

import contextlib
import io
import os
import signal
import subprocess
import sys
from pathlib import Path
from typing import Any

_STARTED = b"started"
# Processor time, far above what a sound file needs.
_LEAST_SECONDS = 3
_BYTES_A_SECOND = 4 << 20
_SPARE_MEMORY = 1 << 30


def require_readable(source: Path | bytes, limit: int) -> None:
    """Where no child can be started, as in a frozen program, the file goes untried."""
    if not sys.executable or getattr(sys, "frozen", False):
        return
    path, content = ("", source) if isinstance(source, bytes) else (str(source), b"")
    seconds = _LEAST_SECONDS + (os.path.getsize(path) if path else len(content)) // _BYTES_A_SECOND
    paths = os.pathsep.join(map(str, filter(None, sys.path)))
    try:
        child = subprocess.run(
            [sys.executable, "-P", __file__, path, str(limit), str(seconds)],
            input=content,
            capture_output=True,
            env=os.environ | {"PYTHONPATH": paths, "OPENBLAS_NUM_THREADS": "1"},
            timeout=10 * seconds if sys.platform == "win32" else None,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise ValueError("it is damaged: HDF5 does not finish reading it") from None
    except OSError:
        return
    if child.returncode and child.stdout.startswith(_STARTED):
        said = child.stdout.removeprefix(_STARTED).decode(errors="replace")
        cause = said or "HDF5 crashes on it, or does not finish reading it"
        raise ValueError(f"it is damaged or cut short ({cause})")


def _confine(limit: int, seconds: int) -> None:
    if sys.platform == "win32":  # there the parent's timeout is the only bound
        return
    import resource  # noqa: TID251

    with contextlib.suppress(OSError, ValueError):
        signal.setitimer(signal.ITIMER_PROF, seconds)  # noqa: TID251
        for kind, most in (resource.RLIMIT_CORE, 0), (resource.RLIMIT_AS, _SPARE_MEMORY + limit):
            resource.setrlimit(kind, (most, most))


def _read_through(path: str, limit: int, seconds: int) -> None:
    """Links, data outside the file and data over the limit are left for the caller to refuse."""
    import h5py

    source = path or io.BytesIO(sys.stdin.buffer.read())
    _confine(2 * limit, seconds)
    os.write(1, _STARTED)

    def touch(_name: str, item: Any) -> None:
        nonlocal limit
        dict(item.attrs)
        if isinstance(item, h5py.Group):
            list(item)
        elif isinstance(item, h5py.Dataset) and item.shape is not None:
            limit -= item.nbytes
            if limit >= 0 and not (item.external or item.is_virtual):
                item[()]

    try:
        with h5py.File(source, "r") as root:
            touch("", root)
            root.visititems(touch)
    except Exception as error:
        os.write(1, f"{type(error).__name__}: {error}".encode(errors="replace"))
        sys.exit(1)


if __name__ == "__main__":
    _read_through(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
