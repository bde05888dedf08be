"""A decoder's parts and their weights, whatever the family. `composing` makes a graph of them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays
from edgeflow_converter.importers.language.rotary import Frequencies
from edgeflow_converter.ir import Array, TextTables, Value
from edgeflow_converter.primitives import Activation

_ELEMENTS_AT_ONCE = 1 << 22


class Columns(Protocol):
    """Weights of [inputs, outputs], which lie in a file until they are asked for."""

    @property
    def shape(self) -> tuple[int, int]: ...

    def columns(self, start: int, stop: int) -> Array:
        """As float32."""


class Matrix(Columns, Protocol):
    """Those that a graph can use."""

    def product(self, x: Value) -> Value:
        """x @ weights."""

    def look_up(self, indices: Value) -> Value:
        """The columns that the indices name, each along a new last axis."""


def column_runs(matrix: Columns) -> Iterator[tuple[slice, Array]]:
    """All the columns, so few at a time that the largest embedding takes little memory."""
    inputs, outputs = matrix.shape
    step = max(_ELEMENTS_AT_ONCE // inputs, 1)
    for start in range(0, outputs, step):
        stop = min(start + step, outputs)
        yield slice(start, stop), matrix.columns(start, stop)


def columns_at(weights: Value, indices: Value) -> Value:
    """A lookup that shares its weights with a product, in the layout that the product wants."""
    return arrays.move_axis(p.gather(weights, indices, axis=1), 0, -1)


@dataclass(frozen=True, eq=False)
class Dense:
    name: str
    weights: Matrix
    bias: Array | None = None


@dataclass(frozen=True, eq=False)
class Norm:
    """Layer normalization if it has a bias, and else RMS normalization."""

    name: str
    gain: Array
    bias: Array | None
    epsilon: float


@dataclass(frozen=True)
class Attention:
    """Takes queries, keys and values side by side. A window or a cap of 0 means none."""

    heads: int
    shared_heads: int
    head_size: int
    scale: float
    cap: float
    window: int
    frequencies: Frequencies | None
    query_norm: Norm | None = None
    key_norm: Norm | None = None


@dataclass(frozen=True)
class FeedForward:
    """If `gated`, the activation of the first half of its input multiplies the second half."""

    activation: Activation
    gated: bool


@dataclass(frozen=True)
class Sublayer:
    """Half a layer: hidden + norm_after(last(mixer(first(norm(hidden)))))."""

    name: str
    norm: Norm
    first: Dense
    mixer: Attention | FeedForward
    last: Dense
    norm_after: Norm | None


@dataclass(frozen=True, eq=False)
class Decoder:
    """A tied `embedding` has the very weights of the `head`."""

    embedding: Dense
    # One number, or one for each feature.
    embedding_scale: Array | None
    # Learned ones, in a model without rotary positions.
    positions: Dense | None
    sublayers: tuple[Sublayer, ...]
    final_norm: Norm
    head: Dense
    score_cap: float
    longest_context: int
    text: TextTables

    @property
    def is_tied(self) -> bool:
        return self.embedding.weights is self.head.weights

    @property
    def vocabulary_size(self) -> int:
        return self.head.weights.shape[1]

    @property
    def dense_layers(self) -> list[Dense]:
        inner = (dense for each in self.sublayers for dense in (each.first, each.last))
        return [self.embedding, *filter(None, [self.positions]), *inner, self.head]
