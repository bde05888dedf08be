"""From the layer that loses most to the cause, and to what the user can try."""

from __future__ import annotations

import numpy as np

from edgeflow_converter.parity import metrics
from edgeflow_converter.parity.attribution import Attribution, Finding

# From here on, the typical channel is left with under four of the eight bits.
_OUTLIER_RATIO = 16
# A cause explains an error if it would make this share of it alone.
_EXPLAINING_SHARE = 0.3
# Rounding the weights and the result does not make this much in one layer.
_BEYOND_ROUNDING = {"float16": 0.02, "dynamic": 0.2, "int8": 0.2, "int4": 0.5, "quantized": 0.2}
_KEEP_IN_FLOAT = "--max-error {tolerance:g}, which keeps the fewest layers in float"
_GENTLER = {
    "int8": f"{_KEEP_IN_FLOAT}; more varied --calibration data; or quantization-aware training",
    "dynamic": f"{_KEEP_IN_FLOAT}; or --quantize float16",
    "int4": f"{_KEEP_IN_FLOAT}; or --quantize dynamic",
    "float16": f"{_KEEP_IN_FLOAT}; or no --quantize",
}


def diagnose(
    attribution: Attribution, mode: str, tolerance: float, changed_weights: int | None
) -> tuple[str | None, list[str]]:
    """The layer to blame, and sentences on the cause and the cure.

    `changed_weights` is how many of the worst layer's weights are not the source's, if known.
    """
    worst = attribution.worst()
    if worst is None:
        return None, ["No layer could be singled out: the tensors that both models name agree."]
    name, made = worst.layers[0], attribution.made_by(worst)
    if changed_weights:
        return name, [
            f'The cause is "{name}": {changed_weights:,} of its weights in the file '
            f"{'is' if changed_weights == 1 else 'are'} not the source's, an error of {made:.2e}.",
            "Convert again from this very source: it has changed since, or is another model.",
        ]
    gentler = _GENTLER.get(mode, "").format(tolerance=tolerance)
    if mode in ("int8", "dynamic") and (origin := _outlier_origin(attribution, worst)):
        channel, ratio = attribution.outlier(origin)
        return origin.layers[0], [
            f"The cause is {_named(origin)}: its channel {channel} is {ratio:.0f} times as large "
            "as the typical one, so the 8-bit scale that they share leaves the others few steps.",
            f"Try equalization, if it was off; normalizing that layer; or {gentler.split(';')[0]}.",
        ]
    if limit := _misfit_limit(worst):
        reached = float(np.abs(worst.expected).max())
        return name, [
            f"The cause is {_named(worst)}: its values reach {reached:.3g} on this data, but "
            f"calibration left it a range of {limit:.3g}.",
            "Try --calibration data that is like the real inputs, and scaled as they are.",
        ]
    if metrics.is_discrete(worst.expected):
        return name, [
            f"The cause is {_named(worst)}: it makes another choice from the same inputs.",
            "Look for ties among its inputs, which engines may break in different ways.",
        ]
    if (worst.effect or 0.0) < _EXPLAINING_SHARE * tolerance or (not gentler and made < 1e-5):
        cure = f"Try {gentler}." if gentler else "If that is to be expected, raise --tolerance."
        return name, [
            f"No layer is wrong: rounding adds up over many, most of it in {_named(worst)}.",
            cure,
        ]
    cause = f"The cause is {_named(worst)}, which makes an error of {made:.2e} from right inputs."
    if gentler and made < _BEYOND_ROUNDING[mode]:
        return name, [cause, f"Try {gentler}."]
    return name, [
        cause,
        "That is more than rounding: the file's weights there are not the source's, or the layer "
        "is computed differently. Convert again from this very source; if the error stays, "
        "report it as a fault in edgeflow.",
    ]


def importer_fault(attribution: Attribution, engine: str) -> tuple[str | None, list[str]]:
    worst = attribution.worst()
    where = f"the layer {_named(worst)}" if worst else "the source"
    return worst.layers[0] if worst else None, [
        f"The cause is the import: edgeflow reads {where} differently from {engine}.",
        "Please report it as a fault in edgeflow, with that layer's attributes.",
    ]


def _named(finding: Finding) -> str:
    name, *fused = finding.layers
    others = ", ".join(f'"{layer}"' for layer in fused[:3]) + ", ..." * (len(fused) > 3)
    return f'"{name}" (with {others})' if fused else f'"{name}"'


def _misfit_limit(finding: Finding) -> float | None:
    """The end of a quantized tensor's range, if that clips the values or dwarfs them."""
    limits = finding.seen.limits
    if limits is None or not finding.expected.size:
        return None
    rows = np.moveaxis(np.atleast_1d(finding.expected), finding.seen.channel_axis, -1)
    clipped = metrics.energy(rows - rows.clip(*limits)) > metrics.energy(finding.made) / 2
    dwarfed = np.all(np.abs(rows) * _OUTLIER_RATIO < limits[1] - limits[0])
    return float(np.abs(limits).max()) if clipped or dwarfed else None


def _outlier_origin(attribution: Attribution, worst: Finding) -> Finding | None:
    """The layer that makes an outlier channel, if rounding beside it explains the worst error.

    A layer that quantizes its own input suffers from the channel without having made it.
    """

    def has_outlier(finding: Finding) -> bool:
        return attribution.outlier(finding)[1] >= _OUTLIER_RATIO

    def inputs_of(finding: Finding) -> list[Finding]:
        return [attribution.findings[value] for value in finding.sources]

    for suspect in filter(has_outlier, (worst, *inputs_of(worst))):
        clean = attribution.clean[suspect.value]
        step = np.ptp(metrics.finite_part(clean)) / 255
        rounded = (np.rint(clean / step) * step).astype(clean.dtype)
        explained = attribution.rerun(suspect.value, rounded, [worst.value])
        if explained >= _EXPLAINING_SHARE * attribution.made_by(worst):
            channel = attribution.outlier(suspect)[0]
            while earlier := [
                x
                for x in inputs_of(suspect)
                if has_outlier(x) and attribution.outlier(x)[0] == channel
            ]:
                suspect = earlier[0]
            return suspect
    return None
