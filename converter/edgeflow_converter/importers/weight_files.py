"""Mapping the files of weights that a model names, and no file outside the model's folder."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from edgeflow_converter.base.files_in_use import open_replaceable
from edgeflow_converter.ir import Array


def _data_folders(model: Path) -> list[Path]:
    """Where a model's data may lie: beside it, or, if it is a link, in the store of its target.

    The Hub's cache links every file of a snapshot to a blob: REPOSITORY/blobs/HASH, which in turn
    may link to blobs/HA/HASH, shared by all repositories.
    """
    folders = [model.parent.resolve(), model.resolve().parent]
    if model.is_symlink():
        for snapshots in (x for x in model.parent.resolve().parents if x.name == "snapshots"):
            repository = snapshots.parent
            stores = [(repository / "blobs").resolve(), (repository.parent / "blobs").resolve()]
            if any(model.resolve().is_relative_to(store) for store in stores):
                folders += stores
    return folders


class WeightFiles:
    """Those of the model at `path`, which is None for a model in memory."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._files: dict[str, Array] = {}

    def mapped(self, location: str) -> Array:
        """The file's bytes. A ValueError says why they cannot be had."""
        if location not in self._files:
            self._files[location] = self._map(location)
        return self._files[location]

    def _map(self, location: str) -> Array:
        if self._path is None:
            raise ValueError(f'its data is in "{location}". Convert the model by its path')
        # On Windows, merely resolving a path on another machine connects to that machine.
        if Path(location).drive:
            raise ValueError(f'"{location}" is outside the model\'s folder')
        path = (self._path.parent / location.replace("\\", "/")).resolve()
        if not any(path.is_relative_to(folder) for folder in _data_folders(self._path)):
            raise ValueError(f'"{location}" is outside the model\'s folder')
        if not path.is_file():
            raise ValueError(f'its data file "{location}" is missing. Keep that beside the model')
        try:
            if not path.stat().st_size:
                return np.zeros(0, np.uint8)
            with open_replaceable(path) as file:
                return np.asarray(np.memmap(file, np.uint8, "r"))
        except OSError as error:
            raise ValueError(f'"{location}": {error.strerror}') from None
