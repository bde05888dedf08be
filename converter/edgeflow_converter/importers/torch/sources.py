"""What counts as a PyTorch source. Telling that does not import PyTorch."""

from __future__ import annotations

import os
import sys
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias, TypeGuard
from weakref import WeakKeyDictionary

from edgeflow_converter.errors import ConversionError, OperandError
from edgeflow_converter.importers.engine import Engine
from edgeflow_converter.importers.formats import source_kind
from edgeflow_converter.ir import Program
from edgeflow_converter.ir.ports import InputShapes
from edgeflow_runtime.extras import missing_extra

if TYPE_CHECKING:
    from torch.export import ExportedProgram
    from torch.nn import Module

    from edgeflow_converter.importers.torch.importer import Import


@dataclass(frozen=True, eq=False)
class ModuleCall:
    """A module with an example of its arguments: a tensor, a tuple of them or a dict by name."""

    module: Module
    example: object


TorchSource: TypeAlias = "ModuleCall | ExportedProgram | str | os.PathLike[str] | bytes"

# Exporting is slow, so the engine takes what the importer made.
_IMPORTS: WeakKeyDictionary[Program, Import] = WeakKeyDictionary()


def _is_instance(source: object, package: str, name: str) -> bool:
    """Whoever has an object of PyTorch's has imported the package that defines it."""
    return package in sys.modules and isinstance(source, getattr(sys.modules[package], name))


def with_example(source: object, example: object) -> object:
    """A module joined with its example. Any other source takes none, and stays as it is."""
    if not _is_instance(source, "torch.nn", "Module"):
        if example is not None:
            raise ConversionError("example is only for a PyTorch module, which the source is not")
        return source
    if example is None:
        raise ConversionError(
            f"cannot convert {type(source).__name__}: a PyTorch module needs an example of its "
            "arguments, such as example=torch.randn(1, 3, 224, 224)"
        )
    return ModuleCall(source, example)  # type: ignore[arg-type]


def is_torch(source: object) -> TypeGuard[TorchSource]:
    if isinstance(source, str | os.PathLike | bytes):
        return source_kind(source) == "torch"
    return isinstance(source, ModuleCall) or _is_instance(source, "torch.export", "ExportedProgram")


def _name_of(source: TorchSource) -> str:
    if isinstance(source, ModuleCall):
        return type(source.module).__name__
    return os.fspath(source) if isinstance(source, str | os.PathLike) else "the model"


def import_torch(source: TorchSource, input_shapes: InputShapes | None = None) -> Program:
    """The model as plain primitives, or a ConversionError that names what stands in the way."""
    try:
        import torch  # noqa: F401
    except ImportError:
        advice = missing_extra("a PyTorch model", "torch")
        raise ConversionError(f"cannot convert {_name_of(source)}: {advice}") from None
    from edgeflow_converter.importers.torch import archive, exports, importer, modules

    try:
        if isinstance(source, ModuleCall):
            export = modules.export_module(source.module, source.example, input_shapes or {})
        elif isinstance(source, str | os.PathLike | bytes):
            export = archive.read_archive(source)
        else:
            export = exports.Export.of(source)
        program, details = importer.import_export(export, input_shapes)
    except (ConversionError, OperandError) as error:
        raise ConversionError(f"cannot convert {_name_of(source)}: {error}") from error
    _IMPORTS[program] = details
    return program


def torch_engine(source: TorchSource, program: Program) -> Engine:
    """PyTorch itself, for a program that `import_torch` gave."""
    from edgeflow_converter.importers.torch.engine import pytorch_engine

    return pytorch_engine(_IMPORTS[program])
