"""Whole files as string tensors."""

from __future__ import annotations

import os
from pathlib import Path

from edgeflow.core.frames import require_eager
from edgeflow.core.strings import StringTensor, TextLike, as_strings
from edgeflow_converter.base.atomic import atomic_file


class _Contents(bytes):
    """Remembers its file, so that a decoder's error can name that."""

    path: str


def origin_of(data: bytes, otherwise: str) -> str:
    return data.path if isinstance(data, _Contents) else otherwise


def read_file(filename: TextLike, name: str | None = None) -> StringTensor:
    require_eager("reading a file")
    path = os.fspath(as_strings(filename))
    contents = _Contents(Path(path).read_bytes())
    contents.path = path
    return StringTensor.of_one(contents)


def write_file(filename: TextLike, contents: TextLike, name: str | None = None) -> None:
    require_eager("writing a file")
    with atomic_file(os.fspath(as_strings(filename))) as file:
        file.write(as_strings(contents).one("a file's contents"))
