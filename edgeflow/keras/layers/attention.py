"""Layers in which each query takes a weighted mean of values."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, fields
from functools import reduce
from numbers import Real
from typing import Any

import edgeflow as ef
from edgeflow.core import Tensor, TensorShape, nest
from edgeflow.keras.engine.argument_order import also_in_keras_order
from edgeflow.keras.engine.configuration import builtin
from edgeflow.keras.engine.layer import Layer
from edgeflow.keras.engine.quirks import Quirk
from edgeflow.keras.engine.seeds import SeedGenerator
from edgeflow.keras.engine.symbolic import attach_mask, mask_of
from edgeflow.keras.layers.activation import MASKED_SCORE, masked_softmax
from edgeflow.keras.layers.dense import _Projection, _WithKernel, require_positive
from edgeflow.keras.layers.dropout import dropout_factors, require_rate
from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays
from edgeflow_converter.compose.selection import diagonals
from edgeflow_converter.ir import Value


def _causal(query: Tensor, value: Tensor) -> Tensor | Value:
    return diagonals(arrays.size(query, 1), arrays.size(value, 1)) <= 0


def _all_of(*masks: Any) -> Tensor | None:
    given = [ef.cast(mask, ef.bool) for mask in masks if mask is not None]
    return reduce(ef.logical_and, given) if given else None


def _along(mask: Tensor | None, axis: int) -> Tensor | None:
    return None if mask is None else ef.expand_dims(mask, axis)


class _Attending(Layer):
    dropout: float
    seed: int | None

    def __post_init__(self) -> None:
        require_rate(dropout=self.dropout)
        super().__post_init__()
        if self.dropout:
            self.seed_generator = SeedGenerator(self.seed)

    def _weights_of(self, scores: Tensor, allowed: Tensor | None) -> Tensor:
        return p.softmax(scores) if allowed is None else masked_softmax(self, scores, allowed)

    def _dropped(self, weights: Tensor, training: bool | None) -> Tensor:
        if not (training and self.dropout):
            return weights
        shape = arrays.sizes(weights)
        return weights * dropout_factors(shape, self.dropout, self.seed_generator, weights.dtype)


@builtin
class MultiHeadAttention(_Attending, _WithKernel):
    """Attention of Vaswani et al. (2017) on [batch, *places, features], over all the places.

    `attention_mask` is [batch, queries, keys], and true where a query may look.
    """

    num_heads: int
    key_dim: int
    value_dim: int | None = None
    dropout: float = 0.0
    use_bias: bool = True
    output_shape: Any = None
    attention_axes: Any = None
    _: KW_ONLY
    seed: int | None = None

    supports_masking = True

    def __post_init__(self) -> None:
        self.value_dim = self.value_dim or self.key_dim
        require_positive(num_heads=self.num_heads, key_dim=self.key_dim, value_dim=self.value_dim)
        super().__post_init__()

    def _projection(self, name: str, sizes: Any, input_shape: Any, axes: int = 1) -> _Projection:
        names = {each.name for each in fields(_WithKernel)} - {"name", "activity_regularizer"}
        shared = {name: getattr(self, name) for name in names}
        projection = _Projection(tuple(sizes), axes, self.use_bias, name=name, **shared)
        projection.build(input_shape)
        return projection

    def build(  # type: ignore[override]
        self,
        query_shape: TensorShape,
        value_shape: TensorShape,
        key_shape: TensorShape | None = None,
    ) -> None:
        rank = len(query_shape)
        if rank < 3 or len(value_shape) != rank:
            raise ValueError(
                f"it takes [batch, length, features], not {query_shape}, {value_shape}"
            )
        if self.attention_axes is not None:
            axes = [axis % rank for axis in nest.flatten(self.attention_axes)]
            if axes != list(range(1, rank - 1)):
                raise ValueError("attention_axes must be all those between the batch and the last")
        keys, values = (self.num_heads, self.key_dim), (self.num_heads, self.value_dim)
        self.query_dense = self._projection("query", keys, query_shape)
        self.key_dense = self._projection("key", keys, key_shape or value_shape)
        self.value_dense = self._projection("value", values, value_shape)
        sizes = nest.flatten(self.output_shape or query_shape[-1])
        self.output_dense = self._projection("attention_output", sizes, values, axes=2)

    def call(
        self,
        query: Tensor,
        value: Tensor,
        key: Tensor | None = None,
        query_mask: Tensor | None = None,
        value_mask: Tensor | None = None,
        key_mask: Tensor | None = None,
        attention_mask: Tensor | None = None,
        return_attention_scores: bool = False,
        training: bool | None = None,
        use_causal_mask: bool = False,
    ) -> Tensor | tuple[Tensor, ...]:
        if Quirk.CLEARS_INPUT_MASKS in self._quirks:
            query_mask = mask_of(query)
            for x in query, value, value if key is None else key:
                attach_mask(x, None)
        places, sources = arrays.sizes(query)[1:-1], arrays.sizes(value)[1:-1]
        allowed = _all_of(
            _along(query_mask, -1),
            _along(value_mask, -2),
            _along(key_mask, -2),
            attention_mask,
            _causal(query, value) if use_causal_mask else None,
        )
        if allowed is not None and len(places) > 1:
            raise ValueError("a mask needs inputs of [batch, length, features]")
        while allowed is not None and allowed.ndim < 4:
            allowed = ef.expand_dims(allowed, -3)
        key = value if key is None else key
        q, k, v = (
            dense(x if x.ndim == 3 else _in_one_row(x))
            for dense, x in (
                (self.query_dense, query),
                (self.key_dense, key),
                (self.value_dense, value),
            )
        )
        q, k, v = (arrays.move_axis(x, 2, 1) for x in (q, k, v))
        scores = p.matmul(q, k, transpose_b=True) * (1 / math.sqrt(self.key_dim))
        if allowed is None or self.dropout or return_attention_scores:
            weights = self._weights_of(scores, allowed)
        else:
            # On this path Keras gives a query that may look nowhere the mean of all the values.
            weights = p.softmax(ef.where(allowed, scores, MASKED_SCORE))
        y = self.output_dense(arrays.move_axis(self._dropped(weights, training) @ v, 1, 2))
        if len(places) > 1:
            batch, _, *features = arrays.sizes(y)
            y = arrays.reshape(y, [batch, *places, *features])
            weights = arrays.reshape(weights, [batch, self.num_heads, *places, *sources])
        return (y, weights) if return_attention_scores else y


def _in_one_row(x: Tensor) -> Tensor:
    batch, *places, features = arrays.sizes(x)
    return arrays.reshape(x, [batch, arrays.size_product(places), features])


@also_in_keras_order("use_scale score_mode dropout seed", score_mode=str, dropout=Real)
@builtin
class Attention(_Attending):
    """Dot-product attention (Luong et al., 2015) on [query, value] or [query, value, key]."""

    use_scale: bool = False
    dropout: float = 0.0
    seed: int | None = None
    score_mode: str = "dot"

    def build(self, input_shape: Any) -> None:
        if self.score_mode != "dot":
            raise ValueError(
                f"score_mode={self.score_mode!r} is not supported: use AdditiveAttention"
            )
        self.scale = self.add_weight((), "ones", name="scale") if self.use_scale else None

    def _scores(self, query: Tensor, key: Tensor) -> Tensor:
        scores = p.matmul(query, key, transpose_b=True)
        return scores if self.scale is None else scores * self.scale

    def call(
        self,
        inputs: Sequence[Tensor],
        mask: Any = None,
        training: bool | None = False,
        return_attention_scores: bool = False,
        use_causal_mask: bool = False,
    ) -> Tensor | tuple[Tensor, ...]:
        if not isinstance(inputs, list | tuple) or len(inputs) not in (2, 3):
            raise ValueError("it takes the list [query, value] or [query, value, key]")
        query, value, key = inputs[0], inputs[1], inputs[-1]
        query_mask, value_mask = mask[:2] if mask else (None, None)
        allowed = _all_of(
            _along(value_mask, -2), _causal(query, value) if use_causal_mask else None
        )
        weights = self._dropped(self._weights_of(self._scores(query, key), allowed), training)
        y = weights @ value
        if query_mask is not None:
            y = ef.where(ef.expand_dims(query_mask, -1), y, 0.0)
        return (y, weights) if return_attention_scores else y

    def compute_mask(self, inputs: Sequence[Tensor], mask: Any = None) -> Tensor | None:
        return mask[0] if mask else None


@builtin
class AdditiveAttention(Attention):
    """Additive attention (Bahdanau et al., 2015)."""

    use_scale: bool = True

    def build(self, input_shape: Any) -> None:
        self.scale = self.add_weight(input_shape[0][-1:], name="scale") if self.use_scale else None

    def _scores(self, query: Tensor, key: Tensor) -> Tensor:
        hidden = ef.tanh(ef.expand_dims(query, -2) + ef.expand_dims(key, -3))
        return ef.reduce_sum(hidden if self.scale is None else hidden * self.scale, -1)
