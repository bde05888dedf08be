"""Category numbers as vectors: one for each, or one for each row that marks or counts them."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

import edgeflow as ef
from edgeflow.core import Tensor
from edgeflow.keras.engine.configuration import builtin
from edgeflow.keras.engine.layer import Layer
from edgeflow.keras.layers.dense import require_positive
from edgeflow_converter.compose import arrays

_OLDER_NAMES = {"binary": "multi_hot", "tf-idf": "tf_idf"}


def checked_mode(mode: str, known: Sequence[str]) -> str:
    if (current := _OLDER_NAMES.get(mode, mode)) not in known:
        raise ValueError(f"output_mode is one of {', '.join(known)}, not {mode!r}")
    return current


def require_dense(**options: bool) -> None:
    for name, is_set in options.items():
        if is_set:
            raise ValueError(f"there are no {name} tensors, so {name}=True is not supported")


def encoded(ids: Tensor, mode: str, depth: int, weights: Tensor | None = None) -> Tensor:
    """As float32. An id that is negative, or not below `depth`, is left out."""
    ids = ids if ids.ndim else ef.expand_dims(ids, 0)
    if mode == "one_hot":
        is_column = ids.ndim > 1 and ids.shape[-1] == 1
        return ef.one_hot(ef.squeeze(ids, -1) if is_column else ids, depth)
    if ids.ndim > 2:
        raise ValueError(f'"{mode}" takes [batch, tokens] or [tokens], not the shape {ids.shape}')
    rows = ids if ids.ndim == 2 else ef.expand_dims(ids, 0)
    batch = arrays.size(rows, 0)
    row_starts = ef.expand_dims(ef.cast(ef.range(batch), rows.dtype) * depth, 1)
    places = ef.where((rows >= 0) & (rows < depth), row_starts + rows, -1)
    terms = ef.ones_like(rows, np.int32) if weights is None else ef.reshape(weights, ef.shape(rows))
    sums = ef.math.unsorted_segment_sum(terms, places, batch * depth)
    counts = ef.reshape(sums, [batch, depth] if ids.ndim == 2 else [depth])
    return ef.cast(counts > 0 if mode == "multi_hot" else counts, np.float32)


@builtin
class CategoryEncoding(Layer):
    """Encodes numbers below `num_tokens` as "one_hot", "multi_hot" or "count"."""

    num_tokens: int | None = None
    output_mode: str = "multi_hot"
    sparse: bool = False

    def __post_init__(self) -> None:
        require_positive(num_tokens=self.num_tokens)
        require_dense(sparse=self.sparse)
        self.output_mode = checked_mode(self.output_mode, ("one_hot", "multi_hot", "count"))
        super().__post_init__()

    def call(self, inputs: Tensor, count_weights: Tensor | None = None) -> Tensor:
        if count_weights is not None and self.output_mode != "count":
            raise ValueError('count_weights needs the output_mode "count"')
        assert self.num_tokens is not None
        vectors = encoded(
            ef.cast(inputs, np.int64), self.output_mode, self.num_tokens, count_weights
        )
        return ef.cast(vectors, self.dtype)
