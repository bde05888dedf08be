"""Comparing a signature on noise, where the user gave no data."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from edgeflow_converter.agreement.norms import is_ordinary
from edgeflow_converter.parity.comparison import Comparison, SourceRefusal
from edgeflow_converter.samples import Batch
from edgeflow_converter.samples.noise import enlarged, noise_candidates
from edgeflow_runtime import Error

# Large values look for overflow and saturation. They make most models ill-conditioned, so only
# a gross error counts there.
LARGE_VALUES_TOLERANCE = 1e-2


class Unverifiable(Exception):
    """Noise says nothing about this model. The message says why."""


def compared_on_noise(blank: Comparison) -> Comparison:
    """A copy of `blank`, run on the first set of noise that the source finds valid."""
    if blank.provenance.mode == "int8":
        raise Unverifiable("noise lies outside the ranges that the model was calibrated for")
    reasons = []
    for noise in noise_candidates(blank.graph, blank.inputs):
        comparison = replace(blank, made_up=True)
        try:
            _require_valid(comparison, noise)
            comparison.run(noise)
            return comparison
        except Unverifiable as reason:
            reasons.append(str(reason))
        except SourceRefusal as error:
            reasons.append(str(error).replace("this data", "noise", 1))
        except Error as error:
            reasons.append(f"the model does not run on noise ({error})")
    raise Unverifiable(reasons[0] if reasons else "no sizes were found that the model takes")


def compared_on_large_values(done: Comparison) -> Comparison | None:
    """On the same noise with far larger floats, unless the source itself cannot take those.

    A model that edgeflow quantized is left out: its rounding would be amplified without bound.
    """
    noise = enlarged(done.first_batches[0], done.inputs)
    if noise is None or done.provenance.mode is not None:
        return None
    bounds = [replace(x, tolerance=max(x.tolerance, LARGE_VALUES_TOLERANCE)) for x in done.bounds]
    comparison = replace(done, bounds=bounds)
    try:
        _require_valid(comparison, [noise], finite=True)
        comparison.run([noise])
    except (Unverifiable, SourceRefusal, Error):
        return None
    return comparison


def _require_valid(comparison: Comparison, noise: Sequence[Batch], finite: bool = False) -> None:
    comparison.reset()
    outputs = comparison.expected(noise[0].feeds)
    floats = [y for y in outputs if y.dtype.kind == "f"]
    if any(np.isnan(y).any() or (finite and np.isinf(y).any()) for y in floats):
        raise Unverifiable("the source gives NaN for noise")
    if any(y.size and not is_ordinary(y).any() for y in floats):
        raise Unverifiable("the source overflows on noise")
    if noise[0].feeds and not any(y.any() for y in outputs):
        raise Unverifiable("the source gives nothing but zeros for noise")
