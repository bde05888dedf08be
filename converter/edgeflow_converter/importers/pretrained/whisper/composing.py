"""Whisper's network as signatures that share their weights.

`main` is the network as transformers has it. The runtime's loop uses the two halves instead.
`encode` leaves the keys and values of cross-attention in states, and `decode` reads those and keeps
its own keys and values in caches. Hidden states are [positions, features].
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays
from edgeflow_converter.compose.caches import KeyValueCaches, attend_to_tiles, in_tiles
from edgeflow_converter.compose.convolution import convolve
from edgeflow_converter.compose.rearranging import quotient
from edgeflow_converter.errors import ConversionError
from edgeflow_converter.importers.language.architecture import ACTIVATIONS
from edgeflow_converter.importers.language.decoder import columns_at
from edgeflow_converter.ir import Array, Graph, Port, State, Value, constant, dims, layer, parameter
from edgeflow_converter.ir.types import FLOAT32

if TYPE_CHECKING:
    from transformers import WhisperForConditionalGeneration

FEATURES, TOKENS, LOGITS = "input_features", "decoder_input_ids", "logits"
_ENCODER, _DECODER = "model.encoder", "model.decoder"
_NORM_EPSILON = 1e-5

# From a layer's number and its queries, keys and values, each of [positions, heads, depth].
_SelfAttention: TypeAlias = Callable[[int, Value, Value, Value], Value]


class Composer:
    """Layers have the names of transformers' modules."""

    def __init__(self, model: WhisperForConditionalGeneration) -> None:
        self._config = config = model.config
        self._tensors = {name: x.numpy() for name, x in model.state_dict().items()}
        for name, tensor in self._tensors.items():
            if not np.isfinite(tensor).all():
                raise ConversionError(f'the weight "{name}" holds NaN or infinity')
        if config.activation_function not in ACTIVATIONS:
            raise ConversionError(f"the activation {config.activation_function!r} is not supported")
        self._activation = ACTIVATIONS[config.activation_function]
        self._head_depth = config.d_model // config.decoder_attention_heads
        # One array for each matrix, so that the signatures share it.
        self._matrix = cache(self._inputs_first)
        self._is_tied = np.array_equal(
            self._tensors["proj_out.weight"], self._tensors[f"{_DECODER}.embed_tokens.weight"]
        )

    def main(self) -> Graph:
        features, tokens = self._features(), parameter(np.int64, (1, "length"))
        positions = p.iota(arrays.size(tokens, 1))
        is_later = arrays.expand_dims(positions, 1) < positions
        mask = p.select(is_later, np.float32(-math.inf), np.float32(0))
        hidden = self._decoded(
            arrays.squeeze(tokens, 0),
            positions,
            self._memory(self._encoded(features)),
            lambda _, queries, keys, values: _attended(queries, keys, values, mask),
        )
        logits = arrays.expand_dims(self._scored(hidden), 0)
        return Graph((features, tokens), (logits,), (Port(FEATURES), Port(TOKENS)), (Port(LOGITS),))

    def halves(self) -> tuple[Graph, Graph]:
        """`encode` and `decode`."""
        features = self._features()
        memory = self._memory(self._encoded(features))
        states = tuple(
            State(f"cross.{index}.{part}", _empty_like(x))
            for index in range(self._config.decoder_layers)
            for part, x in zip(("keys", "values"), memory[2 * index :], strict=False)
        )

        def kept() -> list[Value]:
            return [parameter(x.dtype, (dims.unknown(), *x.shape[1:])) for x in memory]

        encode = Graph((features, *kept()), tuple(memory), (Port(FEATURES),), (), states)

        tokens, held = parameter(np.int32, ("tokens",)), kept()
        config, scale = self._config, self._head_depth**-0.5
        caches = KeyValueCaches(
            config.decoder_layers, config.decoder_attention_heads, self._head_depth, FLOAT32
        )
        hidden = self._decoded(
            tokens,
            caches.positions(arrays.size(tokens, 0)),
            held,
            lambda index, *operands: caches.attend(index, *operands, scale=scale),
        )
        scores = arrays.reshape(self._scored(arrays.slice_axis(hidden, 0, -1)), [config.vocab_size])
        decode = Graph((tokens, *held), (scores, *held), (Port("tokens"),), (Port("scores"),))
        return encode, caches.kept_by(replace(decode, states=states))

    def _features(self) -> Value:
        frames = 2 * self._config.max_source_positions
        return parameter(FLOAT32, (1, self._config.num_mel_bins, frames))

    def _inputs_first(self, *names: str) -> Array:
        """The weights of these modules side by side, as [..., inputs, outputs]."""
        parts = [self._tensors[f"{name}.weight"] for name in names]
        return np.ascontiguousarray(np.concatenate(parts).T)

    def _dense(self, x: Value, *names: str) -> Value:
        """One product for the modules. Those of keys have no bias."""
        biases = [
            self._tensors.get(f"{name}.bias", np.zeros(self._config.d_model, FLOAT32))
            for name in names
        ]
        with layer("+".join([names[0], *(name.rpartition(".")[2] for name in names[1:])])):
            return p.matmul(x, self._matrix(*names)) + np.concatenate(biases)

    def _normalized(self, x: Value, name: str) -> Value:
        gain, bias = self._tensors[f"{name}.weight"], self._tensors[f"{name}.bias"]
        with layer(name):
            return p.layer_norm(x, gain, bias, epsilon=_NORM_EPSILON, center=True)

    def _attention_output(self, hidden: Value, mixture: Value, name: str) -> Value:
        joined = arrays.reshape(mixture, arrays.sizes(hidden))
        return hidden + self._dense(joined, f"{name}.out_proj")

    def _after_self_attention(
        self, hidden: Value, prefix: str, heads: int, attend: Callable[[Value, Value, Value], Value]
    ) -> Value:
        name = f"{prefix}.self_attn"
        x = self._normalized(hidden, f"{name}_layer_norm")
        with layer(name):
            parts = [_in_heads(self._dense(x, f"{name}.{part}_proj"), heads) for part in "qkv"]
            return self._attention_output(hidden, attend(*parts), name)

    def _after_feed_forward(self, hidden: Value, prefix: str) -> Value:
        x = self._dense(self._normalized(hidden, f"{prefix}.final_layer_norm"), f"{prefix}.fc1")
        with layer(prefix):
            x = p.activation(x, activation=self._activation)
            return hidden + self._dense(x, f"{prefix}.fc2")

    def _encoded(self, features: Value) -> Value:
        x = arrays.move_axis(features, 1, 2)
        for name, stride in (f"{_ENCODER}.conv1", 1), (f"{_ENCODER}.conv2", 2):
            with layer(name):
                x = convolve(x, constant(self._matrix(name)), strides=[stride], pads=[1, 1])
                x = p.activation(x + self._tensors[f"{name}.bias"], activation=p.Activation.GELU)
        with layer(f"{_ENCODER}.embed_positions"):
            hidden = arrays.squeeze(x, 0) + self._tensors[f"{_ENCODER}.embed_positions.weight"]
        heads = self._config.encoder_attention_heads
        for index in range(self._config.encoder_layers):
            prefix = f"{_ENCODER}.layers.{index}"
            hidden = self._after_self_attention(hidden, prefix, heads, _attended)
            hidden = self._after_feed_forward(hidden, prefix)
        return self._normalized(hidden, f"{_ENCODER}.layer_norm")

    def _memory(self, encoded: Value) -> list[Value]:
        """The keys and then the values of each layer's cross-attention."""
        memory: list[Value] = []
        heads = self._config.decoder_attention_heads
        for index in range(self._config.decoder_layers):
            name = f"{_DECODER}.layers.{index}.encoder_attn"
            with layer(name):
                keys, values = (
                    _in_heads(self._dense(encoded, f"{name}.{part}_proj"), heads) for part in "kv"
                )
                memory += in_tiles(keys, values)
        return memory

    def _decoded(
        self, tokens: Value, positions: Value, memory: Sequence[Value], attend: _SelfAttention
    ) -> Value:
        with layer(f"{_DECODER}.embed_tokens"):
            hidden = columns_at(constant(self._matrix(f"{_DECODER}.embed_tokens")), tokens)
        with layer(f"{_DECODER}.embed_positions"):
            hidden += p.gather(self._tensors[f"{_DECODER}.embed_positions.weight"], positions)
        heads = self._config.decoder_attention_heads
        for index in range(self._config.decoder_layers):
            prefix = f"{_DECODER}.layers.{index}"
            hidden = self._after_self_attention(hidden, prefix, heads, partial(attend, index))
            name = f"{prefix}.encoder_attn"
            x = self._dense(self._normalized(hidden, f"{name}_layer_norm"), f"{name}.q_proj")
            with layer(name):
                mixture = attend_to_tiles(
                    _in_heads(x, heads),
                    *memory[2 * index : 2 * index + 2],
                    length=self._config.max_source_positions,
                    scale=self._head_depth**-0.5,
                )
                hidden = self._attention_output(hidden, mixture, name)
            hidden = self._after_feed_forward(hidden, prefix)
        return hidden

    def _scored(self, hidden: Value) -> Value:
        x = self._normalized(hidden, f"{_DECODER}.layer_norm")
        with layer("proj_out"):
            name = f"{_DECODER}.embed_tokens" if self._is_tied else "proj_out"
            return p.matmul(x, self._matrix(name))


def _empty_like(x: Value) -> Array:
    """A state's first value. It has no heads, so that the file need not hold megabytes of zeros."""
    return np.zeros((0, *(dims.static(x.shape[1:]) or ())), x.dtype)


def _in_heads(x: Value, heads: int) -> Value:
    positions, features = arrays.sizes(x)
    return arrays.reshape(x, [positions, heads, quotient(features, heads)])


def _attended(queries: Value, keys: Value, values: Value, mask: Value | None = None) -> Value:
    scale = dims.element_count(queries.shape[-1:]) ** -0.5
    batched = [arrays.expand_dims(x, 0) for x in (queries, keys, values)]
    return p.attention(*batched, mask, scale=scale)
