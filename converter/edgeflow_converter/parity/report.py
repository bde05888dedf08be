"""What `verify` found, as data and as text."""

from __future__ import annotations

import math
from dataclasses import asdict, dataclass
from typing import Any, Literal

from edgeflow_converter.agreement import OutputParity
from edgeflow_converter.base.text_tables import format_table, one_line

_LAYERS_PRINTED = 6


@dataclass(frozen=True)
class LayerParity:
    """One tensor of the source, and the layers (`name`, with those `fused` to it) that make it.

    Each error is relative to the tensor's norm: `made` by these layers from the inputs that they
    were given, `inherited` through those inputs, and their `total`. `effect` is the outputs' error
    if only these layers erred, measured for the likeliest layers. `outlier_ratio` is the largest
    channel's range over the typical channel's.
    """

    name: str
    tensor: str
    fused: tuple[str, ...]
    made: float
    inherited: float
    total: float
    effect: float | None
    low: float
    high: float
    outlier_channel: int | None = None
    outlier_ratio: float = 1.0
    weight_bytes: int = 0
    seconds: float = 0.0


@dataclass(frozen=True)
class TextParity:
    """How well the source and the file predict a text.

    `divergence` is the mean Kullback-Leibler divergence of the file's probabilities from the
    source's, in nats a token.
    """

    perplexity_before: float
    perplexity_after: float
    divergence: float

    def __str__(self) -> str:
        before, after = self.perplexity_before, self.perplexity_after
        return (
            f"perplexity {before:.2f} -> {after:.2f} ({after / before:.3f}x); "
            f"divergence {self.divergence:.2g} nats a token"
        )


@dataclass(frozen=True)
class Report:
    """`status` is "unverified" where no comparison could be made; `notes` then say why.

    `unchecked` says what a pass does not cover: a signature, or the importer. `unstable` says that
    outputs miss their tolerance only because the source amplifies rounding. `tolerance` is the
    widest of the outputs'. For a language model, `samples` counts tokens and `text` is set.
    """

    status: Literal["passed", "failed", "unverified"]
    source: str
    model: str
    mode: str
    tolerance: float
    reference: str = ""
    data: str = ""
    samples: int = 0
    outputs: tuple[OutputParity, ...] = ()
    layers: tuple[LayerParity, ...] = ()
    culprit: str | None = None
    advice: tuple[str, ...] = ()
    float_layers: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    unchecked: tuple[str, ...] = ()
    unstable: bool = False
    text: TextParity | None = None

    @property
    def passed(self) -> bool:
        return self.status == "passed"

    def __bool__(self) -> bool:
        return self.passed

    def to_dict(self) -> dict[str, Any]:
        """Plain data for JSON, which has no infinity: None stands for it."""
        outputs = [asdict(y) | {"signal_to_noise": y.signal_to_noise} for y in self.outputs]
        fields = {"passed": self.passed} | asdict(self) | {"outputs": outputs}
        return {name: _plain(value) for name, value in fields.items()}

    @property
    def headline(self) -> str:
        if self.status == "unverified":
            return "parity unverified"
        verdict = "passed" if self.passed else "FAILED"
        unit = "token" if self.text else "sample"
        samples = f"1 {unit}" if self.samples == 1 else f"{self.samples:,} {unit}s"
        caveats = []
        if self.unstable:
            caveats.append("the source is unstable")
        if self.unchecked:
            caveats.append("not all of it was checked independently")
        headline = (
            f"parity {verdict} against {self.reference}, on {samples} of {self.data} "
            f"({self.mode}, tolerance {self.tolerance:g})"
        )
        return f"{headline}, but {' and '.join(caveats)}" if caveats else headline

    def output_table(self) -> list[list[str]]:
        several = len({y.signature for y in self.outputs}) > 1
        has_own_tolerances = len({y.tolerance for y in self.outputs}) > 1
        errors = ["largest error", "relative error", "error/variation"]
        rows = [["output", *errors, "tolerance", "top-1", "accuracy", ""]]
        for y in self.outputs:
            accuracy = f"{percent(y.accuracy_before)} -> {percent(y.accuracy_after)}"
            rows.append([
                f"{y.signature}: {y.name}" if several else y.name,
                figure(y.largest_error),
                figure(y.relative_error),
                figure(y.error_to_variation),
                f"{y.tolerance:g}" if has_own_tolerances else "",
                percent(y.top1_agreement),
                accuracy if y.accuracy_before is not None else "",
                "" if y.passed else "FAILED",
            ])  # fmt: skip
        kept = [i for i in range(len(rows[0])) if any(row[i] for row in rows[1:])]
        return [[row[i] for i in kept] for row in rows]

    def worst_layers(self) -> list[LayerParity]:
        return sorted(self.layers, key=lambda x: (x.effect or 0.0, x.made), reverse=True)

    def verdict_text(self) -> str:
        """All that is known before the layers are traced, but for the notes."""
        lines = [one_line(self.headline)]
        if self.outputs:
            lines.append(format_table(self.output_table()))
        if self.text:
            lines.append(str(self.text))
        lines += [one_line(f'  "{y.name}" {y.fault}') for y in self.outputs if y.fault]
        return "\n".join(lines)

    def cause_text(self) -> str:
        """The rest: the layers that lose most, the advice and the notes. It may be empty."""
        lines = []
        if worst := [x for x in self.worst_layers()[:_LAYERS_PRINTED] if x.made]:
            header = ["layer", "error made", "inherited", "effect on outputs"]
            rows = [[x.name, *map(figure, (x.made, x.inherited, x.effect))] for x in worst]
            lines.append(f"the layers that lose most:\n{format_table([header, *rows])}")
        lines += map(one_line, [*self.advice, *(f"note: {note}" for note in self.notes)])
        return "\n".join(lines)

    def __str__(self) -> str:
        return "\n".join(filter(None, [self.verdict_text(), self.cause_text()]))

    __repr__ = __str__


def figure(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:.2e}" if value else "0"


def percent(share: float | None) -> str:
    return "" if share is None else f"{share:.2%}"


def _plain(item: object) -> object:
    if isinstance(item, dict):
        return {key: _plain(value) for key, value in item.items()}
    if isinstance(item, list | tuple):
        return list(map(_plain, item))
    return None if isinstance(item, float) and not math.isfinite(item) else item
