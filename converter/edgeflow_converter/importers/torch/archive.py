"""Reading a .pt2 file without running any code from it.

`torch.export.load` unpickles sample inputs, weights and constants, and loads compiled libraries.
Here only two kinds of record are read: JSON, and the plain bytes of tensors. `vetting` checks the
JSON before PyTorch builds a graph from it.
"""

from __future__ import annotations

import io
import json
import os
import sys
import zipfile
from dataclasses import replace

import torch
from torch._export.serde import schema, serialize

from edgeflow_converter.errors import ConversionError
from edgeflow_converter.importers.torch import vetting
from edgeflow_converter.importers.torch.exports import (
    Export,
    output_names,
    reason_of,
    references_to,
    tracing,
)

_SAVE_AGAIN = (
    "Load it where you trust it, and save it again with torch.export.save of PyTorch 2.13 or later"
)


class _Archive:
    """The records of a .pt2 file, which all lie in one folder of any name."""

    def __init__(self, file: zipfile.ZipFile) -> None:
        self._file = file
        self.records = {name.partition("/")[2]: name for name in file.namelist()}
        self._storages: dict[str, bytearray] = {}

    def read(self, record: str) -> bytes:
        if record not in self.records:
            raise ConversionError(f"it is damaged: it lacks the record {record!r}")
        return self._file.read(self.records[record])

    def only_model(self) -> str:
        files = [name for name in self.records if name.startswith("models/")]
        if not files:
            raise ConversionError(
                "it holds no exported program. Save one with torch.export.save, and not a package "
                "that AOTInductor compiled"
            )
        if len(files) > 1:
            raise ConversionError("it holds several programs. Save one with torch.export.save")
        return files[0].removeprefix("models/").removesuffix(".json")

    def tensors(self, kind: str, model: str) -> dict[str, torch.Tensor]:
        """The "weights" or the "constants"."""
        if f"data/{kind}/{model}.pt" in self.records:
            raise ConversionError(
                f"its {kind} are pickled, as an older PyTorch saved them. {_SAVE_AGAIN}"
            )
        listing = json.loads(self.read(f"data/{kind}/{model}_{kind}_config.json"))
        payloads = serialize._dict_to_dataclass(schema.PayloadConfig, listing).config
        return {
            vetting.attribute_path(name): self._tensor(kind, name, each)
            for name, each in payloads.items()
        }

    def _tensor(self, kind: str, name: str, payload: schema.PayloadMeta) -> torch.Tensor:
        layout, record = payload.tensor_meta, f"data/{kind}/{payload.path_name}"
        if payload.use_pickle or layout is None:
            raise ConversionError(
                f"{name!r} is pickled and not a plain tensor, and to unpickle it could run code"
            )
        dtype = serialize.deserialize_scalar_type(layout.dtype)
        sizes, strides = (
            serialize.deserialize_size(layout.sizes),
            serialize.deserialize_stride(layout.strides),
        )
        if record not in self._storages:
            self._storages[record] = bytearray(self.read(record))
        if 0 in sizes:
            tensor = torch.zeros(sizes, dtype=dtype)
        elif self._storages[record]:
            offset = serialize.deserialize_storage_offset(layout.storage_offset)
            tensor = torch.frombuffer(self._storages[record], dtype=dtype).as_strided(
                sizes, strides, offset
            )
        else:
            raise ConversionError(f"{name!r} was saved without its values")
        return torch.nn.Parameter(tensor, requires_grad=False) if payload.is_param else tensor


def _read(archive: _Archive) -> Export:
    if "archive_format" not in archive.records:
        raise ConversionError(f"it is in the pickled format of an older PyTorch. {_SAVE_AGAIN}")
    if "byteorder" in archive.records and archive.read("byteorder") != sys.byteorder.encode():
        raise ConversionError("it was saved on a machine with another byte order")
    model = archive.only_model()
    document = json.loads(archive.read(f"models/{model}.json"))
    call = vetting.outer_call(document)
    program = serialize._dict_to_dataclass(schema.ExportedProgram, vetting.vetted(document))
    weights, constants = archive.tensors("weights", model), archive.tensors("constants", model)
    with tracing():
        export = Export.of(
            serialize.ExportedProgramDeserializer().deserialize(program, weights, constants)
        )
    return replace(
        export,
        output_names=output_names(call.results),
        guards=[str(guard) for guard in document.get("guards_code", [])],
        references=references_to(list(export.inputs), call.arguments, call.argument_names),
    )


def read_archive(source: str | os.PathLike[str] | bytes) -> Export:
    try:
        with zipfile.ZipFile(io.BytesIO(source) if isinstance(source, bytes) else source) as file:
            return _read(_Archive(file))
    except ConversionError:
        raise
    except Exception as error:  # neither zipfile nor PyTorch has one base class for its errors
        cause = reason_of(error.__cause__ or error)
        raise ConversionError(
            f"it is damaged, or PyTorch {torch.__version__} cannot read it ({cause})"
        ) from error
