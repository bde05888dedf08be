"""`edgeflow verify`."""

from __future__ import annotations

from contextlib import ExitStack
from typing import Annotated

import typer
from typer import Option

from edgeflow.cli import options, reporting
from edgeflow.cli.terminal import BAD_INPUT, PARITY_FAILED, progress, say_json


def verify(
    source: options.Source,
    model: options.Model,
    inputs: options.Inputs = None,
    labels: Annotated[
        str | None, Option(metavar="FILE", help="The samples' true classes, for accuracy.")
    ] = None,
    signature: options.Signature = None,
    tolerance: reporting.Tolerances = None,
    strict: reporting.Strict = False,
    trace: Annotated[bool, Option("--trace", help="Look at the layers even if it passes.")] = False,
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
    """Compare a .eflow file with its source, and trace any loss."""
    from edgeflow import conversion
    from edgeflow_converter.importers.downloads import convertible_source, local_source
    from edgeflow_converter.samples.labels import read_labels

    options.require_distinct(report, [source, model, labels, *(inputs or ())])
    options.require_suffix(report, ".html")
    options.require_with(inputs, "--inputs", scale=scale, mean=mean, std=std)
    options.define_operators(operators)
    # Before our own bar, since a download has one.
    convertible_source(source)
    local_source(model)
    with ExitStack() as stack:
        with progress("verifying", "samples") as advance:
            verification = stack.enter_context(
                conversion.verifying(
                    source,
                    model,
                    options.sample_files(inputs, scale, mean, std, layout, sample_rate, decimal),
                    labels=read_labels(labels) if labels else None,
                    signature=signature,
                    tolerance=reporting.tolerances(tolerance),
                    progress=advance,
                )
            )
        parity = reporting.traced(
            verification, always=trace, page=report, seconds=trace_seconds, quiet=as_json
        )
    if as_json:
        say_json(parity.to_dict())
    if reporting.fails(parity, strict):
        raise typer.Exit(PARITY_FAILED)
    if not parity.passed:
        raise typer.Exit(BAD_INPUT)
