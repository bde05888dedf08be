"""Unpacking zip and tar archives into a folder, and nowhere else."""

from __future__ import annotations

import lzma
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path, PureWindowsPath
from typing import IO

from edgeflow_converter.base import files_in_use

_FORMATS = ("tar", "zip")
_DAMAGE = (
    tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError,
    RuntimeError, ValueError,
)  # fmt: skip

# Each name in an archive with its contents, or with None for a folder.
_Members = Iterator[tuple[str, IO[bytes] | None]]


def formats_named(archive_format: str | Sequence[str] | None) -> Sequence[str]:
    if archive_format == "auto":
        return _FORMATS
    formats = [archive_format] if isinstance(archive_format, str) else archive_format or []
    if not set(formats) <= set(_FORMATS):
        raise ValueError(f'archive_format is "auto", "tar" or "zip", not {archive_format!r}')
    return formats


def _zip_members(path: Path) -> _Members:
    with zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            yield member.filename, None if member.is_dir() else archive.open(member)


def _tar_members(path: Path) -> _Members:
    """A link stands for the file that it leads to in the archive, so that none is ever made."""
    with tarfile.open(path, encoding="utf-8") as archive:
        links = []
        for member in archive:
            if member.isdir() or member.isfile():
                yield member.name, archive.extractfile(member)
            else:
                links.append(member)
        # tarfile takes a bad header for the end, and stops before a compressed stream's checksum.
        stream = archive.fileobj
        if stream.tell() < archive.offset + tarfile.BLOCKSIZE:
            raise ValueError("it is cut short")
        while rest := stream.read(1 << 16):
            if rest.strip(b"\0"):
                raise ValueError("it is damaged")
        for member in links:
            try:
                contents = archive.extractfile(member)
            except KeyError:
                contents = None
            if contents is None:
                raise ValueError(f"{member.name!r} is no file, nor a link to one in the archive")
            yield member.name, contents


def _members(path: Path, formats: Sequence[str]) -> _Members:
    if "tar" in formats and tarfile.is_tarfile(path):
        return _tar_members(path)
    if "zip" in formats and zipfile.is_zipfile(path):
        return _zip_members(path)
    raise ValueError(f"it is damaged, or not an archive in one of the formats {list(formats)}")


def _write(members: _Members, folder: Path) -> None:
    folder.mkdir()
    for name, contents in members:
        # Windows's rules are the wider ones: they know both slashes, and drives.
        parsed = PureWindowsPath(name)
        if parsed.anchor or ".." in parsed.parts:
            raise ValueError(f"{name!r} would lie outside the folder")
        target = folder.joinpath(*parsed.parts)
        (target if contents is None else target.parent).mkdir(parents=True, exist_ok=True)
        if contents is not None:
            with contents, target.open("wb") as file:
                shutil.copyfileobj(contents, file)


def _move(source: Path, target: Path) -> None:
    if source.is_dir() and target.is_dir():
        for child in source.iterdir():
            _move(child, target / child.name)
    else:
        files_in_use.replace(source, target)


def unpack(path: Path, folder: Path, formats: Sequence[str]) -> None:
    """The folder changes only once the whole archive has been read. Its other files stay."""
    with tempfile.TemporaryDirectory(".partial", ".", folder.parent) as staging:
        unpacked = Path(staging, "unpacked")
        try:
            _write(_members(path, formats), unpacked)
        except _DAMAGE as error:
            if isinstance(error, OSError) and error.errno:
                raise  # the disk's fault, not the archive's
            raise ValueError(
                f"cannot unpack {path}: {error}. Pass force_download=True to fetch it again"
            ) from None
        _move(unpacked, folder)
