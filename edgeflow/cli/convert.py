"""`edgeflow convert`."""

from __future__ import annotations

from contextlib import ExitStack
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from edgeflow.cli import options, reporting, steps
from edgeflow.cli.terminal import PARITY_FAILED, progress, say, say_json
from edgeflow_converter.base.text_tables import format_bytes, one_line

if TYPE_CHECKING:
    from edgeflow_converter.conversion import Conversion

_STATES_NAMED = 4


class Modes(StrEnum):
    FLOAT16 = "float16"
    DYNAMIC = "dynamic"
    INT8 = "int8"
    INT4 = "int4"


class Integers(StrEnum):
    INT8 = "int8"
    UINT8 = "uint8"


def convert(
    source: options.Source,
    output: Annotated[
        str, Option("--output", "-o", metavar="MODEL", help="The .eflow (or .onnx) file to write.")
    ],
    quantize: Annotated[Modes | None, Option(help="Make it smaller and faster.")] = None,
    calibration: Annotated[
        list[str] | None, Option(metavar="DATA", help=f"Samples for int8: {options.DATA_HELP}.")
    ] = None,
    max_error: Annotated[
        float | None,
        Option(min=0, metavar="ERROR", help="Keep the fewest layers in float that meet this."),
    ] = None,
    keep_float: Annotated[
        list[str] | None,
        Option(metavar="PATTERN", help="Leave these layers in float; * is any text."),
    ] = None,
    equalize: Annotated[bool, Option(help="Even out channel ranges before int8.")] = True,
    input_type: Annotated[Integers | None, Option(help="With int8: take integers.")] = None,
    output_type: Annotated[Integers | None, Option(help="With int8: give integers.")] = None,
    shape: options.Shapes = None,
    state: Annotated[
        list[str] | None,
        Option(metavar="INPUT=OUTPUT", help="Feed an output back; * may stand in both names."),
    ] = None,
    class_names: Annotated[
        str | None, Option(metavar="FILE", help="Store the classes' names: one a line, or JSON.")
    ] = None,
    task: steps.Task = None,
    preprocess: steps.Preprocess = None,
    postprocess: steps.Postprocess = None,
    language: steps.Language = None,
    self_test: Annotated[
        bool, Option("--self-test", help="Store a run, of the first sample, for devices.")
    ] = False,
    dump_stages: Annotated[
        str | None, Option(metavar="FOLDER", help="Write the graph as text after each stage.")
    ] = None,
    verify: Annotated[bool, Option(help="Compare the result with the source.")] = True,
    inputs: options.Inputs = None,
    tolerance: reporting.Tolerances = None,
    strict: reporting.Strict = False,
    trace_seconds: reporting.TraceSeconds = None,
    report: options.ReportPage = None,
    scale: options.Scale = None,
    mean: options.Mean = None,
    std: options.Std = None,
    layout: options.Layout = None,
    sample_rate: options.SampleRate = None,
    decimal: options.Decimal = None,
    operators: options.Operators = None,
    as_json: options.Json = False,
) -> None:
    """Convert a model to a .eflow file, and verify it.

    It is verified on --inputs, else on the calibration data, else on seeded noise where that is
    valid. When parity fails, the file is kept and the exit status is 1.
    """
    from edgeflow import conversion
    from edgeflow_converter.base.atomic import atomic_path
    from edgeflow_converter.importers.downloads import convertible_source
    from edgeflow_converter.importers.pretrained.tasks import reusing_imports
    from edgeflow_converter.samples.labels import read_class_names

    for written in (output, report):
        options.require_distinct(
            written, [source, class_names, *(inputs or ()), *(calibration or ())]
        )
    options.require_suffix(output, ".eflow", ".onnx")
    options.require_suffix(report, ".html")
    is_onnx = Path(output).suffix.lower() == ".onnx"
    checks: dict[str, object] = {"inputs": inputs, "tolerance": tolerance, "report": report}
    checks |= {"strict": strict or None, "trace_seconds": trace_seconds}
    options.require_with(verify and not is_onnx, "the verification of a .eflow file", **checks)
    flags = options.reading_flags(scale, mean, std, layout, sample_rate, decimal)
    has_task = task != "none" and bool(task or preprocess or postprocess)
    calibrating = steps.files_of(calibration, flags, has_task=has_task)
    data = steps.files_of(inputs, flags, has_task=has_task) or calibrating
    chosen: dict[str, Any] = {
        "quantize": quantize.value if quantize else None,
        "calibration": calibrating,
        "max_error": max_error,
        "keep_float": keep_float or None,
        "equalize": equalize,
        "input_type": input_type.value if input_type else None,
        "output_type": output_type.value if output_type else None,
        "input_shapes": options.shapes(shape) or None,
        "state": options.pairs(state, "--state", "INPUT=OUTPUT") or None,
        "labels": read_class_names(class_names) if class_names else None,
        "self_test": self_test and (data or True),
        "dump_stages": dump_stages,
        "task": task,
        "preprocess": steps.preprocess_of(
            preprocess, flags, calibrating or data, has_task=has_task
        ),
        "postprocess": steps.step_options(postprocess, "--postprocess") or None,
        "language": language,
    }
    options.define_operators(operators)
    convertible_source(source)  # before our own bar, since the download has one
    tolerances = reporting.tolerances(tolerance)
    parity = verification = None
    with reusing_imports(), ExitStack() as stack:
        if not verify or is_onnx:
            with progress("converting"):
                result = conversion.convert(source, output, **chosen)
        else:
            # Bad --inputs are found only while verifying, and must leave no file behind.
            with atomic_path(output) as temporary:
                with progress("converting"):
                    result = conversion.convert(source, temporary, **chosen)
                with progress("verifying", "samples") as advance:
                    verification = stack.enter_context(
                        conversion.verifying(
                            source,
                            temporary,
                            data,
                            tolerance=tolerances,
                            progress=advance,
                            model_name=output,
                        )
                    )
            verification.model = output
        if not as_json:
            _say_written(result, output, quantize)
        if verification is not None:
            parity = reporting.traced(
                verification, always=False, page=report, seconds=trace_seconds, quiet=as_json
            )
        elif verify and not as_json:
            say("parity unverified: only .eflow files are verified")
    if as_json:
        say_json({
            "output": output,
            "size": result.size,
            "float_layers": result.float_layers,
            "states": result.states,
            "notes": result.notes,
            "parity": None if parity is None else parity.to_dict(),
        })  # fmt: skip
    if parity is not None and reporting.fails(parity, strict):
        raise typer.Exit(PARITY_FAILED)


def _say_written(result: Conversion, output: str, mode: Modes | None) -> None:
    say(one_line(f"wrote {output} ({format_bytes(result.size)}{f', {mode}' if mode else ''})"))
    if result.float_layers:
        say(one_line(f"left in float: {', '.join(result.float_layers)}"))
    for note in result.notes:
        say(one_line(f"note: {note}"))
    if result.states:
        named, others = result.states[:_STATES_NAMED], result.states[_STATES_NAMED:]
        listed = ", ".join(named) + (f" and {len(others)} more" if others else "")
        say(
            one_line(
                f"it has state, so each run depends on those before it until a reset: {listed}"
            )
        )
