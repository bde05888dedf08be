"""Random operators. Each draws from a key of its own, which is state; the numbers are ours."""

from __future__ import annotations

import numpy as np

from edgeflow_converter.compose import arrays, randomness
from edgeflow_converter.importers.tflite.handlers import handles
from edgeflow_converter.importers.tflite.operators.shaping import entries
from edgeflow_converter.importers.tflite.steps import Site
from edgeflow_converter.importers.tflite.variables import key_name
from edgeflow_converter.ir import Value

_SEEDS = ("seed", "seed2")  # they have gone into the key's first value


def _next_key(site: Site) -> Value:
    name = key_name(site.operator)
    key = site.variables[name]
    site.variables[name] = key + np.array([0, 1], np.int64)
    return key


@handles("RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL", ignores=_SEEDS)
def random(shape: Value, *, site: Site) -> Value:
    draw = randomness.uniform if site.operator.name == "RANDOM_UNIFORM" else randomness.normal
    return draw(entries(shape), _next_key(site))


@handles("MULTINOMIAL", ignores=_SEEDS)
def multinomial(logits: Value, count: Value, *, site: Site) -> Value:
    samples = arrays.cast(arrays.reshape(count, []), np.int64)
    return randomness.categorical(logits, samples, _next_key(site))
