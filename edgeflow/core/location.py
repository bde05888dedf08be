"""The line of the user's program that led to the operation at hand."""

from __future__ import annotations

import linecache
import os
import sys
from types import FrameType

_LIBRARIES = frozenset({"edgeflow", "edgeflow_converter", "contextlib", "functools", "numpy"})


def _user_frame() -> FrameType | None:
    frame: FrameType | None = sys._getframe(1)
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in _LIBRARIES:
        frame = frame.f_back
    return frame


def short_location() -> str:
    """`train.py:12`. It may be stored in a model, so it has no folder."""
    frame = _user_frame()
    return f"{os.path.basename(frame.f_code.co_filename)}:{frame.f_lineno}" if frame else ""


def located(message: object) -> str:
    """The message, followed by the user's file, line number and line."""
    frame = _user_frame()
    if frame is None:
        return str(message)
    path, number = frame.f_code.co_filename, frame.f_lineno
    source = linecache.getline(path, number).strip()
    return f"{message}\n  at {path}:{number}" + (f": {source}" if source else "")
