"""A decoder as a graph of primitives, whole or a step at a time.

Hidden states are [tokens, features]. Calibration runs several sequences in step, as [tokens,
sequences, features]; attention then takes them as that many times the heads.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays
from edgeflow_converter.compose.caches import KeyValueCaches, Rotary
from edgeflow_converter.compose.math import tanh
from edgeflow_converter.importers.language.decoder import (
    Attention,
    Decoder,
    Dense,
    FeedForward,
    Norm,
    Sublayer,
)
from edgeflow_converter.importers.language.rotary import Frequencies
from edgeflow_converter.ir import (
    DEFAULT_SIGNATURE,
    DType,
    Graph,
    Port,
    Program,
    Value,
    dims,
    layer,
    parameter,
)
from edgeflow_converter.ir.ports import with_ports


class Context:
    """The caches of some sublayers, and the positions of the tokens that a run adds to them.

    `like` has the tokens along its first axis.
    """

    def __init__(
        self, sublayers: Sequence[Sublayer], like: Value, cache_type: DType, sequences: int = 1
    ) -> None:
        attentions = {x.name: x.mixer for x in sublayers if isinstance(x.mixer, Attention)}
        self._cache_of = {name: index for index, name in enumerate(attentions)}
        self._rotaries: dict[Frequencies, Rotary] = {}
        if attentions:
            first = next(iter(attentions.values()))
            self._caches = KeyValueCaches(
                layers=len(attentions),
                heads=first.shared_heads * sequences,
                depth=first.head_size,
                dtype=cache_type,
            )
            self.positions = self._caches.positions(arrays.size(like, 0))

    def attend(self, name: str, attention: Attention, *queries_keys_values: Value) -> Value:
        frequencies = attention.frequencies
        if frequencies and frequencies not in self._rotaries:
            self._rotaries[frequencies] = Rotary.at(
                self.positions, frequencies.radians, scale=frequencies.scale
            )
        return self._caches.attend(
            self._cache_of[name],
            *queries_keys_values,
            scale=attention.scale,
            cap=attention.cap,
            window=attention.window,
            rotary=self._rotaries[frequencies] if frequencies else None,
        )

    def kept_by(self, graph: Graph) -> Graph:
        """The graph with the caches as its states."""
        graph = with_ports(graph)
        return self._caches.kept_by(graph) if self._cache_of else graph


def normalized(norm: Norm | None, x: Value) -> Value:
    if norm is None:
        return x
    with layer(norm.name):
        center = norm.bias is not None
        return p.layer_norm(x, norm.gain, norm.bias, epsilon=norm.epsilon, center=center)


def _projected(dense: Dense, x: Value) -> Value:
    with layer(dense.name):
        y = dense.weights.product(x)
        return y if dense.bias is None else y + dense.bias


def _embedded(decoder: Decoder, tokens: Value, positions: Value) -> Value:
    with layer(decoder.embedding.name):
        hidden = decoder.embedding.weights.look_up(tokens)
        if decoder.embedding_scale is not None:
            hidden = hidden * decoder.embedding_scale
    if decoder.positions is None:
        return hidden
    with layer(decoder.positions.name):
        learned = decoder.positions.weights.look_up(positions)
        return hidden + (learned if tokens.ndim == 1 else arrays.expand_dims(learned, 1))


def _attended(name: str, attention: Attention, merged: Value, context: Context) -> Value:
    tokens, *sequences, _ = arrays.sizes(merged)
    sequence_count = math.prod(dims.static(merged.shape[1:-1]) or ())
    parts, start = [], 0
    for heads, norm in [
        (attention.heads, attention.query_norm),
        (attention.shared_heads, attention.key_norm),
        (attention.shared_heads, None),
    ]:
        stop = start + heads * attention.head_size
        part = arrays.slice_axis(merged, -1, start, stop)
        part = arrays.reshape(part, [tokens, sequence_count * heads, attention.head_size])
        parts.append(normalized(norm, part))
        start = stop
    y = context.attend(name, attention, *parts)
    return arrays.reshape(y, [tokens, *sequences, attention.heads * attention.head_size])


def _activated(feed_forward: FeedForward, x: Value, width: int) -> Value:
    if not feed_forward.gated:
        return p.activation(x, activation=feed_forward.activation)
    gate, up = arrays.slice_axis(x, -1, 0, width), arrays.slice_axis(x, -1, width, 2 * width)
    return p.activation(gate, activation=feed_forward.activation) * up


class Steps(NamedTuple):
    """Of a sublayer: its last product's input and results, and the hidden states after it."""

    mixture: Value
    results: Value
    hidden: Value


def through(sublayer: Sublayer, hidden: Value, context: Context) -> Steps:
    merged = _projected(sublayer.first, normalized(sublayer.norm, hidden))
    with layer(sublayer.name):
        if isinstance(sublayer.mixer, Attention):
            mixture = _attended(sublayer.name, sublayer.mixer, merged, context)
        else:
            mixture = _activated(sublayer.mixer, merged, sublayer.last.weights.shape[0])
        results = _projected(sublayer.last, mixture)
        return Steps(mixture, results, hidden + normalized(sublayer.norm_after, results))


def _scored(decoder: Decoder, hidden: Value) -> Value:
    scores = _projected(decoder.head, normalized(decoder.final_norm, hidden))
    with layer(decoder.head.name):
        cap = decoder.score_cap
        return tanh(scores / cap) * cap if cap else scores


def decoder_program(decoder: Decoder, cache_type: DType, sequences: int | None = None) -> Program:
    """From `tokens` to the `scores` that follow the last of them, in each of the `sequences`."""
    leading = [] if sequences is None else [sequences]
    tokens = parameter(np.int32, ["tokens", *leading], "tokens")
    context = Context(decoder.sublayers, tokens, cache_type, sequences or 1)
    hidden = _embedded(decoder, tokens, context.positions)
    *earlier, final = decoder.sublayers
    for sublayer in earlier:
        hidden = through(sublayer, hidden, context).hidden
    # No attention follows, so the other tokens have done their part.
    hidden = through(final, arrays.slice_axis(hidden, 0, -1), context).hidden
    scores = arrays.reshape(_scored(decoder, hidden), [*leading, decoder.vocabulary_size])
    graph = Graph((tokens,), (scores,), (Port("tokens"),), (Port("scores"),))
    return Program({DEFAULT_SIGNATURE: context.kept_by(graph)}, text=decoder.text)
