"""Plots over a model's layers, as inline SVG. Colours come from the page's classes."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from html import escape

from edgeflow_converter.parity.report import LayerParity, figure

_HEIGHT, _TOP, _BOTTOM, _LEFT, _RIGHT = 190, 10, 26, 64, 8
_FLOOR = _HEIGHT - _BOTTOM
_DECADES_SHOWN = 8
# Of an 11-pixel sans-serif character, generously.
_CHARACTER_WIDTH = 6.4


class _Plot:
    """One column for each layer, in the order of execution."""

    def __init__(self, layers: Sequence[LayerParity], width: int, low: float, high: float) -> None:
        self.layers, self.width, self.low, self.high = layers, width, low, high
        self.step = (width - _LEFT - _RIGHT) / len(layers)
        self.marks: list[str] = []

    def x(self, index: int) -> float:
        return _LEFT + (index + 0.5) * self.step

    def y(self, value: float) -> float:
        share = (value - self.low) / (self.high - self.low or 1)
        return _FLOOR - min(max(share, 0), 1) * (_FLOOR - _TOP)

    def tick(self, value: float, text: str) -> None:
        y = self.y(value)
        self.marks.append(
            f'<path class="grid" d="M{_LEFT} {y:.1f}H{self.width - _RIGHT}"/>'
            f'<text x="{_LEFT - 6}" y="{y + 4:.1f}" text-anchor="end">{escape(text)}</text>'
        )

    def bar(self, index: int, low: float, high: float, kind: str) -> None:
        width, top = min(self.step * 0.72, 44), self.y(high)
        self.marks.append(
            f'<rect class="{kind}" x="{self.x(index) - width / 2:.1f}" y="{top:.1f}" '
            f'width="{width:.2f}" height="{max(self.y(low) - top, 0.5):.1f}"/>'
        )

    def name(self, index: int, longest: int) -> None:
        name = self.layers[index].name
        name = name if len(name) <= longest else f"…{name[1 - longest :]}"
        half = len(name) * _CHARACTER_WIDTH / 2
        x = min(max(self.x(index), half), self.width - half)
        self.marks.append(
            f'<text x="{x:.1f}" y="{_HEIGHT - 8}" text-anchor="middle">{escape(name)}</text>'
        )

    def name_all_that_fit(self) -> None:
        longest = min(max(len(layer.name) for layer in self.layers), 18)
        every = math.ceil((longest + 1) * _CHARACTER_WIDTH / self.step)
        for i in range(every // 2, len(self.layers) - (every - 1) // 2, every):
            self.name(i, longest)

    def name_largest(self, amount: Callable[[LayerParity], float]) -> None:
        self.name(self.layers.index(max(self.layers, key=amount)), 40)

    def svg(self, title: str, hint: Callable[[LayerParity], str]) -> str:
        for i, layer in enumerate(self.layers):
            self.marks.append(
                f'<rect class="column" x="{self.x(i) - self.step / 2:.1f}" y="{_TOP}" '
                f'width="{self.step:.2f}" height="{_FLOOR - _TOP}">'
                f"<title>{escape(f'{layer.name}: {hint(layer)}')}</title></rect>"
            )
        return (
            f'<svg viewBox="0 0 {self.width} {_HEIGHT}" role="img" aria-label="{title}">'
            f"{''.join(self.marks)}</svg>"
        )


def error_plot(layers: Sequence[LayerParity], culprit: str | None, width: int) -> str:
    def level(error: float) -> float:
        return math.log10(error) if error else -math.inf

    errors = [e for x in layers for e in (x.made, x.inherited, x.effect) if e and math.isfinite(e)]
    high = math.ceil(level(max(errors, default=1e-7)))
    low = max(math.floor(level(min(errors, default=1e-7)) - 0.2), high - _DECADES_SHOWN)
    plot = _Plot(layers, width, low, high)
    for power in range(low, high + 1):
        plot.tick(power, f"1e{power}" if power else "1")
    for i, layer in enumerate(layers):
        plot.bar(i, low, level(layer.made), "culprit" if layer.name == culprit else "made")
    points = (f"{plot.x(i):.1f},{plot.y(level(x.inherited)):.1f}" for i, x in enumerate(layers))
    plot.marks.append(f'<polyline class="inherited" points="{" ".join(points)}"/>')
    plot.marks += [
        f'<circle class="effect" cx="{plot.x(i):.1f}" cy="{plot.y(level(x.effect)):.1f}" r="4"/>'
        for i, x in enumerate(layers)
        if x.effect
    ]
    plot.name_all_that_fit()
    return plot.svg(
        "Error by layer", lambda x: f"makes {figure(x.made)}, inherits {figure(x.inherited)}"
    )


def range_plot(layers: Sequence[LayerParity], culprit: str | None, width: int) -> str:
    """Linear near 0 and logarithmic beyond, so that one wide layer leaves the others readable."""
    low = math.asinh(min(0.0, *(x.low for x in layers)))
    high = math.asinh(max(0.0, *(x.high for x in layers)))
    plot = _Plot(layers, width, low, high)
    spaced = [end for end in (low, high) if abs(end) > (high - low) / 10]
    for level in {0.0, *spaced, *([high / 2] if high > (high - low) / 4 else [])}:
        plot.tick(
            level, f"{math.sinh(level):,.4g}" if abs(level) > 5 else f"{math.sinh(level):.3g}"
        )
    for i, x in enumerate(layers):
        plot.bar(
            i, math.asinh(x.low), math.asinh(x.high), "culprit" if x.name == culprit else "made"
        )
    plot.name_largest(lambda x: x.high - x.low)
    return plot.svg("Range by layer", lambda x: f"{x.low:.4g} to {x.high:.4g}")


def amount_plot(
    layers: Sequence[LayerParity],
    title: str,
    amount: Callable[[LayerParity], float],
    formatted: Callable[[float], str],
    width: int,
) -> str:
    plot = _Plot(layers, width, 0, max(map(amount, layers)))
    for level in {0, plot.high / 2, plot.high}:
        plot.tick(level, formatted(level) if level else "0")
    for i, layer in enumerate(layers):
        plot.bar(i, 0, amount(layer), "made")
    plot.name_largest(amount)
    return plot.svg(title, lambda x: formatted(amount(x)))
