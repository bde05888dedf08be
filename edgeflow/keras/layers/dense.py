"""Layers that multiply by a matrix, or look up its rows."""

from __future__ import annotations

import math
from dataclasses import KW_ONLY, InitVar, field
from typing import Any

import numpy as np

import edgeflow as ef
from edgeflow.core import Tensor, TensorShape
from edgeflow.core.types import DTypeLike, TensorLike
from edgeflow.keras import activations
from edgeflow.keras.engine.configuration import builtin
from edgeflow.keras.engine.layer import Layer
from edgeflow.keras.layers.options import (
    activation_option,
    constraint_option,
    initializer_option,
    regularizer_option,
)
from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays, products


def require_positive(**sizes: Any) -> None:
    for name, size in sizes.items():
        if not isinstance(size, int | np.integer) or size < 1:
            raise ValueError(f"{name} must be a positive integer, not {size!r}")


@builtin
class _Biased(Layer):
    """The end of a dense or convolutional layer: a bias, then an activation."""

    _: KW_ONLY
    bias_initializer: Any = initializer_option("zeros")
    bias_regularizer: Any = regularizer_option()
    bias_constraint: Any = constraint_option()

    _takes_integers = False

    def _add_bias(self, *shape: int) -> None:
        self.bias: Any = self._add_named_weight("bias", shape) if self.use_bias else None  # type: ignore[attr-defined]

    def _activated(self, y: Tensor) -> Tensor:
        activation = self.activation or activations.linear  # type: ignore[attr-defined]
        return activation(y if self.bias is None else y + self.bias)


@builtin
class _WithKernel(_Biased):
    _: KW_ONLY
    kernel_initializer: Any = initializer_option("glorot_uniform")
    kernel_regularizer: Any = regularizer_option()
    kernel_constraint: Any = constraint_option()


@builtin
class Dense(_WithKernel):
    """activation(inputs @ kernel + bias), over the last axis."""

    units: int
    activation: Any = activation_option(None)
    use_bias: bool = True
    input_dim: int | None = field(default=None, repr=False, kw_only=True)

    supports_masking = True

    def __post_init__(self) -> None:
        require_positive(units=self.units)
        if self.input_dim is not None:
            self.input_shape = (self.input_dim,)
        super().__post_init__()

    def build(self, input_shape: TensorShape) -> None:
        if len(input_shape) < 2:
            raise ValueError(f"Dense takes [batch, ..., features], not the shape {input_shape}")
        self.kernel = self._add_named_weight("kernel", (input_shape[-1], self.units))
        self._add_bias(self.units)

    def call(self, inputs: Tensor) -> Tensor:
        return self._activated(products.matmul(inputs, self.kernel))


@builtin
class _Projection(_WithKernel):
    """A dense layer from the last `axes` axes to new ones of `sizes`, as attention needs."""

    sizes: tuple[int, ...]
    axes: int
    use_bias: bool

    def build(self, input_shape: TensorShape) -> None:
        taken = input_shape[-self.axes :]
        if None in taken:
            raise ValueError(f"the last axis of {input_shape} needs a fixed size")

        def as_matrix(shape: Any, dtype: DTypeLike) -> Tensor:
            # The fans are those of the matrix that this kernel stands for.
            matrix = self.kernel_initializer((math.prod(taken), math.prod(self.sizes)), dtype=dtype)
            return ef.reshape(matrix, shape)

        self.kernel = self.add_weight(
            (*taken, *self.sizes),
            as_matrix,
            regularizer=self.kernel_regularizer,
            constraint=self.kernel_constraint,
            name="kernel",
        )
        self._add_bias(*self.sizes)

    def call(self, inputs: Tensor) -> Tensor:
        leading, depth = arrays.sizes(inputs)[: -self.axes], math.prod(inputs.shape[-self.axes :])
        rows = inputs if self.axes == 1 else arrays.reshape(inputs, [*leading, depth])
        y = p.matmul(rows, arrays.reshape(self.kernel, [depth, math.prod(self.sizes)]))
        if self.bias is not None:
            y = y + arrays.reshape(self.bias, [math.prod(self.sizes)])
        return y if len(self.sizes) == 1 else arrays.reshape(y, [*leading, *self.sizes])


@builtin
class Embedding(Layer):
    """A vector for each index below `input_dim`. With `mask_zero`, 0 is padding."""

    input_dim: int
    output_dim: int
    embeddings_initializer: Any = initializer_option("uniform")
    embeddings_regularizer: Any = regularizer_option()
    embeddings_constraint: Any = constraint_option()
    mask_zero: bool = False
    weights: InitVar[TensorLike | None] = None  # type: ignore[assignment]
    input_length: int | None = field(default=None, repr=False, kw_only=True)

    def __post_init__(self, weights: TensorLike | None = None) -> None:
        require_positive(input_dim=self.input_dim, output_dim=self.output_dim)
        super().__post_init__()
        if weights is not None:
            self.build()
            is_listed = isinstance(weights, list | tuple) and np.ndim(weights[0]) == 2
            self.set_weights(weights if is_listed else [weights])  # type: ignore[arg-type]

    def build(self, input_shape: Any = None) -> None:
        self.embeddings = self._add_named_weight("embeddings", (self.input_dim, self.output_dim))

    def call(self, inputs: Tensor) -> Tensor:
        indices = inputs if inputs.dtype in (np.int32, np.int64) else ef.cast(inputs, ef.int32)
        return p.gather(self.embeddings, indices)

    def compute_mask(self, inputs: Tensor, mask: Tensor | None = None) -> Tensor | None:
        return ef.not_equal(inputs, 0) if self.mask_zero else None


# The argument's default would hide the property of that name.
del Embedding.weights
