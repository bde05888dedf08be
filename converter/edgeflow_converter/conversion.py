"""From any source to a .eflow file: import, optimize, quantize, write."""

from __future__ import annotations

import io
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from edgeflow_converter.atomic import atomic_path
from edgeflow_converter.downloads import local_source
from edgeflow_converter.errors import ConversionError
from edgeflow_converter.formats import ADVICE_BY_KIND, source_kind
from edgeflow_converter.ir import DEFAULT_SIGNATURE, Graph, Program
from edgeflow_converter.ir.provenance import Provenance, foreign_metadata
from edgeflow_converter.ir.verifier import verify_program
from edgeflow_converter.limits import require_runnable, require_shallow, require_within_limits
from edgeflow_converter.passes import fuse, optimize
from edgeflow_converter.quantization import PortTypes, Recipe, quantize_program, recorded
from edgeflow_converter.self_test import self_tests
from edgeflow_converter.serialization import write_program
from edgeflow_converter.signatures import (
    InputShapes,
    make_state,
    pin_shapes,
    state_pairs,
    with_ports,
    without_shared_defaults,
)


@dataclass(frozen=True)
class Conversion:
    """What `convert` wrote. `float_layers` names the layers that quantization left in float."""

    path: Path
    size: int
    float_layers: tuple[str, ...] = ()


def _joined(sources: Mapping[str, Any]) -> Program:
    signatures, metadata, labels = {}, {}, None
    for name, source in sources.items():
        program = load_source(source)
        if len(program.signatures) != 1:
            raise ConversionError(f'the source for "{name}" has several signatures of its own')
        (signatures[name],) = program.signatures.values()
        metadata.update(program.metadata)
        labels = program.provenance.labels or labels
    return Program(without_shared_defaults(signatures), metadata, Provenance(labels=labels))


def _imported(source: Any, input_shapes: InputShapes | None) -> Program:
    source = local_source(source)
    if isinstance(source, str | os.PathLike | bytes):
        kind = source_kind(source)
        if kind in ADVICE_BY_KIND:
            name = "the model" if isinstance(source, bytes) else source
            raise ConversionError(f"cannot convert {name}: {ADVICE_BY_KIND[kind]}")
        if kind == "tflite":
            from edgeflow_converter.tflite import import_tflite

            return import_tflite(source, input_shapes=input_shapes)
    elif type(source).__name__ != "ModelProto":
        raise ConversionError(
            f"cannot convert a {type(source).__name__}: give the path of an ONNX or TFLite file, "
            "or an onnx.ModelProto"
        )
    from edgeflow_converter.onnx import import_onnx

    return import_onnx(source, input_shapes=input_shapes)


def load_source(source: Any, *, input_shapes: InputShapes | None = None) -> Program:
    """The source as imported, before any pass. A file's contents tell its format, not its name."""
    if isinstance(source, Graph):
        source = Program({DEFAULT_SIGNATURE: with_ports(source)})
    elif isinstance(source, Mapping):
        source = _joined(source)
    if isinstance(source, Program):
        program = pin_shapes(source, input_shapes) if input_shapes else source
    else:
        program = _imported(source, input_shapes)
    verify_program(program)
    return program


def compile_program(program: Program) -> bytes:
    """The optimized program as the bytes of a .eflow file."""
    file = io.BytesIO()
    write_program(optimize(program), file)
    return file.getvalue()


def _recipe(quantize: str | None, equalize: bool, **options: Any) -> Recipe | None:
    ports = PortTypes.named(options["input_type"], options["output_type"])
    if quantize is not None:
        return Recipe(quantize, options["max_error"], equalize, ports)
    if not ports:
        del options["input_type"], options["output_type"]
    for name, value in options.items():
        if value is not None:
            raise ConversionError(f'{name} has no effect without a mode, such as quantize="int8"')
    return None


def _annotated(
    program: Program,
    state: Mapping[str, str] | None,
    labels: Sequence[str] | None,
    metadata: Mapping[str, str] | None,
) -> Program:
    if labels is None:
        labels = Provenance.from_metadata(metadata or {}).labels or program.provenance.labels
    return replace(
        program,
        metadata=foreign_metadata(program.metadata) | dict(metadata or {}),
        provenance=Provenance(
            state_pairs=state or {}, labels=None if labels is None else tuple(map(str, labels))
        ),
    )


def convert(
    source: Any,
    output: str | os.PathLike[str],
    *,
    quantize: str | None = None,
    calibration: Any = None,
    max_error: float | None = None,
    equalize: bool = True,
    input_type: Any = None,
    output_type: Any = None,
    input_shapes: InputShapes | None = None,
    state: Mapping[str, str] | None = None,
    labels: Sequence[str] | None = None,
    metadata: Mapping[str, str] | None = None,
    self_test: Any = False,
) -> Conversion:
    """Converts a model to a .eflow file, or raises ConversionError and writes nothing.

    `quantize` is "float16", "dynamic", "int8" or "int4". "int8" needs `calibration`, some real
    inputs; so does `max_error`, which keeps the fewest layers in float that bring each output's
    relative error within it. `equalize=False` leaves the channels' ranges as they are.
    `input_type` and `output_type`, "int8" or "uint8", make an int8 model's ports integers too.

    `state` maps inputs to the outputs that feed them between runs. `self_test` stores a run that
    a device can check: on noise if it is True, else on the first sample of the data that it is.
    """
    recipe = _recipe(
        quantize,
        equalize,
        calibration=calibration,
        max_error=max_error,
        input_type=input_type,
        output_type=output_type,
    )
    tested = self_test is not False and self_test is not None
    is_onnx = Path(output).suffix.lower() == ".onnx"
    if is_onnx and (recipe or tested):
        option = "quantize" if recipe else "self_test"
        raise ConversionError(f"{option} is for .eflow files, not for {os.fspath(output)}")
    program = load_source(source, input_shapes=input_shapes)
    state = state_pairs(program, state or {})
    program = _annotated(make_state(program, state) if state else program, state, labels, metadata)
    if is_onnx:
        from edgeflow_converter.onnx import export_onnx

        export_onnx(program, output)
        return Conversion(Path(output), Path(output).stat().st_size)
    require_shallow(program)
    if recipe:
        with recorded(calibration, program) as samples:
            finished = quantize_program(fuse(program), recipe, samples)
    else:
        finished = optimize(program)
    require_within_limits(finished)
    tests = self_tests(program, finished, self_test) if tested else []
    with atomic_path(output) as path:
        with path.open("wb") as file:
            write_program(finished, file, tests)
            size = file.tell()
        require_runnable(finished, path)
    return Conversion(Path(output), size, finished.provenance.float_layers)
