"""Finding the bytes of weights: in the FlatBuffer, after it, or in a file beside the model."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from edgeflow_converter.errors import ConversionError
from edgeflow_converter.importers.tflite.schema import Fields, reading, text
from edgeflow_converter.importers.weight_files import WeightFiles
from edgeflow_converter.ir import Array


def span(file: Array, offset: int, size: int) -> Array:
    if offset + size > len(file):
        raise ValueError("it ends before its weights do")
    return file[offset : offset + size]


class Storage:
    """Gives views, never copies. `path` is the model's, if it came from a file."""

    def __init__(self, root: Fields, file: Array, path: Path | None) -> None:
        self.file, self._buffers = file, root["buffers"]
        self._groups = root.get("external_buffer_groups", [])
        self._external = {table.Id(): table for table in root.get("external_buffers", [])}
        self._weight_files = WeightFiles(path)

    def buffer(self, index: int) -> Array:
        if index == 0:  # kept empty, for tensors without data
            return self.file[:0]
        if index >= len(self._buffers):
            raise ValueError(f"it has no buffer {index}")
        with reading(self._buffers[index], f"buffer {index}") as buffer:
            data, offset, size = buffer["data"], buffer["offset"], buffer["size"]
        # Large models keep their weights past the FlatBuffer. An offset of 1 is a placeholder.
        return span(self.file, offset, size) if offset > 1 else np.asarray(data)

    def external_buffer(self, identifier: int, owner: str) -> Array:
        with reading(self._external[identifier], owner, ignoring=["id"]) as buffer:
            offset, length, packing = buffer["offset"], buffer["length"], text(buffer["packing"])
            with reading(self._groups[buffer["group"]], owner) as group:
                name = text(group["name"])
        if packing not in ("", "unpacked"):
            raise ConversionError(f'{owner} has the packing "{packing}", which is not supported')
        try:
            data = self._weight_files.mapped(name)
        except ValueError as error:
            raise ConversionError(f"cannot read {owner}: {error}") from None
        if offset + length > len(data):
            raise ConversionError(f'cannot read {owner}: "{name}" is cut short')
        return data[offset : offset + length]
