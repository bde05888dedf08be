"""Layers that standardize by the statistics of a batch or of each sample."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import Any

import edgeflow as ef
from edgeflow.core import Tensor, TensorShape, nest
from edgeflow.keras.backend import EPSILON
from edgeflow.keras.engine.configuration import builtin
from edgeflow.keras.engine.layer import Layer
from edgeflow.keras.layers.options import constraint_option, initializer_option, regularizer_option
from edgeflow_converter.compose import arrays, norms


@builtin
class _Normalizing(Layer):
    _: KW_ONLY
    center: bool = True
    scale: bool = True
    beta_initializer: Any = initializer_option("zeros")
    gamma_initializer: Any = initializer_option("ones")
    beta_regularizer: Any = regularizer_option()
    gamma_regularizer: Any = regularizer_option()
    beta_constraint: Any = constraint_option()
    gamma_constraint: Any = constraint_option()

    supports_masking = True
    _takes_integers = False

    def _add_gamma_and_beta(self, *shape: Any) -> None:
        self.gamma = self._add_named_weight("gamma", shape) if self.scale else None
        self.beta = self._add_named_weight("beta", shape) if self.center else None


@builtin
class BatchNormalization(_Normalizing):
    """By the batch's statistics in training, unless frozen; else by their moving averages."""

    axis: Any = -1
    momentum: float = 0.99
    epsilon: float = 1e-3
    _: KW_ONLY
    moving_mean_initializer: Any = initializer_option("zeros")
    moving_variance_initializer: Any = initializer_option("ones")

    def build(self, input_shape: TensorShape) -> None:
        self.axis, *others = nest.flatten(self.axis)
        if others:
            raise ValueError("BatchNormalization takes one axis")
        shape = (input_shape[arrays.axis_of(self.axis, len(input_shape))],)
        self._add_gamma_and_beta(*shape)
        self.moving_mean = self.add_weight(
            shape, self.moving_mean_initializer, trainable=False, name="moving_mean"
        )
        self.moving_variance = self.add_weight(
            shape, self.moving_variance_initializer, trainable=False, name="moving_variance"
        )

    def call(
        self, inputs: Tensor, training: bool | None = None, mask: Tensor | None = None
    ) -> Tensor:
        axis = arrays.axis_of(self.axis, inputs.ndim)
        if not (training and self.trainable):
            vectors = self.moving_mean, self.moving_variance, self.gamma, self.beta
            return norms.batch_norm(inputs, *vectors, epsilon=self.epsilon, axis=axis)
        x = arrays.move_axis(inputs, axis, -1)
        axes = list(range(x.ndim - 1))
        weights = None if mask is None else ef.expand_dims(ef.cast(mask, x.dtype), -1)

        def average(y: Tensor) -> Tensor:
            if weights is None:
                return ef.reduce_mean(y, axes)
            return ef.reduce_sum(y * weights, axes) / (ef.reduce_sum(weights) + EPSILON)

        mean = average(x)
        # No gradient is lost: centred values sum to 0, so the mean does not move the variance.
        deviation = x - ef.stop_gradient(mean)
        variance = average(deviation * deviation)
        for moving, now in (self.moving_mean, mean), (self.moving_variance, variance):
            moving.assign(moving * self.momentum + now * (1 - self.momentum))
        y = norms.batch_norm(x, mean, variance, self.gamma, self.beta, epsilon=self.epsilon)
        return arrays.move_axis(y, -1, axis)


def _sorted_axes(axis: Any, rank: int) -> list[int]:
    return sorted(arrays.axis_of(each, rank) for each in nest.flatten(axis))


def _normalized_over(
    x: Tensor, axes: Sequence[int], gain: Any, bias: Any, **options: Any
) -> Tensor:
    order = [axis for axis in range(x.ndim) if axis not in axes] + list(axes)
    y = norms.layer_norm(arrays.transpose(x, order), gain, bias, axis=-len(axes), **options)
    return arrays.transpose(y, [order.index(axis) for axis in range(x.ndim)])


@builtin
class LayerNormalization(_Normalizing):
    """Each sample by its own mean and variance over `axis`."""

    axis: Any = -1
    epsilon: float = 1e-3

    def build(self, input_shape: TensorShape) -> None:
        axes = _sorted_axes(self.axis, len(input_shape))
        self._add_gamma_and_beta(*(input_shape[axis] for axis in axes))

    def call(self, inputs: Tensor) -> Tensor:
        axes = _sorted_axes(self.axis, inputs.ndim)
        return _normalized_over(inputs, axes, self.gamma, self.beta, epsilon=self.epsilon)


@builtin
class RMSNormalization(Layer):
    """Each sample by its root mean square over `axis`."""

    axis: Any = -1
    epsilon: float = 1e-6

    def build(self, input_shape: TensorShape) -> None:
        shape = [input_shape[axis] for axis in _sorted_axes(self.axis, len(input_shape))]
        self.scale = self.add_weight(shape, "ones", name="scale")

    def call(self, inputs: Tensor) -> Tensor:
        axes = _sorted_axes(self.axis, inputs.ndim)
        return _normalized_over(inputs, axes, self.scale, None, epsilon=self.epsilon, center=False)


@builtin
class GroupNormalization(_Normalizing):
    """Each sample by the statistics of groups of channels. -1 groups is one for each channel."""

    groups: int = 32
    axis: int = -1
    epsilon: float = 1e-3

    def build(self, input_shape: TensorShape) -> None:
        channels = input_shape[self.axis]
        self._add_gamma_and_beta(channels)
        if self.groups == -1:
            self.groups = channels
        if self.groups < 1 or channels % self.groups:
            raise ValueError(f"{channels} channels do not make {self.groups} groups")

    def call(self, inputs: Tensor) -> Tensor:
        return norms.group_norm(
            inputs, self.groups, self.gamma, self.beta, epsilon=self.epsilon, axis=self.axis
        )


@builtin
class UnitNormalization(Layer):
    """To a Euclidean length of 1 over `axis`."""

    axis: Any = -1

    supports_masking = True

    def call(self, inputs: Tensor) -> Tensor:
        return ef.math.l2_normalize(inputs, self.axis, EPSILON**2)
