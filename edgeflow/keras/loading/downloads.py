"""`get_file`: a download that is checked, and kept where Keras keeps it."""

from __future__ import annotations

import os
import shutil
import sys
from pathlib import Path
from urllib.parse import urlsplit

from edgeflow.keras.loading import archives
from edgeflow_converter.base.atomic import atomic_path

# Where Keras publishes its data sets and weights.
STORAGE = "https://storage.googleapis.com"
_SHA256_DIGITS = 64
_PATIENCE_SECONDS = 60


def _cache_folder() -> str:
    return os.environ.get("KERAS_HOME") or os.path.join("~", ".keras")


def _file_name(fname: str | os.PathLike[str] | None, origin: str) -> str:
    name = os.fspath(fname or urlsplit(origin).path.rpartition("/")[2])
    if name in ("", ".", "..") or os.path.basename(name) != name:
        raise ValueError(
            f"{name!r} is not a file's name: give one as fname, and its folder as cache_dir"
        )
    return name


def _archive_and_folder(name: str, is_given: bool) -> tuple[str, str]:
    """Their names in Keras 3."""
    if is_given and "." in name:
        return name, f"{name.partition('.')[0]}_extracted"
    return f"{name}_archive", name


def _checksum(path: Path, algorithm: str) -> str:
    import pooch

    return str(pooch.file_hash(str(path), algorithm))


def _fetch(origin: str, path: Path) -> None:
    from urllib.request import url2pathname

    import pooch
    import requests

    address = urlsplit(origin)
    if address.scheme == "file":
        shutil.copyfile(url2pathname(address.path), path)
        return
    if address.scheme not in ("http", "https"):
        raise ValueError(f"the origin must start with https://, http:// or file://, not {origin!r}")
    download = pooch.HTTPDownloader(
        progressbar=True,
        chunk_size=1 << 16,
        timeout=_PATIENCE_SECONDS,
        headers={"Accept-Encoding": "identity"},
    )
    try:
        download(origin, str(path), None)
    except requests.RequestException as error:
        raise ConnectionError(str(error)) from None


def _download(origin: str, target: Path, checksum: str | None, algorithm: str) -> None:
    print(f"Downloading data from {origin}", file=sys.stderr)
    try:
        with atomic_path(target) as partial:
            _fetch(origin, partial)
            if checksum and (found := _checksum(partial, algorithm)) != checksum:
                raise ValueError(
                    f"{origin} is damaged or changed: its {algorithm} is {found}, not {checksum}"
                )
    except ConnectionError as error:
        raise ConnectionError(
            f"cannot download {origin}: {error}\nIf you have the file, put it at {target}"
        ) from None


def get_file(
    fname: str | os.PathLike[str] | None = None,
    origin: str | None = None,
    untar: bool = False,
    md5_hash: str | None = None,
    file_hash: str | None = None,
    cache_subdir: str | os.PathLike[str] = "datasets",
    hash_algorithm: str = "auto",
    extract: bool = False,
    archive_format: str | list[str] | None = "auto",
    cache_dir: str | os.PathLike[str] | None = None,
    force_download: bool = False,
) -> str:
    """The path of the file, or with `extract` or `untar` that of the folder it was unpacked into.

    It is downloaded unless the cache has it, with the right `file_hash` if one is given.
    """
    if origin is None:
        raise ValueError("get_file needs the origin: the address to download from")
    if hash_algorithm not in ("auto", "md5", "sha256"):
        raise ValueError(f'hash_algorithm is "auto", "md5" or "sha256", not {hash_algorithm!r}')
    checksum = (file_hash or md5_hash or "").lower()
    if hash_algorithm == "auto" or not file_hash:
        hash_algorithm = "sha256" if len(checksum) == _SHA256_DIGITS else "md5"
    formats = archives.formats_named("tar" if untar else archive_format)
    folder = os.path.join(os.path.expanduser(cache_dir or _cache_folder()), cache_subdir)
    name = result = _file_name(fname, origin)
    if extract or untar:
        name, result = _archive_and_folder(name, is_given=bool(fname))
    target = Path(folder, name)
    is_cached = target.is_file() and not force_download
    if is_cached and checksum and _checksum(target, hash_algorithm) != checksum:
        print(f"{target} does not have the expected checksum", file=sys.stderr)
        is_cached = False
    if not is_cached:
        _download(origin, target, checksum, hash_algorithm)
    if extract or untar:
        archives.unpack(target, Path(folder, result), formats)
    return os.path.join(folder, result)


def published_file(
    place: str, checksum: str | None, cache_subdir: str, fname: str | None = None
) -> str:
    """The path of a file from Keras's storage."""
    return get_file(fname, f"{STORAGE}/{place}", file_hash=checksum, cache_subdir=cache_subdir)
