"""Replacing and removing a file that is open or mapped, which Windows allows only with care.

There, every reader must have agreed to deletion when it opened the file, as the runtime does. The
file can then be renamed, but another still cannot be renamed over it.
"""

from __future__ import annotations

import os
import secrets
import stat
import sys
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

if sys.platform == "win32":
    import ctypes
    import msvcrt
    from ctypes import wintypes

    _GENERIC_READ = 0x80000000
    _SHARE_READ_WRITE_DELETE = 7
    _OPEN_EXISTING = 3
    _create_file = ctypes.WinDLL("kernel32", use_last_error=True).CreateFileW
    _create_file.restype = ctypes.c_ssize_t  # a handle, or -1

    def _open_replaceable(path: str, _flags: int) -> int:
        access = wintypes.DWORD(_GENERIC_READ)
        handle = _create_file(path, access, _SHARE_READ_WRITE_DELETE, None, _OPEN_EXISTING, 0, None)
        if handle == -1:
            error = ctypes.WinError(ctypes.get_last_error())
            error.filename = path
            raise error
        return msvcrt.open_osfhandle(handle, os.O_RDONLY | os.O_NOINHERIT)

    def remove(path: Path) -> None:
        """Where Windows will not remove a mapped file, it goes when its last reader closes it."""
        path.chmod(stat.S_IWRITE)
        try:
            path.unlink()
        except PermissionError:
            os.close(os.open(path, os.O_RDONLY | os.O_TEMPORARY))

    def replace(source: Path, target: Path) -> None:
        """If the target is in use it first steps aside, so for a moment no file has its name."""
        with suppress(PermissionError):
            source.replace(target)
            return
        aside = target.with_name(f".{target.name[:40]}.{secrets.token_hex(6)}.replaced")
        if target.exists():
            target.replace(aside)
        try:
            source.replace(target)
        except BaseException:
            with suppress(OSError):
                aside.replace(target)
            raise
        with suppress(OSError):
            remove(aside)

else:
    _open_replaceable = os.open
    remove = Path.unlink
    replace = Path.replace


def open_replaceable(path: str | os.PathLike[str]) -> BinaryIO:
    """Opens a file for reading or mapping, without keeping others from replacing it."""
    return open(os.fspath(path), "rb", opener=_open_replaceable)
