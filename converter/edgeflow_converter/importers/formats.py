"""Telling a model's format from its contents, and what to do about those that are not read."""

from __future__ import annotations

import io
import os
import zipfile
from pathlib import Path
from typing import TypeGuard

from edgeflow_converter.errors import ConversionError
from edgeflow_converter.importers.pretrained import repository

# The file that marks a folder as one that `edgeflow.saved_model.save` wrote.
EXPORT_MANIFEST = "edgeflow_model.json"
_HEAD_SIZE = 256
_ZIP = b"PK\x03\x04"

_GRAPH_DEF = """it is a frozen TensorFlow graph. Export it to ONNX, and convert that:
  python -m tf2onnx.convert --graphdef {path} --inputs IN:0 --outputs OUT:0 --output model.onnx"""
_PYTORCH = """it is a PyTorch checkpoint or TorchScript file, which needs its Python code. Load it \
into its module, and convert that:
  import edgeflow as ef
  ef.convert(module, "model.eflow", example=example_input)"""
_SAFETENSORS = """it is a safetensors file, which holds weights but no graph. For a model of \
transformers, name the folder that also has its config.json. Else load it into its module, and \
convert that:
  import edgeflow as ef, safetensors.torch
  safetensors.torch.load_model(module, {path})
  ef.convert(module, "model.eflow", example=example_input)"""
_EXPORTED_PROGRAM = "it is a program that torch.export saved"
_EFLOW = "it is a .eflow file already. Convert the model that it was made from"
_LFS_POINTER = """it is a Git LFS pointer, not the model itself. Fetch the model:
  git lfs install && git lfs pull"""
_KERAS = "it is a Keras file. Convert it with `edgeflow convert` or `edgeflow.convert`"
_EXPORT = "edgeflow exported it. Convert it with `edgeflow convert` or `edgeflow.convert`"

_BY_PREFIX = {
    b"version https://git-lfs": _LFS_POINTER,
    b"\x89HDF\r\n\x1a\n": _KERAS,
    b"GGUF": "it is a GGUF file, which holds weights but no graph. Export the model to ONNX",
    b"\x1f\x8b": "it is compressed with gzip. Unpack it first",
    b"\x93NUMPY": "it is a NumPy array, not a model",
    **{bytes([0x80, protocol]): _PYTORCH for protocol in range(2, 6)},
}
_BY_IDENTIFIER = {
    b"EFLW": _EFLOW,
    b"ORTM": "it is in ONNX Runtime's own format. Convert the .onnx file that it was made from",
}
_KINDS = {_KERAS: "keras", _EFLOW: "eflow", _EXPORTED_PROGRAM: "torch", _EXPORT: "export"}
ADVICE_BY_KIND = {kind: advice for advice, kind in _KINDS.items()}


def _archive_advice(file: Path | io.BytesIO) -> str:
    try:
        with zipfile.ZipFile(file) as archive:
            names = [name.rpartition("/")[2] for name in archive.namelist()]
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        return "it is a zip archive that is damaged or cut short"
    if "model.weights.h5" in names:
        return _KERAS
    if {"archive_format", "serialized_exported_program.json"} & set(names):
        return _EXPORTED_PROGRAM
    if "data.pkl" in names:
        return _PYTORCH
    models = [name for name in names if name.lower().endswith((".onnx", ".tflite"))]
    return f"it is a zip archive. Unpack it, and convert {models[0] if models else 'the model'}"


def _folder_advice(path: Path) -> str:
    names = sorted(entry.name for entry in path.iterdir())
    if models := [name for name in names if name.lower().endswith((".onnx", ".tflite", ".keras"))]:
        return f"it is a folder. Name a model in it, such as {path / models[0]}"
    return "it is a folder, not a model"


def _is_model_folder(source: object) -> TypeGuard[str | os.PathLike[str]]:
    """Whether it is a folder as transformers, sentence-transformers or timm saves one."""
    if not isinstance(source, str | os.PathLike) or is_saved_model(source):
        return False
    marks = (repository.CONFIG_FILE, repository.MODULES_FILE)
    if not any(os.path.isfile(Path(source, name)) for name in marks):
        return False
    suffixes = {entry.suffix.lower() for entry in Path(source).iterdir()}
    has_weights = ".safetensors" in suffixes or Path(source, "pytorch_model.bin").is_file()
    return has_weights or suffixes.isdisjoint({".h5", ".keras", ".onnx", ".tflite"})


def is_language_folder(source: object) -> TypeGuard[str | os.PathLike[str]]:
    """Whether it holds a decoder that continues a text. Its config then tells the family."""
    return _is_model_folder(source) and repository.holds_language_model(Path(source))


def is_pretrained_folder(source: object) -> TypeGuard[str | os.PathLike[str]]:
    """Whether it holds any other model of transformers, sentence-transformers or timm."""
    return _is_model_folder(source) and not repository.holds_language_model(Path(source))


def is_saved_model(source: object) -> TypeGuard[str | os.PathLike[str]]:
    """Whether it is a folder as TensorFlow saves one, or the graph's file in that folder."""
    if not isinstance(source, str | os.PathLike):
        return False
    graph = Path(source, "saved_model.pb") if os.path.isdir(source) else Path(source)
    return graph.name == "saved_model.pb" and os.path.isfile(graph)


def is_export(source: object) -> TypeGuard[str | os.PathLike[str]]:
    """Whether it is a folder that `edgeflow.saved_model.save` or `Model.export` wrote."""
    return isinstance(source, str | os.PathLike) and os.path.isfile(Path(source, EXPORT_MANIFEST))


def _advice(head: bytes, path: Path | None) -> str | None:
    """Why a file that starts with `head` is not read, or None if it may be ONNX."""
    if not head:
        return "it is empty"
    if head.startswith(_ZIP):
        advice = _archive_advice(path or io.BytesIO(head))
        return advice if path or advice == _EXPORTED_PROGRAM else "it is a zip archive"
    if head[8:9] == b"{" and head[4:8] == bytes(4):
        return _SAFETENSORS
    if head.lstrip().lower().startswith((b"<!doctype", b"<html")):
        return "it is a web page, not the model. Download the raw file"
    # A TensorFlow graph starts with a node, where ONNX starts with its version.
    if head[:1] == b"\n" and (b"Placeholder" in head or b"Const" in head):
        return _GRAPH_DEF
    known = (advice for prefix, advice in _BY_PREFIX.items() if head.startswith(prefix))
    return _BY_IDENTIFIER.get(head[4:8]) or next(known, None)


def source_kind(source: str | os.PathLike[str] | bytes) -> str:
    """The name of a source's format, such as "tflite". "onnx" takes whatever has no mark.

    Other formats that are recognised raise a ConversionError that says how to export them.
    """
    if isinstance(source, bytes):
        path, head = None, source if source.startswith(_ZIP) else source[:_HEAD_SIZE]
    else:
        path, head = Path(source), b""
    try:
        if is_export(path):
            return "export"
        if is_saved_model(path):
            return "saved_model"
        if is_language_folder(path):
            return "language"
        if is_pretrained_folder(path):
            return "pretrained"
        if path and not path.is_dir():
            with path.open("rb") as file:
                head = file.read(_HEAD_SIZE)
        if head[4:8] == b"TFL3":
            return "tflite"
        advice = _folder_advice(path) if path and path.is_dir() else _advice(head, path)
    except OSError as error:
        raise ConversionError(f"cannot read {path}: {error.strerror}") from None
    if advice is None:
        return "onnx"
    if advice in _KINDS:
        return _KINDS[advice]
    advice = advice.replace("{path}", repr(str(path or "model")))
    raise ConversionError(f"cannot convert {path or 'the model'}: {advice}")
