"""The frequencies of rotary positions, under each kind of scaling that stretches the context."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from edgeflow_converter.importers.language.config import Config
from edgeflow_converter.importers.language.families import Family
from edgeflow_converter.ir import Array
from edgeflow_converter.ir.types import FLOAT32


@dataclass(frozen=True, eq=False)
class Frequencies:
    """Radians a position, for each pair of a head's features. `scale` multiplies sine and cosine.

    They hold for up to `longest_context` tokens.
    """

    radians: Array
    longest_context: int
    scale: float = 1.0


@dataclass(frozen=True)
class _Unscaled:
    base: float
    radians: Array
    # The context that the model was first trained with, and the one that it now claims.
    trained_context: int
    context: int


def _default(scaling: Config, plain: _Unscaled) -> Frequencies:
    return Frequencies(plain.radians, plain.context)


def _linear(scaling: Config, plain: _Unscaled) -> Frequencies:
    return Frequencies(plain.radians / scaling.number("factor"), plain.context)


def _dynamic(scaling: Config, plain: _Unscaled) -> Frequencies:
    """It scales only beyond the model's context, where it would outdate the cached keys."""
    scaling.number("factor")
    return _default(scaling, plain)


def _blended(plain: _Unscaled, factor: float, share_slowed: Array) -> Array:
    share = np.clip(share_slowed, 0, 1)
    return np.asarray(plain.radians * (1 - share) + plain.radians / factor * share)


def _llama3(scaling: Config, plain: _Unscaled) -> Frequencies:
    """Pairs that turn few times within the trained context are slowed, and fast ones are kept."""
    low, high = scaling.number("low_freq_factor"), scaling.number("high_freq_factor")
    if high <= low:
        scaling.refuse("high_freq_factor", "it must be above low_freq_factor")
    turns = plain.trained_context * plain.radians / (2 * math.pi)
    radians = _blended(plain, scaling.number("factor"), (high - turns) / (high - low))
    return Frequencies(radians, plain.context)


def _yarn(scaling: Config, plain: _Unscaled) -> Frequencies:
    """As for Llama 3, with a ramp over the pairs' indices, and sharper attention."""
    factor = scaling.number("factor", plain.context / plain.trained_context)
    pairs = len(plain.radians)

    def pair_with(turns: float) -> float:
        return pairs * math.log(plain.trained_context / (2 * math.pi * turns), plain.base)

    def sharpening(strength: float) -> float:
        return 1 + 0.1 * strength * math.log(max(factor, 1))

    first = pair_with(scaling.number("beta_fast", 32))
    last = pair_with(scaling.number("beta_slow", 1))
    if scaling.flag("truncate", True):
        first, last = math.floor(first), math.ceil(last)
    first, last = max(first, 0), min(last, 2 * pairs - 1)
    radians = _blended(plain, factor, (np.arange(pairs) - first) / (last - first or 1e-3))
    scale = sharpening(1)
    if all([scaling.get("mscale"), scaling.get("mscale_all_dim")]):
        scale = sharpening(scaling.number("mscale")) / sharpening(scaling.number("mscale_all_dim"))
    context = max(plain.context, int(factor * plain.trained_context))
    return Frequencies(radians, context, scaling.number("attention_factor", scale))


def _longrope(scaling: Config, plain: _Unscaled) -> Frequencies:
    """The short factors. The long ones, beyond the trained context, would outdate the cache."""
    pairs = len(plain.radians)
    scaling.numbers("long_factor", pairs)
    factor = scaling.number("factor", plain.context / plain.trained_context)
    scale = math.sqrt(1 + math.log(max(factor, 1), max(plain.trained_context, 2)))
    return Frequencies(
        plain.radians / np.array(scaling.numbers("short_factor", pairs)),
        min(plain.context, plain.trained_context),
        scaling.number("attention_factor", scale),
    )


_SCALINGS: dict[str, Callable[[Config, _Unscaled], Frequencies]] = {
    "default": _default,
    "dynamic": _dynamic,
    "linear": _linear,
    "llama3": _llama3,
    "longrope": _longrope,
    "yarn": _yarn,
}


def _frequencies(
    config: Config, scaling: Config, family: Family, base_key: str, head_size: int
) -> Frequencies:
    """The base and the share that rotates may stand in `scaling` or, in older files, beside it."""
    kinds = _SCALINGS | {old: _SCALINGS[new] for old, new in family.rope_aliases.items()}
    kind_key = "rope_type" if scaling.has("rope_type") else "type"
    scaling.ignore("type")
    base = scaling.number("rope_theta", config.number(base_key, 1e4))
    if base <= 1:
        (scaling if scaling.has("rope_theta") else config).refuse(base_key, "it must be above 1")

    holder = scaling if scaling.has("partial_rotary_factor") else config
    config.ignore("partial_rotary_factor")
    if not family.partial_rotary:
        holder.require("partial_rotary_factor", 1)
    rotated = int(head_size * holder.number("partial_rotary_factor", 1))
    if rotated % 2 or not 0 < rotated <= head_size:
        holder.refuse("partial_rotary_factor", f"{rotated} of {head_size} features cannot rotate")

    context, key = config.count("max_position_embeddings"), "original_max_position_embeddings"
    trained_context = config.count(key, scaling.count(key, context))
    radians = np.array([base ** (-feature / rotated) for feature in range(0, rotated, 2)])
    scale = kinds[scaling.choice(kind_key, kinds, "default")]
    scaled = scale(scaling, _Unscaled(base, radians, trained_context, context))
    return Frequencies(scaled.radians.astype(FLOAT32), scaled.longest_context, scaled.scale)


def read_frequencies(
    config: Config, family: Family, head_size: int
) -> tuple[Frequencies, Frequencies]:
    """For the layers that see the whole context, and for those that see a window."""
    is_older = bool(config.get("rope_scaling"))
    scaling = config.section("rope_scaling" if is_older else "rope_parameters")
    if not family.knows("rope_local_base_freq"):
        shared = _frequencies(config, scaling, family, "rope_theta", head_size)
        return shared, shared
    of_full = scaling if is_older else scaling.section("full_attention")
    of_window = Config({}) if is_older else scaling.section("sliding_attention")
    return (
        _frequencies(config, of_full, family, "rope_theta", head_size),
        _frequencies(config, of_window, family, "rope_local_base_freq", head_size),
    )
