"""The layers that Keras's ConvNeXt and InceptionResNetV2 bring along, so that their files open."""

from __future__ import annotations

from collections.abc import Sequence

from edgeflow.core import Tensor, TensorShape
from edgeflow.keras import initializers
from edgeflow.keras.engine.configuration import builtin
from edgeflow.keras.engine.layer import Layer
from edgeflow.keras.engine.seeds import SeedGenerator
from edgeflow.keras.layers.dropout import dropout_factors, require_rate
from edgeflow_converter.compose import arrays


@builtin
class LayerScale(Layer):
    """Scales each channel by a learned factor, which starts as `init_values`."""

    init_values: float
    projection_dim: int

    def build(self, input_shape: TensorShape) -> None:
        initializer = initializers.Constant(self.init_values)
        self.gamma = self.add_weight((self.projection_dim,), initializer, name="gamma")

    def call(self, inputs: Tensor) -> Tensor:
        return inputs * self.gamma


@builtin
class StochasticDepth(Layer):
    """In training, sets whole samples to 0."""

    drop_path_rate: float

    def __post_init__(self) -> None:
        super().__post_init__()
        require_rate(drop_path_rate=self.drop_path_rate)
        self.seed_generator = SeedGenerator()

    def call(self, inputs: Tensor, training: bool | None = None) -> Tensor:
        if not training:
            return inputs
        shape = [arrays.size(inputs, 0), *[1] * (inputs.ndim - 1)]
        return inputs * dropout_factors(
            shape, self.drop_path_rate, self.seed_generator, inputs.dtype
        )


@builtin
class CustomScaleLayer(Layer):
    """The first input plus `scale` times the second."""

    scale: float

    def call(self, inputs: Sequence[Tensor]) -> Tensor:
        shortcut, residual = inputs
        return shortcut + residual * self.scale
