"""Telling a path on this machine from an address such as gs://bucket/run."""

from __future__ import annotations

import errno
import os
import re
from pathlib import PureWindowsPath

# pathlib turns the two slashes into one. A single letter is a drive on Windows.
_SCHEME = re.compile(r"([A-Za-z][A-Za-z0-9+.-]+):[/\\]+")
_REMEDIES = {
    "file": "write the path alone",
    "hf": "use ef.hub.download or ef.hub.push, with a local path here",
    "http": "download it first, or, for a file on the Hugging Face Hub, write hf://OWNER/REPO/PATH",
}
_REMEDIES["https"] = _REMEDIES["http"]


def split_scheme(path: str | os.PathLike[str]) -> tuple[str | None, str]:
    """("gs", "bucket/run") for gs://bucket/run. A local path has no scheme, and stays whole."""
    text = os.fsdecode(path)
    match = _SCHEME.match(text)
    return (match[1].lower(), text[match.end() :]) if match else (None, text)


def require_local(path: str | os.PathLike[str]) -> None:
    """Refuses an address, which the operating system would take for a folder named "gs:"."""
    scheme, rest = split_scheme(path)
    if scheme is not None:
        remedy = _REMEDIES.get(scheme, "mount that storage as a folder, or copy the files yourself")
        message = f"{scheme}:// is not a local path: {remedy}"
        raise OSError(errno.EINVAL, message, f"{scheme}://{rest}")


def stays_inside(name: str) -> bool:
    """Whether a path that a file names, joined to a folder, is within that folder on any system."""
    path = PureWindowsPath(name)  # it knows both separators, and drives
    return not path.anchor and ".." not in path.parts
