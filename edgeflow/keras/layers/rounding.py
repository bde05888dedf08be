"""The int8 rounding of one dense or convolutional product, with gradients that pass through it."""

from __future__ import annotations

import edgeflow as ef
from edgeflow.core import Tensor
from edgeflow.keras.engine.configuration import builtin
from edgeflow.keras.engine.layer import Layer
from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays

# The range is learned as a logarithm, times this, so that a fine-tuning rate still moves it.
_RANGE_RATE = 8.0
_SMALLEST_SCALE = 1e-20


def _rounded(steps: Tensor) -> Tensor:
    return steps + ef.stop_gradient(p.round_even(steps) - steps)


@builtin
class _Rounding(Layer):
    """`place` counts the model's products. With `channels`, the input's are equalized first."""

    place: int
    channels: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        self.stretch = self.add_weight((), "zeros", name="stretch")
        self.step = self.add_weight((), "ones", trainable=False, name="step")
        self.zero_point = self.add_weight((), "zeros", trainable=False, name="zero_point")
        if self.channels:
            self.factors = self.add_weight([self.channels], "ones", trainable=False, name="factors")
        self.built = self._has_run = True

    def of_input(self, x: Tensor, training: bool) -> Tensor:
        """Outside training, a quantize and a dequantize: the converter reads the range there."""
        x = x * (1 / self.factors) if self.channels else x
        step = self.step * ef.exp(_RANGE_RATE * self.stretch)
        if not training:
            zero_point = ef.cast(self.zero_point, ef.uint8)
            return p.dequantize(p.quantize(x, step, zero_point), step, zero_point)
        return _rounded(ef.clip_by_value(x / step, -self.zero_point, 255 - self.zero_point)) * step

    def of_weights(self, weights: Tensor, groups: int) -> Tensor:
        """Floats on the grid. A batch normalization that is folded in later only rescales it."""
        if self.channels:
            rows = ef.transpose(arrays.reshape(self.factors, [groups, -1]))
            weights = weights * ef.repeat(rows, weights.shape[-1] // groups, axis=1)
        largest = ef.reduce_max(ef.abs(weights), list(range(weights.ndim - 1)))
        scales = ef.stop_gradient(ef.maximum(largest / 127, _SMALLEST_SCALE))
        return _rounded(weights / scales) * scales
