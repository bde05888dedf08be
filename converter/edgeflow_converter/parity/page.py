"""A report as one HTML page, which loads nothing and runs nothing."""

from __future__ import annotations

import os
from collections.abc import Sequence
from html import escape
from importlib.resources import files

from edgeflow_converter.base.atomic import atomic_file
from edgeflow_converter.base.text_tables import format_bytes, format_seconds
from edgeflow_converter.parity import plots
from edgeflow_converter.parity.report import LayerParity, Report, figure

_WIDE, _NARROW = 1046, 318
_KEY = (
    '<p><span class="key made">made by the layer</span> '
    '<span class="key inherited">inherited from its inputs</span> '
    '<span class="key effect">effect on the outputs, of what it makes</span></p>'
)
_COLUMNS = ("layer", "made", "inherited", "effect", "range", "widest channel", "weights", "time")


def write_page(report: Report, path: str | os.PathLike[str]) -> None:
    with atomic_file(path) as file:
        file.write(render(report).encode(errors="replace"))


def render(report: Report) -> str:
    style = files(__package__).joinpath("page.css").read_text(encoding="utf-8")
    parts = [
        '<!doctype html>\n<html lang="en"><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        '<meta http-equiv="Content-Security-Policy" '
        "content=\"default-src 'none'; style-src 'unsafe-inline'\">",
        f"<title>Parity of {escape(report.model)}</title><style>{style}</style>",
        f'<h1>{escape(report.model)}: <span class="{report.status}">{report.status}</span></h1>',
        f'<p class="faint">From {escape(report.source)}; {escape(report.headline)}.</p>',
        *(f'<p class="faint">Note: {escape(note)}.</p>' for note in report.notes),
    ]
    if report.advice:
        cause, *cure = map(escape, report.advice)
        parts.append(f'<section class="cause"><h2>{cause}</h2><p>{" ".join(cure)}</p></section>')
    if report.outputs:
        faults = (
            f'<p class="failed">{escape(f"{y.name} {y.fault}")}</p>'
            for y in report.outputs
            if y.fault
        )
        marked = [not y.passed for y in report.outputs]
        parts.append(_section("Outputs", _table(report.output_table(), marked), *faults))
    if report.text:
        parts.append(_section("Text", f"<p>{escape(str(report.text))}</p>"))
    if report.layers:
        parts += _layer_sections(report.layers, report.culprit)
    if report.float_layers:
        parts.append(_section("Left in float", f"<p>{escape(', '.join(report.float_layers))}</p>"))
    return "\n".join([*parts, "</html>\n"])


def _section(title: str, *contents: str) -> str:
    return f"<section><h2>{title}</h2>{''.join(contents)}</section>"


def _table(rows: Sequence[Sequence[str]], marked: Sequence[bool]) -> str:
    def cells(tag: str, row: Sequence[str]) -> str:
        return "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row)

    body = "\n".join(
        f'<tr class="{"culprit" * mark}">{cells("td", row)}</tr>'
        for row, mark in zip(rows[1:], marked, strict=True)
    )
    return f"<table><tr>{cells('th', rows[0])}</tr>{body}</table>"


def _layer_sections(layers: Sequence[LayerParity], culprit: str | None) -> list[str]:
    sizes = plots.amount_plot(
        layers, "Size by layer", lambda x: x.weight_bytes, format_bytes, _NARROW
    )
    times = plots.amount_plot(layers, "Time by layer", lambda x: x.seconds, format_seconds, _NARROW)
    rows = [
        [
            " + ".join([x.name, *x.fused[:2], *["…"] * (len(x.fused) > 2)]),
            *map(figure, (x.made, x.inherited, x.effect)),
            f"{x.low:.3g} to {x.high:.3g}",
            "" if x.outlier_channel is None else f"{x.outlier_channel}: {x.outlier_ratio:.1f}×",
            format_bytes(x.weight_bytes) if x.weight_bytes else "",
            format_seconds(x.seconds) if x.seconds else "",
        ]
        for x in layers
    ]
    return [
        _section("Relative error by layer", _KEY, plots.error_plot(layers, culprit, _WIDE)),
        '<div class="thirds">',
        _section("Range of values", plots.range_plot(layers, culprit, _NARROW)),
        _section(f"Weights: {format_bytes(sum(x.weight_bytes for x in layers))}", sizes),
        _section(f"Time: {format_seconds(sum(x.seconds for x in layers))}", times),
        "</div>",
        _section(
            "Layers",
            '<p class="faint">On the samples that agreed least. The widest channel\'s range is '
            "given as a multiple of the median channel's.</p>",
            _table([_COLUMNS, *rows], [x.name == culprit for x in layers]),
        ),
    ]
