"""From any source to a .eflow file: import, optimize, quantize, write."""

from __future__ import annotations

import io
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from edgeflow_converter.analysis.limits import (
    require_runnable,
    require_shallow,
    require_within_limits,
)
from edgeflow_converter.base.atomic import atomic_path
from edgeflow_converter.errors import ConversionError
from edgeflow_converter.importers.downloads import convertible_source, local_source
from edgeflow_converter.importers.formats import is_language_folder
from edgeflow_converter.importers.language import load_decoder
from edgeflow_converter.importers.registry import load_source
from edgeflow_converter.ir import Program
from edgeflow_converter.ir.ports import (
    InputShapes,
    make_state,
    state_pairs,
)
from edgeflow_converter.ir.provenance import Provenance, Scaling, foreign_metadata
from edgeflow_converter.parity.self_test import self_tests
from edgeflow_converter.passes import fuse, optimize
from edgeflow_converter.passes.stages import Stage, StageDump
from edgeflow_converter.pipelines.assembly import with_pipeline
from edgeflow_converter.pipelines.feeding import network_data
from edgeflow_converter.pipelines.options import Steps, require_valid_options, with_task
from edgeflow_converter.pipelines.scaling import with_scaling
from edgeflow_converter.pipelines.speech import WhisperLoop
from edgeflow_converter.quantization import PortTypes, Recipe, quantize_program, recorded
from edgeflow_converter.quantization.language import quantized_language_model
from edgeflow_converter.serialization import write_program

IMPORT = Stage("import", "The graph holds only primitives, and every value has a type and a shape.")


@dataclass(frozen=True)
class Conversion:
    """What `convert` wrote. `float_layers` names the layers that quantization left in float.

    `states` names the tensors that an interpreter keeps from one run to the next. `notes` say
    what else the user should know of the file.
    """

    path: Path
    size: int
    float_layers: tuple[str, ...] = ()
    states: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


def compile_program(program: Program) -> bytes:
    """The optimized program as the bytes of a .eflow file."""
    file = io.BytesIO()
    write_program(optimize(program), file)
    return file.getvalue()


def _recipe(quantize: str | None, equalize: bool, **options: Any) -> Recipe | None:
    ports = PortTypes.named(options["input_type"], options["output_type"])
    if quantize is not None:
        patterns = options["keep_float"] or ()
        keep_float = (patterns,) if isinstance(patterns, str) else tuple(patterns)
        return Recipe(quantize, options["max_error"], equalize, ports, keep_float)
    if not ports:
        del options["input_type"], options["output_type"]
    for name, value in options.items():
        if value is not None:
            raise ConversionError(f'{name} has no effect without a mode, such as quantize="int8"')
    return None


def _language_model(
    folder: str | os.PathLike[str],
    recipe: Recipe | None,
    output: Path,
    unsuited: Mapping[str, object],
) -> Program:
    """It is quantized before it becomes a graph, since its float weights may not fit in memory."""
    for name, value in unsuited.items():
        if value is not None:
            raise ConversionError(
                f"{name} is not for a language model, which writes its own calibration text, "
                "reads any number of tokens and keeps its cache as state"
            )
    if output.suffix.lower() == ".onnx":
        raise ConversionError("a language model is written as a .eflow file, and not as ONNX")
    if recipe is None:
        return load_source(folder)
    # The system's temporary folder may lie in memory.
    nearest_folder = next(each for each in output.resolve().parents if each.is_dir())
    return quantized_language_model(load_decoder(folder), recipe, nearest_folder)


def _annotated(
    program: Program,
    state: Mapping[str, str] | None,
    labels: Sequence[str] | None,
    metadata: Mapping[str, str] | None,
    provenance: Provenance,
) -> Program:
    if labels is None and program.task:
        labels = program.task.labels
    if labels is None:
        labels = Provenance.from_metadata(metadata or {}).labels or program.provenance.labels
    return replace(
        program,
        metadata=foreign_metadata(program.metadata) | dict(metadata or {}),
        provenance=replace(
            provenance,
            state_pairs=state or {},
            labels=None if labels is None else tuple(map(str, labels)),
        ),
    )


def _with_steps(
    program: Program, task: str | None, preprocess: Steps | Scaling, postprocess: Steps
) -> Program:
    if isinstance(preprocess, Mapping) and isinstance(preprocess.get("tokenizer"), str):
        preprocess = {**preprocess, "tokenizer": local_source(str(preprocess["tokenizer"]))}
    if isinstance(preprocess, Scaling):
        return with_task(with_scaling(program, preprocess), task, None, postprocess)
    return with_task(program, task, preprocess, postprocess)


def _require_suited_to_whisper(
    recipe: Recipe | None, is_onnx: bool, unsuited: Mapping[str, object]
) -> None:
    """Its network runs in a loop of the runtime, which calibration does not follow."""
    if recipe and recipe.mode == "int8":
        raise ConversionError('the 8-bit mode of Whisper is "dynamic", not "int8"')
    if is_onnx:
        raise ConversionError("Whisper is written as a .eflow file, and not as ONNX")
    for name, value in unsuited.items():
        if value is not None:
            raise ConversionError(
                f"{name} is not for Whisper, which has its own steps and is quantized without data"
            )


def _callers_states(program: Program) -> tuple[str, ...]:
    """Those that the caller must know of. A Generator or a Pipeline looks after its own caches."""
    if program.text or (program.task and isinstance(program.task.after, WhisperLoop)):
        return ()
    states = (x for graph in program.signatures.values() for x in graph.states)
    return tuple(dict.fromkeys(x.name for x in states if not x.is_optional_input))


def convert(
    source: Any,
    output: str | os.PathLike[str],
    *,
    quantize: str | None = None,
    calibration: Any = None,
    max_error: float | None = None,
    keep_float: str | Sequence[str] | None = None,
    equalize: bool = True,
    input_type: Any = None,
    output_type: Any = None,
    input_shapes: InputShapes | None = None,
    state: Mapping[str, str] | None = None,
    labels: Sequence[str] | None = None,
    metadata: Mapping[str, str] | None = None,
    self_test: Any = False,
    dump_stages: str | os.PathLike[str] | None = None,
    task: str | None = None,
    preprocess: Steps | Scaling = None,
    postprocess: Steps = None,
    language: str | None = None,
) -> Conversion:
    """Converts a model to a .eflow file, or raises ConversionError and writes nothing.

    `quantize` is "float16", "dynamic", "int8" or "int4". "int8" needs `calibration`, some real
    inputs; so does `max_error`, which keeps the fewest layers in float that bring each output's
    error within it. `keep_float` names layers to leave in float, by patterns such as "head/*".
    `equalize=False` leaves the channels' ranges as they are.
    `input_type` and `output_type`, "int8" or "uint8", make an int8 model's ports integers too.

    `state` maps inputs to the outputs that feed them between runs. `self_test` stores a run that
    a device can check: on noise if it is True, else on the first sample of the data that it is.
    `dump_stages` names a new or empty folder, which gets the graph as text after each stage.

    `task`, such as "image-classification", stores the steps around the network, for a `Pipeline`.
    `preprocess` and `postprocess` are dicts of those steps' options, or functions. `language` is
    the one that a model which transcribes several is to expect.
    """
    require_valid_options(
        task, None if isinstance(preprocess, Scaling) else preprocess, postprocess
    )
    recipe = _recipe(
        quantize,
        equalize,
        calibration=calibration,
        max_error=max_error,
        keep_float=keep_float,
        input_type=input_type,
        output_type=output_type,
    )
    tested = self_test is not False and self_test is not None
    is_onnx = Path(output).suffix.lower() == ".onnx"
    dump = None if dump_stages is None else StageDump(dump_stages)
    steps = {"task": task, "preprocess": preprocess, "postprocess": postprocess}
    for option, given in {
        "quantize": recipe,
        "self_test": tested,
        "dump_stages": dump,
        **steps,
    }.items():
        if is_onnx and given:
            raise ConversionError(f"{option} is for .eflow files, not for {os.fspath(output)}")
    source = convertible_source(source)
    comes_quantized = is_language_folder(source) and recipe is not None
    if is_language_folder(source):
        unsuited = {"calibration": calibration, "input_shapes": input_shapes, "state": state}
        program = _language_model(
            source, recipe, Path(output), unsuited | steps | {"language": language}
        )
    else:
        program = load_source(source, input_shapes=input_shapes, task=task, language=language)
    state = state_pairs(program, state or {})
    program = make_state(program, state) if state else program
    provenance = program.provenance if comes_quantized else Provenance()
    program = _annotated(program, state, labels, metadata, provenance)
    if program.task and isinstance(program.task.after, WhisperLoop):
        unsuited = {"calibration": calibration, "max_error": max_error, "labels": labels}
        _require_suited_to_whisper(recipe, is_onnx, unsuited | steps | {"task": None})
    program = _with_steps(program, task, preprocess, postprocess)
    if is_onnx:
        from edgeflow_converter.exporters.onnx import export_onnx

        export_onnx(program, output)
        return Conversion(Path(output), Path(output).stat().st_size)
    require_shallow(program)
    IMPORT.done(program, dump)
    if recipe and not comes_quantized:
        with recorded(network_data(calibration, program), program) as samples:
            finished = quantize_program(fuse(program, dump), recipe, samples, dump)
    else:
        finished = optimize(program, dump)
    tests = self_tests(program, finished, network_data(self_test, program)) if tested else []
    if program.task:
        finished = with_pipeline(finished, program, program.task)
    require_within_limits(finished)
    with atomic_path(output) as path:
        with path.open("wb") as file:
            write_program(finished, file, tests)
            size = file.tell()
        require_runnable(finished, path)
    float_layers = finished.provenance.float_layers
    return Conversion(Path(output), size, float_layers, _callers_states(program), program.notes)
