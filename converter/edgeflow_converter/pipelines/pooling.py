"""The steps that make one vector of a network's output, as sentence-transformers does."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import ClassVar, Literal, TypeAlias

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays, products, reductions
from edgeflow_converter.errors import ConversionError
from edgeflow_converter.ir import Array, Value, constant, dims
from edgeflow_converter.ir.task import Answer
from edgeflow_converter.pipelines.classification import chosen_output

Pooling: TypeAlias = Literal["mean", "cls", "max", "last_token", "mean_sqrt", "weighted_mean"]

# PyTorch's, so that a vector of zeros stays one.
_LEAST_NORM = 1e-12


def _sum(x: Value) -> Value:
    return arrays.reduce(p.reduce_sum, x, 0)


def _weighted_sum(tokens: Value, weights: Value) -> Value:
    return _sum(tokens * arrays.expand_dims(weights, 1))


def _total(weights: Value) -> Value:
    """Weights are whole numbers, so the bound only matters to a text without tokens."""
    return p.maximum(_sum(weights), 1.0)


def _mean(tokens: Value, weights: Value) -> Value:
    return _weighted_sum(tokens, weights) / _total(weights)


def _mean_sqrt(tokens: Value, mask: Value) -> Value:
    return _weighted_sum(tokens, mask) / p.sqrt(_total(mask))


def _weighted_mean(tokens: Value, mask: Value) -> Value:
    return _mean(tokens, reductions.cumulate(mask, 0) * mask)


def _cls(tokens: Value, mask: Value) -> Value:
    return arrays.take(tokens, 0)


def _last_token(tokens: Value, mask: Value) -> Value:
    return arrays.take(tokens, arrays.cast(_total(mask) - 1.0, np.int32))


def _max(tokens: Value, mask: Value) -> Value:
    # Padding is given the first token's values, which change no maximum.
    kept = arrays.where(arrays.expand_dims(mask, 1) > 0.0, tokens, _cls(tokens, mask))
    return arrays.reduce(p.reduce_max, kept, 0)


# Each takes the tokens' vectors [length, size] and their mask [length].
POOLINGS: Mapping[Pooling, Callable[[Value, Value], Value]] = {
    "mean": _mean,
    "cls": _cls,
    "max": _max,
    "last_token": _last_token,
    "mean_sqrt": _mean_sqrt,
    "weighted_mean": _weighted_mean,
}


@dataclass(frozen=True, eq=False)
class Dense:
    """`weights` is [outputs, inputs], as PyTorch has it."""

    weights: Array = field(repr=False)
    bias: Array | None = field(default=None, repr=False)
    activation: Callable[[Value], Value] | None = None

    def apply(self, vector: Value) -> Value:
        y = products.matmul(vector, constant(self.weights.T.astype(np.float32)))
        if self.bias is not None:
            y = y + self.bias.astype(np.float32)
        return self.activation(y) if self.activation else y


@dataclass(frozen=True)
class Embedding:
    """Pooling, then dense layers, then scaling to length 1.

    The results of several poolings are concatenated. With none, the output is one vector already.
    """

    pooling: tuple[Pooling, ...] = ("mean",)
    normalize: bool = False
    output: str | None = None
    dense: tuple[Dense, ...] = ()
    answer: ClassVar[Answer] = Answer.VALUES

    def __post_init__(self) -> None:
        if unknown := [name for name in self.pooling if name not in POOLINGS]:
            raise ConversionError(
                f"the pooling must be none or one of {', '.join(POOLINGS)}, not {unknown[0]!r}"
            )

    def apply(self, results: Mapping[str, Value], context: Mapping[str, Value]) -> dict[str, Value]:
        y = arrays.cast(chosen_output(results, self.output), np.float32)
        vector = self._pooled(y, context.get("mask")) if self.pooling else _as_vector(y)
        for layer in self.dense:
            vector = layer.apply(vector)
        if self.normalize:
            vector = vector / p.maximum(p.sqrt(_sum(vector * vector)), _LEAST_NORM)
        return {"values": vector}

    def _pooled(self, y: Value, mask: Value | None) -> Value:
        """Without a mask, as for the patches of an image, all tokens count."""
        has_batch = y.ndim == 3 and dims.may_equal(y.shape[0], 1)
        tokens = arrays.squeeze(y, 0) if has_batch else y
        # A fixed first size of 1 is a batch, whatever the text's length may be.
        is_pooled = y.ndim == 2 and y.shape[0] == 1
        if tokens.ndim != 2 or is_pooled:
            raise ConversionError(
                f"the output has the shape {list(y.shape)}, which is not a vector for each token; "
                'if it is pooled already, use the pooling "none"'
            )
        if mask is None:
            mask = constant(arrays.full([arrays.size(tokens, 0)], 1, np.float32))
        return arrays.concatenate([POOLINGS[name](tokens, mask) for name in self.pooling], 0)


def _as_vector(y: Value) -> Value:
    if sum(size != 1 for size in y.shape) > 1:
        raise ConversionError(
            f"the output has the shape {list(y.shape)} for one sample, which is not one vector: "
            f"say how to pool it ({', '.join(POOLINGS)}), with the postprocess option pooling"
        )
    return arrays.reshape(y, [-1])
