"""From the layer that loses most to the cause, and to what the user can try."""

from __future__ import annotations

import glob
import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from edgeflow_converter.agreement import Tally, norms
from edgeflow_converter.base.shell import shell_word
from edgeflow_converter.parity.attribution import Attribution, Finding
from edgeflow_converter.parity.verdict import Verdict

# From here on, the typical channel is left with under four of the eight bits.
_OUTLIER_RATIO = 16
# A cause explains an error if it would make this share of it alone.
_EXPLAINING_SHARE = 0.3
# Rounding the weights and the result does not make this much in one layer.
_BEYOND_ROUNDING = {"float16": 0.02, "dynamic": 0.2, "int8": 0.2, "int4": 0.5}
_MOST_LAYERS_NAMED = 3
_GENTLER_MODES = {"dynamic": "float16", "int4": "dynamic"}
_CONVERT_AGAIN = (
    "That is more than rounding: the file's weights there are not the source's, or the layer is "
    "computed differently. Convert again from this very source; if the error stays, report it as "
    "a fault in edgeflow."
)


@dataclass(frozen=True)
class Situation:
    """`trainable` says that the user can train the source further with edgeflow."""

    mode: str
    verdict: Verdict
    trainable: bool = False

    @property
    def missed_tolerance(self) -> float:
        return min(y.tolerance for y in self.verdict.outputs if not y.passed)

    def remedies(self, layers: Iterable[str]) -> str:
        """What loses less, starting with the cheapest. `layers` are those that lose most."""
        if self.verdict.comparison.provenance.mode is None:
            return ""
        options = [f"--keep-float {shell_word(glob.escape(name))}" for name in layers]
        remedies = [" ".join(options)] if options else []
        with_data = "" if self.mode == "int8" else " with --calibration data"
        budget = f"--max-error {self.missed_tolerance:g}{with_data}"
        remedies.append(f"{budget}, which keeps the fewest layers in float")
        if self.mode == "int8":
            remedies += ["more varied --calibration data", "--quantize dynamic"]
            remedies += ["quantization-aware training"] if self.trainable else []
        else:
            gentler = _GENTLER_MODES.get(self.mode)
            remedies.append(f"--quantize {gentler}" if gentler else "no --quantize")
        return f"{'; '.join(remedies[:-1])}; or {remedies[-1]}"


def diagnose(
    situation: Situation, attribution: Attribution, changed_weights: int | None
) -> tuple[str | None, list[str]]:
    """The layer to blame, and sentences on the cause and the cure.

    `changed_weights` is how many of the worst layer's weights are not the source's, if known.
    """
    mode, verdict, worst = situation.mode, situation.verdict, attribution.worst()
    if verdict.unstable:
        return None, [
            "No layer is wrong: the source is unstable, and amplifies rounding beyond the "
            "tolerance that was given.",
            "If that is to be expected, raise the tolerance or leave it unset.",
        ]
    if output := _too_coarse_output(verdict):
        return None, [
            f'The cause is the integer type of "{output}": one scale serves all of it, and its '
            "steps are too coarse for some of its values.",
            "Convert without --output-type, or give values of unlike sizes outputs of their own.",
        ]
    # In a source that amplifies rounding, any layer's last digits can have the largest effect.
    if verdict.departure and (worst is None or mode == "quantized"):
        layer, error = verdict.departure.layer, verdict.departure.error
        cause = f'The cause is "{layer}", which makes an error of {error:.2e} from right inputs.'
        return layer, [cause, _CONVERT_AGAIN]
    if worst is None:
        return None, ["No layer could be singled out: the tensors that both models name agree."]
    name, made = worst.layers[0], attribution.made_by(worst)
    if changed_weights:
        return name, [
            f'The cause is "{name}": {changed_weights:,} of its weights in the file '
            f"{'is' if changed_weights == 1 else 'are'} not the source's, an error of {made:.2e}.",
            "Convert again from this very source: it has changed since, or is another model.",
        ]
    gentler = situation.remedies(_heaviest_losers(attribution, situation.missed_tolerance))
    if mode in ("int8", "dynamic") and (origin := _outlier_origin(attribution, worst)):
        channel, ratio = attribution.outlier(origin)
        gentler = situation.remedies(_layers_with_outlier(attribution, origin))
        return origin.layers[0], [
            f"The cause is {_named(origin)}: its channel {channel} is {ratio:.0f} times as large "
            "as the typical one, so the 8-bit scale that they share leaves the others few steps.",
            f"Try equalization, if it was off; normalizing that layer; {gentler}.",
        ]
    if limit := _misfit_limit(worst):
        reached = float(np.abs(worst.expected).max())
        return name, [
            f"The cause is {_named(worst)}: its values reach {reached:.3g} on this data, but "
            f"the range seen in calibration was {limit:.3g}.",
            "Try --calibration data that is like the real inputs, and scaled as they are.",
        ]
    if norms.is_discrete(worst.expected):
        return name, [
            f"The cause is {_named(worst)}: from the same inputs, it picks other indices.",
            "Look for ties among its inputs, which engines may break in different ways.",
        ]
    is_minor = (worst.effect or 0.0) < _EXPLAINING_SHARE * situation.missed_tolerance
    if gentler and is_minor:
        return name, [
            f"No layer is wrong: rounding adds up over many, most of it in {_named(worst)}.",
            f"Try {situation.remedies(())}.",
        ]
    cause = f"The cause is {_named(worst)}, which makes an error of {made:.2e} from right inputs."
    if gentler and made < _BEYOND_ROUNDING[mode]:
        return name, [cause, f"Try {gentler}."]
    return name, [cause, _CONVERT_AGAIN]


def importer_fault(situation: Situation, attribution: Attribution) -> tuple[str | None, list[str]]:
    departure, worst = situation.verdict.departure, attribution.worst()
    if departure and (worst is None or situation.mode == "quantized"):
        layer: str | None = departure.layer
    else:
        layer = worst.layers[0] if worst else None
    where = f'the layer "{layer}"' if layer else "the source"
    engine = situation.verdict.comparison.engine.name
    return layer, [
        f"The cause is the import: edgeflow reads {where} differently from {engine}.",
        "Please report it as a fault in edgeflow, with that layer's attributes.",
    ]


def _heaviest_losers(attribution: Attribution, tolerance: float) -> list[str]:
    """The few layers without whose errors the rest is well within the tolerance; or none.

    Each comes with the layers that read its result, since they would round that again.
    """
    findings = attribution.findings.values()
    ranked = sorted((x for x in findings if x.effect), key=lambda x: -(x.effect or 0.0))
    for count in range(1, _MOST_LAYERS_NAMED + 1):
        if math.hypot(*(x.effect or 0.0 for x in ranked[count:])) < tolerance / 2:
            chosen = {x.value for x in ranked[:count]}
            named = (x for x in findings if x.value in chosen or chosen.intersection(x.sources))
            return list(dict.fromkeys(x.layers[0] for x in named if x.value.node))
    return []


def _layers_with_outlier(attribution: Attribution, origin: Finding) -> list[str]:
    """The layer that makes an outlier channel, and all that round it on its way."""
    carriers, names = {origin.value}, [origin.layers[0]]
    for finding in attribution.findings.values():
        if carriers.intersection(finding.sources):
            names.append(finding.layers[0])
            if attribution.outlier(finding)[1] >= _OUTLIER_RATIO:
                carriers.add(finding.value)
    return list(dict.fromkeys(names))


def _too_coarse_output(verdict: Verdict) -> str | None:
    """An output that edgeflow made integer, and that would fail from that rounding alone."""
    comparison = verdict.comparison
    ports = zip(comparison.outputs, comparison.ports.outputs, comparison.traits, strict=True)
    for place, (theirs, ours, traits) in enumerate(ports):
        result = verdict.outputs[place]
        if result.passed or not ours.scale or theirs.scale:
            continue
        tally = Tally(ours.name, comparison.signature, traits)
        comparison.reset()
        for batch in comparison.first_batches:
            expected = comparison.expected(batch.feeds)[place]
            tally.add(np.rint(expected / ours.scale) * ours.scale, expected)
        if not tally.result(result.tolerance).passed:
            return ours.name
    return None


def _named(finding: Finding) -> str:
    name, *fused = finding.layers
    others = ", ".join(f'"{layer}"' for layer in fused[:3])
    if len(fused) > 3:
        others += ", ..."
    return f'"{name}" (with {others})' if fused else f'"{name}"'


def _misfit_limit(finding: Finding) -> float | None:
    """The end of a quantized tensor's range, if that clips the values or dwarfs them."""
    limits = finding.seen.limits
    if limits is None or not finding.expected.size:
        return None
    rows = np.moveaxis(np.atleast_1d(finding.expected), finding.seen.channel_axis, -1)
    clipped = norms.energy(rows - rows.clip(*limits)) > norms.energy(finding.made) / 2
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
        step = np.ptp(norms.finite_part(clean)) / 255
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
