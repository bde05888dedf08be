"""Writing a file so that readers see all of the old one or all of the new one."""

from __future__ import annotations

import errno
import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from edgeflow_converter.base import files_in_use
from edgeflow_runtime.paths import require_local


@contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A temporary path beside `path`, which takes its place when the block ends without an error.

    Missing folders are made. A symbolic link is followed, and an old file's permissions are kept.
    """
    require_local(path)
    target = Path(os.path.realpath(path))
    if target.is_dir():
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), os.fspath(path))
    if target.exists() and not target.is_file():
        # Renaming over a device or a pipe would remove it.
        raise OSError(errno.EINVAL, "Not a regular file", os.fspath(path))
    temporary = target.with_name(f".{target.name[:40]}.{secrets.token_hex(6)}.partial")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        temporary.touch(exist_ok=False)
        # A writer may put a private file of its own in that place.
        mode = (target if target.exists() else temporary).stat().st_mode
        yield temporary
        with temporary.open("r+b") as file:
            os.fsync(file.fileno())
        if temporary.stat().st_mode != mode:
            temporary.chmod(stat.S_IMODE(mode))
        files_in_use.replace(temporary, target)
    except BaseException as error:
        with suppress(OSError):
            files_in_use.remove(temporary)
        if isinstance(error, OSError) and error.errno and error.filename in (None, str(temporary)):
            error.filename = os.fspath(path)
        raise


@contextmanager
def atomic_file(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """`atomic_path`, opened for writing bytes."""
    with atomic_path(path) as temporary, temporary.open("wb") as file:
        yield file
