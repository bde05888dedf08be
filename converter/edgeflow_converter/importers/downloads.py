"""Fetching a source from the model hub, with the weight files that it names."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from edgeflow_converter.errors import ConversionError
from edgeflow_converter.importers.formats import source_kind
from edgeflow_converter.importers.language.config import read_json
from edgeflow_converter.importers.language.fetching import fetch_language_model
from edgeflow_converter.importers.pretrained import repository
from edgeflow_converter.importers.pretrained.fetching import fetch_pretrained
from edgeflow_runtime import hub
from edgeflow_runtime.paths import require_local, stays_inside

if TYPE_CHECKING:
    from google.protobuf.message import Message
    from onnx import StringStringEntryProto


Source = TypeVar("Source")


def local_source(source: Source) -> Source | str:
    """An hf:// address becomes a path on this machine, and any other address is refused.

    A local path, or a source that is no path, passes through.
    """
    if not isinstance(source, str | os.PathLike):
        return source
    try:
        if (address := hub.parse_address(source)) is None:
            require_local(source)
            return source
        path = Path(hub.download(address))
        # The cache names the folder after the commit, so every file comes from the same one.
        commit = path.parents[address.path.count("/")].name
        for name in _weight_files(path):
            beside = posixpath.join(posixpath.dirname(address.path), name)
            hub.download(hub.Address(address.repository, commit, posixpath.normpath(beside)))
    except OSError as error:
        raise ConversionError(f"cannot fetch {error.filename}: {error.strerror}") from None
    return str(path)


def convertible_source(source: Source) -> Source | str:
    """As `local_source`, but a whole repository's address gives the folder of its model."""
    try:
        address = hub.parse_address(source)
        if address is None or address.path or not address.is_model:
            return local_source(source)
        return str(_fetch_repository(address))
    except OSError as error:
        raise ConversionError(f"cannot fetch {error.filename}: {error.strerror}") from None


def _description_file(address: hub.Address) -> Path:
    """config.json, or modules.json where sentence-transformers keeps that in a subfolder."""
    try:
        return Path(hub.download(address._replace(path=repository.CONFIG_FILE)))
    except OSError as error:
        with suppress(OSError):
            return Path(hub.download(address._replace(path=repository.MODULES_FILE)))
        raise ConversionError(
            f"cannot fetch {error.filename}: {error.strerror}. If it is no model of transformers, "
            "sentence-transformers or timm, name a file in the repository"
        ) from None


def _fetch_repository(address: hub.Address) -> Path:
    """The folder in the Hub's cache, with the files that a conversion reads."""
    described = _description_file(address)
    # The cache names the folder after the commit, so every file comes from the same one.
    folder, pinned = described.parent, address._replace(revision=described.parent.name)
    try:
        if described.name == repository.CONFIG_FILE and "architectures" in read_json(described):
            hub.download_if_present(pinned._replace(path=repository.MODULES_FILE))
        if repository.holds_language_model(folder):
            fetch_language_model(pinned, described)
        else:
            fetch_pretrained(pinned, folder)
    except ConversionError as error:
        raise ConversionError(f"cannot convert {str(address).rstrip('/')}: {error}") from None
    return folder


def _weight_files(path: Path) -> list[str]:
    """Those inside the model's folder. The importer refuses any other, by name."""
    try:
        if source_kind(path) != "onnx" or b"location" not in (contents := path.read_bytes()):
            return []
    except ConversionError:  # not a model, but it may be a checkpoint
        return []
    import onnx
    from google.protobuf.message import DecodeError

    try:
        model = onnx.ModelProto.FromString(contents)
    except DecodeError:
        return []
    names = {entry.value for entry in _external_entries(model) if entry.key == "location"}
    return sorted(filter(stays_inside, names))


def _external_entries(message: Message) -> Iterator[StringStringEntryProto]:
    """Tensors may lie in initializers, attributes, subgraphs and functions alike."""
    if message.DESCRIPTOR.name == "TensorProto":
        yield from message.external_data
        return
    for field, value in message.ListFields():
        if field.message_type:
            for each in [value] if hasattr(value, "DESCRIPTOR") else value:
                yield from _external_entries(each)
