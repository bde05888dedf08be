"""The attention of a decoder that keeps its keys and values between runs."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import numpy.typing as npt

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays
from edgeflow_converter.ir import Array, Graph, State, Value, dims, parameter
from edgeflow_converter.ir.types import FLOAT32
from edgeflow_converter.primitives.caches import TILE


@dataclass(frozen=True)
class Rotary:
    """The angles by which the queries and keys of a run's tokens are turned.

    A pair of features is two neighbours if `interleaved`, and else one from each half.
    """

    cosines: Value
    sines: Value
    interleaved: bool = False

    @classmethod
    def at(
        cls,
        positions: Value,
        frequencies: Value | Array,
        *,
        scale: float = 1.0,
        interleaved: bool = False,
    ) -> Rotary:
        """There is a frequency for each pair that is turned. `scale` lengthens those pairs."""
        if isinstance(frequencies, np.ndarray):
            frequencies = frequencies.astype(FLOAT32)
        angles = arrays.expand_dims(arrays.cast(positions, FLOAT32), 0, 2) * frequencies
        return cls(p.cos(angles) * scale, p.sin(angles) * scale, interleaved)


class KeyValueCaches:
    """For each layer, the keys and the values of one sequence, as states that start empty."""

    def __init__(
        self, layers: int, heads: int, depth: int, dtype: npt.DTypeLike = np.float16
    ) -> None:
        """`heads` counts those of the keys and values, which query heads may share."""
        names = [f"cache.{layer}.{part}" for layer in range(layers) for part in ("keys", "values")]
        empty = np.zeros((1, heads, 0, depth), dtype)
        length = dims.unknown()
        self._states = [State(name, empty) for name in names]
        self._pasts = [parameter(dtype, (1, heads, length, depth)) for _ in names]
        self._presents = list(self._pasts)

    def positions(self, count: arrays.Size) -> Value:
        """Those of a run's `count` tokens, as an int64 vector."""
        return p.iota(count) + p.cache_length(self._pasts[0])

    def attend(
        self,
        layer: int,
        queries: Value,
        keys: Value,
        values: Value,
        *,
        scale: float,
        cap: float = 0.0,
        window: int = 0,
        rotary: Rotary | None = None,
    ) -> Value:
        """Causal attention, once for each layer. Operands and result are [tokens, heads, depth].

        `cap` and `window` are as for the primitive `cached_attention`, where 0 means none.
        """
        own = slice(2 * layer, 2 * layer + 2)
        y, *self._presents[own] = p.cached_attention(
            *self._pasts[own],
            *(arrays.expand_dims(x, 0) for x in (queries, keys, values)),
            *((rotary.cosines, rotary.sines) if rotary else ()),
            scale=scale,
            cap=cap,
            window=window,
            interleaved=bool(rotary and rotary.interleaved),
        )
        return arrays.squeeze(y, 0)

    def kept_by(self, graph: Graph) -> Graph:
        """The decoder's graph, which has its ports already, with the caches as further states."""
        return replace(
            graph,
            inputs=(*graph.inputs, *self._pasts),
            outputs=(*graph.outputs, *self._presents),
            states=(*graph.states, *self._states),
        )


def in_tiles(keys: Value, values: Value) -> tuple[Value, Value]:
    """From a fixed [positions, heads, depth] to what `attend_to_tiles` takes."""

    def tiled(x: Value, added_depth: arrays.Size) -> Value:
        positions, heads, depth = arrays.sizes(x)
        x = arrays.pad(x, [0, 0, 0], [-positions % TILE, 0, added_depth])
        return arrays.reshape(x, [-1, TILE, heads, depth + added_depth])

    return (
        arrays.transpose(tiled(keys, 0), [2, 0, 3, 1]),
        arrays.transpose(tiled(values, -arrays.size(values, 2) % TILE), [2, 0, 1, 3]),
    )


def attend_to_tiles(
    queries: Value, keys: Value, values: Value, *, length: int, scale: float
) -> Value:
    """Cross-attention. The queries and the result are [tokens, heads, depth]."""
    y = p.tiled_attention(queries, keys, values, length=length, scale=scale)
    return arrays.slice_axis(y, 2, 0, arrays.size(queries, 2))
