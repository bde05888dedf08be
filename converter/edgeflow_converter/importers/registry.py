"""The formats that are read. Each has its importer and its reference engine."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeAlias, TypeGuard, TypeVar

from edgeflow_converter import primitives as p
from edgeflow_converter.analysis.verifier import verify_program
from edgeflow_converter.errors import ConversionError
from edgeflow_converter.importers.custom import definitions_used
from edgeflow_converter.importers.downloads import convertible_source
from edgeflow_converter.importers.engine import (
    Engine,
    first_line,
    importer_unchecked,
    joined,
    numpy_engine,
)
from edgeflow_converter.importers.formats import (
    ADVICE_BY_KIND,
    is_language_folder,
    is_pretrained_folder,
    is_saved_model,
    source_kind,
)
from edgeflow_converter.importers.language import import_language_model
from edgeflow_converter.importers.language.engine import transformers_engine
from edgeflow_converter.importers.pretrained.tasks import import_pretrained
from edgeflow_converter.importers.saved_model import import_saved_model, tensorflow_engine
from edgeflow_converter.importers.torch.sources import import_torch, is_torch, torch_engine
from edgeflow_converter.ir import DEFAULT_SIGNATURE, Graph, Program
from edgeflow_converter.ir.ports import (
    InputShapes,
    pin_shapes,
    with_ports,
    without_shared_defaults,
)
from edgeflow_converter.ir.provenance import Provenance

if TYPE_CHECKING:
    from onnx import ModelProto

Source = TypeVar("Source")
# A path, or the contents of a file.
File: TypeAlias = str | os.PathLike[str] | bytes


@dataclass(frozen=True)
class SourceFormat(Generic[Source]):
    """One entry of `FORMATS`: see docs/adding-an-importer.md.

    `load` and `open_engine` get only what `recognises` accepted, and import what they need.
    """

    recognises: Callable[[object], TypeGuard[Source]]
    load: Callable[[Source, InputShapes | None], Program]
    open_engine: Callable[[Source, Program], Engine]
    engine_name: str
    # What to install with pip where `open_engine` raises ImportError.
    engine_package: str


@dataclass(frozen=True)
class Imported:
    """A source before any pass. Its engine is opened only when it is needed."""

    program: Program
    open_engine: Callable[[], Engine]


def _file_kind(source: object) -> str | None:
    """A file's contents tell its format, not its name."""
    return source_kind(source) if isinstance(source, str | os.PathLike | bytes) else None


def _is_onnx(source: object) -> TypeGuard[File | ModelProto]:
    return _file_kind(source) == "onnx" or type(source).__name__ == "ModelProto"


def _load_onnx(source: File | ModelProto, input_shapes: InputShapes | None) -> Program:
    from edgeflow_converter.importers.onnx import import_onnx

    return import_onnx(source, input_shapes=input_shapes)


def _open_onnxruntime(source: File | ModelProto, program: Program) -> Engine:
    from edgeflow_converter.importers.onnx.engine import onnxruntime_engine

    return onnxruntime_engine(source, program.provenance.labels or ())


def _is_tflite(source: object) -> TypeGuard[File]:
    return _file_kind(source) == "tflite"


def _load_tflite(source: File, input_shapes: InputShapes | None) -> Program:
    from edgeflow_converter.importers.tflite import import_tflite

    return import_tflite(source, input_shapes=input_shapes)


def _open_litert(source: File, program: Program) -> Engine:
    from edgeflow_converter.importers.tflite.engine import litert_engine

    return litert_engine(source, program)


def _load_language_model(
    source: str | os.PathLike[str], input_shapes: InputShapes | None
) -> Program:
    program = import_language_model(source)
    return pin_shapes(program, input_shapes) if input_shapes else program


def _open_transformers(source: str | os.PathLike[str], program: Program) -> Engine:
    return transformers_engine(source)


# The first that recognises a source imports it.
FORMATS: tuple[SourceFormat[Any], ...] = (
    SourceFormat(
        recognises=_is_onnx,
        load=_load_onnx,
        open_engine=_open_onnxruntime,
        engine_name="ONNX Runtime",
        engine_package="onnxruntime",
    ),
    SourceFormat(
        recognises=_is_tflite,
        load=_load_tflite,
        open_engine=_open_litert,
        engine_name="LiteRT",
        engine_package="ai-edge-litert",
    ),
    SourceFormat(
        recognises=is_torch,
        load=import_torch,
        open_engine=torch_engine,
        engine_name="PyTorch",
        engine_package="torch",
    ),
    SourceFormat(
        recognises=is_saved_model,
        load=import_saved_model,
        open_engine=tensorflow_engine,
        engine_name="TensorFlow",
        engine_package="tensorflow",
    ),
    SourceFormat(
        recognises=is_language_folder,
        load=_load_language_model,
        open_engine=_open_transformers,
        engine_name="transformers",
        engine_package="transformers torch",
    ),
)


def import_source(
    source: object,
    *,
    input_shapes: InputShapes | None = None,
    task: str | None = None,
    language: str | None = None,
) -> Imported:
    """A file, its bytes, a model in memory, a Graph or a Program; or a dict of those.

    For a pretrained model, `task` and `language` choose what is imported.
    """
    source = convertible_source(source)
    if is_pretrained_folder(source):
        reading = import_pretrained(Path(source), input_shapes, task, language)
        verify_program(reading.program)
        return Imported(reading.program, reading.open_engine)
    if language is not None:
        raise ConversionError("language is for a model of transformers that transcribes speech")
    if isinstance(source, Mapping):
        imported = _import_signatures(source)
    elif isinstance(source, Graph | Program):
        imported = _import_own(source)
    else:
        return _import_foreign(source, input_shapes)
    program = pin_shapes(imported.program, input_shapes) if input_shapes else imported.program
    verify_program(program)
    return Imported(program, imported.open_engine)


def load_source(
    source: object,
    *,
    input_shapes: InputShapes | None = None,
    task: str | None = None,
    language: str | None = None,
) -> Program:
    return import_source(source, input_shapes=input_shapes, task=task, language=language).program


def _import_own(source: Graph | Program) -> Imported:
    if isinstance(source, Graph):
        source = Program({DEFAULT_SIGNATURE: with_ports(source)})
    return Imported(source, lambda: numpy_engine(source))


def _import_signatures(sources: Mapping[str, object]) -> Imported:
    parts = {name: import_source(source) for name, source in sources.items()}
    signatures, own_names, metadata, labels = {}, {}, {}, None
    for name, part in parts.items():
        if len(part.program.signatures) != 1:
            raise ConversionError(f'the source for "{name}" has several signatures of its own')
        ((own_names[name], signatures[name]),) = part.program.signatures.items()
        metadata.update(part.program.metadata)
        labels = part.program.provenance.labels or labels
    program = Program(without_shared_defaults(signatures), metadata, Provenance(labels=labels))

    def open_engine() -> Engine:
        if all(isinstance(source, Graph | Program) for source in sources.values()):
            return numpy_engine(program)
        return joined({name: (x.open_engine(), own_names[name]) for name, x in parts.items()})

    return Imported(program, open_engine)


def _import_foreign(source: object, input_shapes: InputShapes | None) -> Imported:
    source_format = next((each for each in FORMATS if each.recognises(source)), None)
    if source_format is None:
        raise ConversionError(_why_not_read(source))
    with definitions_used() as defined:
        program = source_format.load(source, input_shapes)
    verify_program(program)
    return Imported(program, lambda: _reference(source_format, source, program, defined))


def _why_not_read(source: object) -> str:
    if kind := _file_kind(source):
        name = "the model" if isinstance(source, bytes) else source
        return f"cannot convert {name}: {ADVICE_BY_KIND[kind]}"
    return (
        f"cannot convert a {type(source).__name__}: give the path of an ONNX, TFLite or .pt2 "
        "file, an onnx.ModelProto or a torch.export.ExportedProgram"
    )


def _reference(
    source_format: SourceFormat[Source], source: Source, program: Program, defined: set[str]
) -> Engine:
    """The format's own engine, or else the import on NumPy, saying why.

    `defined` names the operators that the import took from the user's definitions.
    """
    name = source_format.engine_name
    nodes = (node for graph in program.signatures.values() for node in graph.all_nodes())
    if any(node.primitive is p.random_uniform for node in nodes):
        reason = f"{name} draws other random numbers"
    else:
        try:
            return source_format.open_engine(source, program)
        except ImportError:
            reason = f"{name} is not installed (pip install {source_format.engine_package})"
        except Exception as error:  # no engine has one base class for its errors
            reason = f"{name} cannot load the source ({first_line(error)})"
    own = (f"nothing has checked that your definition of {each} is right" for each in defined)
    return numpy_engine(program, (*importer_unchecked(reason), *sorted(own)))
