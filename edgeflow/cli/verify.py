"""`edgeflow verify`."""

from __future__ import annotations

from typing import Annotated

import typer
from typer import Option

from edgeflow.cli import options
from edgeflow.cli.terminal import BAD_INPUT, PARITY_FAILED, progress, say, say_json


def verify(
    source: options.Source,
    model: options.Model,
    inputs: options.Inputs = None,
    labels: Annotated[
        str | None, Option(metavar="FILE", help="The samples' true classes, for accuracy.")
    ] = None,
    signature: options.Signature = None,
    tolerance: options.Tolerance = None,
    trace: Annotated[bool, Option("--trace", help="Look at the layers even if it passes.")] = False,
    report: options.ReportPage = None,
    scale: options.Scale = None,
    mean: options.Mean = None,
    std: options.Std = None,
    layout: options.Layout = None,
    sample_rate: options.SampleRate = None,
    decimal: options.Decimal = None,
    as_json: options.Json = False,
) -> None:
    """Compare a .eflow file with its source, and trace any loss."""
    from edgeflow import conversion
    from edgeflow_converter.downloads import local_source
    from edgeflow_converter.samples.labels import read_labels

    options.require_distinct(report, [source, model, labels, *(inputs or ())])
    options.require_suffix(report, ".html")
    options.require_with(inputs, "--inputs", scale=scale, mean=mean, std=std)
    for each in (source, model):
        local_source(each)  # before our own bar, since the download has one
    with progress("verifying", "samples") as advance:
        parity = conversion.verify(
            source,
            model,
            options.sample_files(inputs, scale, mean, std, layout, sample_rate, decimal),
            labels=read_labels(labels) if labels else None,
            signature=signature,
            tolerance=tolerance,
            trace=trace,
            report=report,
            progress=advance,
        )
    if as_json:
        say_json(parity.to_dict())
    else:
        say(f"{parity}\nwrote {report}" if report else parity)
    if not parity.passed:
        raise typer.Exit(PARITY_FAILED if parity.status == "failed" else BAD_INPUT)
