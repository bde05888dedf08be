"""The folder: a manifest in JSON, the graphs as a .eflow file, and the values as a checkpoint.

Each save gives the last two new names, and then replaces the manifest that names them. So a save
that fails or is killed leaves the earlier model whole.
"""

from __future__ import annotations

import json
import os
import re
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import google_crc32c
import numpy as np

from edgeflow.train.entries import MALFORMED
from edgeflow.train.reader import CheckpointReader
from edgeflow.train.tensor_file import write_tensors
from edgeflow_converter.base.atomic import atomic_file
from edgeflow_converter.errors import ConversionError
from edgeflow_converter.importers.formats import EXPORT_MANIFEST, is_export, is_saved_model
from edgeflow_converter.ir import Array, Graph, Program
from edgeflow_converter.serialization import read_program, write_program
from edgeflow_runtime.paths import require_local

PathLike: TypeAlias = str | os.PathLike[str]
# A JSON object, whose fields are checked as they are used.
Record: TypeAlias = dict[str, Any]

_VERSION = 1
_NOTE = (
    "This is not a TensorFlow SavedModel, and TensorFlow cannot read it. "
    "Open it with edgeflow.saved_model.load, or convert it with `edgeflow convert`."
)
_DATA_FILE = re.compile(r"(graphs|variables)-[0-9a-f]{8}\.(eflow|safetensors)")
_PARTIAL_FILE = re.compile(rf"\.({_DATA_FILE.pattern}|{re.escape(EXPORT_MANIFEST)})\.\w+\.partial")


@dataclass(frozen=True)
class Contents:
    """`objects` refer to each other by place, and to `graphs` and `arrays` by key."""

    objects: list[Record]
    signatures: dict[str, Record]
    graphs: Mapping[str, Graph]
    arrays: Mapping[str, Array]


def contains_saved_model(export_dir: PathLike) -> bool:
    """Whether `save` wrote the folder, or TensorFlow's `save` did."""
    return is_export(export_dir) or is_saved_model(export_dir)


def _is_own(name: str) -> bool:
    return bool(_DATA_FILE.fullmatch(name) or _PARTIAL_FILE.fullmatch(name))


def require_writable(folder: Path) -> None:
    if not folder.exists() or is_export(folder):
        return
    if not folder.is_dir():
        raise FileExistsError(f"cannot save to {folder}: it is a file, and a model is a folder")
    if others := sorted(name for name in os.listdir(folder) if not _is_own(name)):
        raise FileExistsError(
            f"cannot save to {folder}: it holds {others[0]}, and no model that edgeflow saved. "
            "Choose a new or empty folder"
        )


def _checksum(model: Record) -> int:
    return int(google_crc32c.value(json.dumps(model).encode()))


def _remove(files: list[Path]) -> None:
    for file in files:
        with suppress(OSError):  # the next save tries again
            file.unlink()


def write_folder(folder: Path, contents: Contents) -> None:
    """Files that the user has put beside an earlier model stay."""
    require_writable(folder)
    earlier = [file for file in folder.glob("*") if _is_own(file.name)]
    token = secrets.token_hex(4)
    graphs, variables = f"graphs-{token}.eflow", f"variables-{token}.safetensors"
    model = {
        "graphs": graphs if contents.graphs else None,
        "variables": variables,
        "signatures": contents.signatures,
        "objects": contents.objects,
    }
    manifest = {"note": _NOTE, "version": _VERSION, "crc32c": _checksum(model), "model": model}
    try:
        write_tensors(os.fspath(folder / variables), contents.arrays)
        if contents.graphs:
            with atomic_file(folder / graphs) as file:
                write_program(Program(dict(contents.graphs)), file)
        with atomic_file(folder / EXPORT_MANIFEST) as file:
            file.write(json.dumps(manifest, indent=1).encode() + b"\n")
    except Exception:
        _remove([folder / graphs, folder / variables])
        raise
    _remove(earlier)


@contextmanager
def naming_damage(file: Path) -> Iterator[None]:
    """Whatever a malformed file raises becomes one error with its name."""
    try:
        yield
    except MALFORMED as error:
        raise ValueError(f"cannot load {file}: it is damaged ({error})") from None


def _why_not_read(folder: Path) -> Exception:
    if is_saved_model(folder):
        return ValueError(
            f"cannot load {folder}: it is TensorFlow's own SavedModel. Convert it with "
            "edgeflow.convert or TFLiteConverter.from_saved_model, and run the result"
        )
    hint = ". For a Keras file, use keras.models.load_model" if folder.is_file() else ""
    return FileNotFoundError(f"there is no saved model at {folder}: no {EXPORT_MANIFEST}{hint}")


def _data_file(folder: Path, name: str) -> Path:
    if not _DATA_FILE.fullmatch(name):
        raise ValueError(f"it names the file {name!r:.60}")
    return folder / name


def read_folder(export_dir: PathLike) -> Contents:
    require_local(export_dir)
    folder = Path(export_dir)
    if not is_export(folder):
        raise _why_not_read(folder)
    manifest_file = folder / EXPORT_MANIFEST
    with naming_damage(manifest_file):
        manifest = json.loads(manifest_file.read_bytes())
        is_newer = manifest["version"] > _VERSION
    if is_newer:
        raise ValueError(f"{manifest_file} was written by a newer edgeflow: upgrade to read it")
    with naming_damage(manifest_file):
        model = manifest["model"]
        if _checksum(model) != manifest["crc32c"]:
            raise ValueError("its checksum is wrong")
        objects, signatures = model["objects"], model["signatures"]
        variables_file = _data_file(folder, model["variables"])
        graphs_file = _data_file(folder, model["graphs"]) if model["graphs"] else None
    for file in variables_file, graphs_file:
        if file and not file.is_file():
            raise FileNotFoundError(f"cannot load {folder}: {file.name} is missing")
    reader = CheckpointReader(variables_file)
    arrays = {key: np.asarray(reader.get_tensor(key)) for key in reader.entries}
    return Contents(objects, signatures, _read_graphs(graphs_file) if graphs_file else {}, arrays)


def _read_graphs(file: Path) -> dict[str, Graph]:
    # As bytes, since a mapped file could not be removed by the next save on Windows.
    content = file.read_bytes()
    try:
        return read_program(content).signatures
    except ConversionError as error:
        raise ValueError(str(error).replace("the model", str(file), 1)) from None
