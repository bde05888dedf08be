"""Opening .keras archives and HDF5 files, within limits, and without following them elsewhere."""

from __future__ import annotations

import io
import json
import math
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from edgeflow.keras.saving import trial

FORMAT_VERSION = 1
VERSION_KEY = "edgeflow_format"
CONFIG, METADATA, WEIGHTS = "config.json", "metadata.json", "model.weights.h5"
# The Keras file that `save` puts in a folder, beside what `export` writes.
IN_FOLDER = "model.keras"
ASSETS = "assets/"

# Weights hardly compress, so this is far above any real file.
MOST_EXPANSION = 100
_ALWAYS_ALLOWED_BYTES = 256 << 20
_MOST_CONFIG_BYTES = 64 << 20


@dataclass
class Contents:
    """`description` is None in a file of weights alone. `datasets` are by path, unread.

    `keras_version` is None in a file of our own.
    """

    description: dict[str, Any] | None
    root: Any
    datasets: dict[str, Any]
    keras_version: str | None
    # The files of layers, such as vocabularies, by a layer's path and then their own.
    assets: dict[str, bytes] = field(default_factory=dict)

    @property
    def element_count(self) -> int:
        return sum(math.prod(dataset.shape) for dataset in self.datasets.values())


def text_of(value: Any) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)


def _require_size(size: int, limit: int, what: str) -> None:
    if size > limit:
        raise ValueError(f"{what} would expand to {size:,} bytes, over the limit of {limit:,}")


def _require_known_version(version: Any) -> None:
    if int(version) > FORMAT_VERSION:
        raise ValueError(f"it has format {version}, from a newer edgeflow: upgrade to read it")


def _datasets(root: Any, limit: int) -> dict[str, Any]:
    import h5py

    found, pending, seen = {}, [("", root)], {root.id}
    while pending:
        prefix, group = pending.pop()
        for name in group:
            if not isinstance(group.get(name, getlink=True), h5py.HardLink):
                raise ValueError(f"{prefix}{name} is a link, which may lead outside the file")
            item = group[name]
            if isinstance(item, h5py.Group) and item.id not in seen:
                seen.add(item.id)
                pending.append((f"{prefix}{name}/", item))
            elif isinstance(item, h5py.Dataset) and item.shape is not None:
                if item.external or item.is_virtual:
                    raise ValueError(f"{prefix}{name} is stored outside the file")
                found[f"{prefix}{name}"] = item
    size = sum(math.prod(x.shape) * x.dtype.itemsize for x in found.values())
    _require_size(size, limit, "its weights")
    return found


def _unpacked(path: Path, limit: int) -> tuple[dict[str, Any], dict[str, Any], io.BytesIO]:
    with zipfile.ZipFile(path) as archive:
        if missing := {CONFIG, WEIGHTS} - set(archive.namelist()):
            raise ValueError(f"it is a zip archive without {' or '.join(sorted(missing))}")

        def read(name: str, most: int) -> bytes:
            _require_size(size := archive.getinfo(name).file_size, most, name)
            with archive.open(name) as member:
                return member.read(size + 1)

        has_metadata = METADATA in archive.namelist()
        metadata = json.loads(read(METADATA, _MOST_CONFIG_BYTES)) if has_metadata else {}
        _require_known_version(metadata.get(VERSION_KEY, 0))
        return (
            json.loads(read(CONFIG, _MOST_CONFIG_BYTES)),
            metadata,
            io.BytesIO(read(WEIGHTS, limit)),
        )


def _assets(path: Path, limit: int) -> dict[str, bytes]:
    with zipfile.ZipFile(path) as archive:
        members = {
            member.filename.removeprefix(ASSETS): member
            for member in archive.infolist()
            if member.filename.startswith(ASSETS) and not member.is_dir()
        }
        _require_size(
            sum(x.file_size for x in members.values()), limit, "its vocabularies and other assets"
        )
        return {name: archive.read(member) for name, member in members.items()}


def _legacy_description(attributes: Any) -> dict[str, Any] | None:
    if "model_config" not in attributes:
        return None
    description: dict[str, Any] = json.loads(text_of(attributes["model_config"]))
    training = json.loads(text_of(attributes.get("training_config", "null")))
    if training and "optimizer_config" in training:
        training["optimizer"] = training.pop("optimizer_config")
    return description | {"compile_config": training}


@contextmanager
def opened(path: Path) -> Iterator[Contents]:
    import h5py

    if (path / IN_FOLDER).is_file():
        path = path / IN_FOLDER
    if path.is_dir():
        raise ValueError("it is a folder. Save the model in Keras with model.save('model.keras')")
    with path.open("rb") as file:
        head = file.read(32)
    limit = max(_ALWAYS_ALLOWED_BYTES, MOST_EXPANSION * path.stat().st_size)
    is_archive = head.startswith(b"PK")
    if head.startswith(b"version https://git-lfs"):
        raise ValueError("it is a Git LFS pointer. Fetch the model with `git lfs pull`")
    if not is_archive and not h5py.is_hdf5(path):
        raise ValueError("it is neither a .keras archive nor an HDF5 file")
    description, metadata, weights = _unpacked(path, limit) if is_archive else (None, {}, path)
    trial.require_readable(weights if isinstance(weights, Path) else weights.getvalue(), limit)
    with h5py.File(weights, "r") as root:
        _require_known_version(root.attrs.get(VERSION_KEY, 0))
        version = metadata.get("keras_version") or root.attrs.get("keras_version", "3")
        description = description or _legacy_description(root.attrs)
        is_ours = VERSION_KEY in metadata or VERSION_KEY in root.attrs
        keras_version = None if is_ours else text_of(version)
        assets = _assets(path, limit) if is_archive else {}
        yield Contents(description, root, _datasets(root, limit), keras_version, assets)
