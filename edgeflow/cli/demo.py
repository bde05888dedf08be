"""`edgeflow demo`."""

from __future__ import annotations

import contextlib
import statistics
import sys
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from edgeflow.cli import options
from edgeflow.cli.bench import race
from edgeflow.cli.terminal import PARITY_FAILED, UsageError, progress, say, say_json
from edgeflow_converter.base.text_tables import format_bytes, format_seconds, format_table
from edgeflow_runtime.paths import require_local

_CALIBRATION_SAMPLES = 256
_TIMING_SECONDS = 0.1


def demo(
    output: Annotated[
        Path, Option("--output", "-o", metavar="DIR", help="The folder for the models.")
    ] = Path(),
    as_json: options.Json = False,
) -> None:
    """Train a small CNN on digits; convert, run and verify it."""
    from edgeflow.conversion import convert, verify
    from edgeflow.demo import CLASS_NAMES, CREDIT, load_digits, train
    from edgeflow_runtime import Interpreter

    if output.is_file():
        raise UsageError(f"{output} is a file; name a folder for the models")
    require_local(output)
    output.mkdir(parents=True, exist_ok=True)
    (images, digits), (test_images, test_digits) = load_digits()
    with contextlib.redirect_stdout(sys.stderr):
        model = train(images, digits, verbose=sys.stderr.isatty())
    int8: dict[str, Any] = {"quantize": "int8", "calibration": images[:_CALIBRATION_SAMPLES]}
    results: list[dict[str, Any]] = []
    reports = []
    for name, settings in (("digits.eflow", {}), ("digits_int8.eflow", int8)):
        with progress(f"converting and verifying {name}"):
            written = convert(
                model, output / name, labels=CLASS_NAMES, self_test=test_images[:1], **settings
            )
            reports.append(verify(model, written.path, test_images, labels=test_digits))
            one_digit = partial(Interpreter(written.path, threads=1), test_images[:1])
            times = race({name: one_digit}, _TIMING_SECONDS)[name]
        (scores,) = reports[-1].outputs
        results.append({
            "path": str(written.path),
            "accuracy": scores.accuracy_after,
            "largest_error_of_range": scores.largest_error / scores.range,
            "size": written.size,
            "latency_seconds": statistics.median(times),
            "parity": reports[-1].to_dict(),
        })  # fmt: skip
    trainer = reports[0].outputs[0].accuracy_before
    if as_json:
        say_json({"trainer_accuracy": trainer, "models": results, "data": CREDIT})
    else:
        say(f"trained on {len(images):,} digits: {trainer:.1%} accuracy on the test digits")
        say(
            format_table(
                [
                    ["model", "accuracy", "parity", "largest error", "size", "latency"],
                    *map(_row, results),
                ]
            )
        )
        say("Errors are against the trainer, as a share of the range. Latency is for one digit.")
        say(f"Data: {CREDIT}.")
        for report in reports:
            if not report.passed:
                say(report)
    if not all(reports):
        raise typer.Exit(PARITY_FAILED)


def _row(result: dict[str, Any]) -> list[str]:
    return [
        result["path"],
        f"{result['accuracy']:.1%}",
        result["parity"]["status"],
        f"{result['largest_error_of_range']:.1e}",
        format_bytes(result["size"]),
        format_seconds(result["latency_seconds"]),
    ]
