"""MobileNetV3 (Howard and others, 2019): inverted residuals with gates and hard swish."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from edgeflow.keras import layers
from edgeflow.keras.applications.assembly import (
    Activation,
    InputShape,
    Request,
    Weights,
    multiple_of_8,
    padded_for_stride_2,
)
from edgeflow.keras.applications.imagenet_utils import decode_predictions
from edgeflow.keras.applications.imagenet_utils import unchanged as preprocess_input
from edgeflow.keras.engine.symbolic import KerasTensor
from edgeflow.keras.models import Model

__all__ = ["MobileNetV3Large", "MobileNetV3Small", "decode_predictions", "preprocess_input"]


class _Block(NamedTuple):
    expansion: float
    channels: int
    kernel: int
    stride: int
    gated: bool
    swish: bool


_SMALL = (
    _Block(1, 16, 3, 2, gated=True, swish=False),
    _Block(72 / 16, 24, 3, 2, gated=False, swish=False),
    _Block(88 / 24, 24, 3, 1, gated=False, swish=False),
    _Block(4, 40, 5, 2, gated=True, swish=True),
    *[_Block(6, 40, 5, 1, gated=True, swish=True)] * 2,
    *[_Block(3, 48, 5, 1, gated=True, swish=True)] * 2,
    _Block(6, 96, 5, 2, gated=True, swish=True),
    *[_Block(6, 96, 5, 1, gated=True, swish=True)] * 2,
)
_LARGE = (
    _Block(1, 16, 3, 1, gated=False, swish=False),
    _Block(4, 24, 3, 2, gated=False, swish=False),
    _Block(3, 24, 3, 1, gated=False, swish=False),
    _Block(3, 40, 5, 2, gated=True, swish=False),
    *[_Block(3, 40, 5, 1, gated=True, swish=False)] * 2,
    _Block(6, 80, 3, 2, gated=False, swish=True),
    _Block(2.5, 80, 3, 1, gated=False, swish=True),
    *[_Block(2.3, 80, 3, 1, gated=False, swish=True)] * 2,
    *[_Block(6, 112, 3, 1, gated=True, swish=True)] * 2,
    _Block(6, 160, 5, 2, gated=True, swish=True),
    *[_Block(6, 160, 5, 1, gated=True, swish=True)] * 2,
)
# Of the files with the classifier and without it.
_MD5 = {
    "large_224_0.75": ("765b44a33ad4005b3ac83185abf1d0eb", "40af19a13ebea4e2ee0c676887f69a2e"),
    "large_224_1.0": ("59e551e166be033d707958cf9e29a6a7", "07fb09a5933dd0c8eaafa16978110389"),
    "large_minimalistic_224_1.0": (
        "675e7b876c45c57e9e63e6d90a36599c",
        "ec5221f64a2f6d1ef965a614bdae7973",
    ),
    "small_224_0.75": ("cb65d4e5be93758266aa0a7f2c6708b7", "ebdb5cc8e0b497cd13a7c275d475c819"),
    "small_224_1.0": ("8768d4c2e7dee89b9d02b2d03d65d862", "d3e8ec802a04aa4fc771ee12a9a9b836"),
    "small_minimalistic_224_1.0": (
        "99cd97fb2fcdad2bf028eb838de69e37",
        "cde8136e733e811080d9fcd8a252f7e4",
    ),
}


def _activated(x: KerasTensor, swish: bool) -> KerasTensor:
    x = layers.Activation("hard_swish")(x) if swish else layers.ReLU()(x)
    return x


def _normalized(convolution: layers.Layer, x: KerasTensor) -> KerasTensor:
    x = layers.BatchNormalization(momentum=0.999, name=f"{convolution.name}_bn")(convolution(x))
    return x


def _gated(x: KerasTensor, name: str) -> KerasTensor:
    """Squeeze and excitation: each channel is scaled by a function of all the channels' means."""
    channels = x.shape[-1]
    gate = layers.GlobalAveragePooling2D(keepdims=True, name=f"{name}_avg_pool")(x)
    gate = layers.Conv2D(multiple_of_8(channels / 4), 1, name=f"{name}_conv")(gate)
    gate = layers.Conv2D(channels, 1, name=f"{name}_conv_1")(layers.ReLU(name=f"{name}_relu")(gate))
    x = layers.Multiply(name=f"{name}_mul")([x, layers.ReLU(6.0)(gate + 3.0) * (1 / 6)])
    return x


def _block(inputs: KerasTensor, number: int, block: _Block) -> KerasTensor:
    x, name = inputs, f"expanded_conv_{number}" if number else "expanded_conv"
    if number:
        expanded = multiple_of_8(x.shape[-1] * block.expansion)
        x = _normalized(layers.Conv2D(expanded, 1, use_bias=False, name=f"{name}_expand"), x)
        x = _activated(x, block.swish)
    if block.stride == 2:
        x = padded_for_stride_2(x, block.kernel, f"{name}_depthwise_pad")
    padding = "same" if block.stride == 1 else "valid"
    depthwise = layers.DepthwiseConv2D(
        block.kernel, block.stride, padding, use_bias=False, name=f"{name}_depthwise"
    )
    x = _activated(_normalized(depthwise, x), block.swish)
    if block.gated:
        x = _gated(x, f"{name}_squeeze_excite")
    x = _normalized(layers.Conv2D(block.channels, 1, use_bias=False, name=f"{name}_project"), x)
    if block.stride == 1 and inputs.shape[-1] == block.channels:
        x = layers.Add(name=f"{name}_add")([inputs, x])
    return x


def _features(
    x: KerasTensor, blocks: tuple[_Block, ...], alpha: float, minimalistic: bool
) -> KerasTensor:
    x = _normalized(layers.Conv2D(16, 3, 2, "same", use_bias=False, name="conv"), x)
    x = _activated(x, swish=not minimalistic)
    for number, block in enumerate(blocks):
        if minimalistic:
            block = block._replace(kernel=3, gated=False, swish=False)
        x = _block(x, number, block._replace(channels=multiple_of_8(block.channels * alpha)))
    last = layers.Conv2D(multiple_of_8(x.shape[-1] * 6), 1, use_bias=False, name="conv_1")
    return _activated(_normalized(last, x), swish=not minimalistic)


def _application(size: str, blocks: tuple[_Block, ...], top_channels: int) -> Callable[..., Model]:
    def application(
        input_shape: InputShape = None,
        alpha: float = 1.0,
        minimalistic: bool = False,
        include_top: bool = True,
        weights: Weights = "imagenet",
        input_tensor: KerasTensor | None = None,
        classes: int = 1000,
        pooling: str | None = None,
        dropout_rate: float = 0.2,
        classifier_activation: Activation = "softmax",
        include_preprocessing: bool = True,
        name: str = f"MobileNetV3{size}",
    ) -> Model:
        """It takes pixels from 0 to 255, or from -1 to 1 without `include_preprocessing`.

        `alpha` scales the numbers of channels. `minimalistic` has no gates, swish or 5x5 kernels.
        """
        request = Request(
            include_top, weights, input_tensor, input_shape, pooling, classes, classifier_activation
        )
        request.require_published("alpha", alpha, [1.0] if minimalistic else [0.75, 1.0])
        image = request.image(None)
        side = request.side_of_weights(image, [224])

        def network(x: KerasTensor) -> KerasTensor:
            if include_preprocessing:
                x = layers.Rescaling(1 / 127.5, -1.0)(x)
            x = _features(x, blocks, alpha, minimalistic)
            if not include_top:
                return request.pooled(x, named=True)
            x = layers.GlobalAveragePooling2D(keepdims=True)(x)
            x = layers.Conv2D(multiple_of_8(top_channels * max(alpha, 1)), 1, name="conv_2")(x)
            x = _activated(x, swish=not minimalistic)
            if dropout_rate:
                x = layers.Dropout(dropout_rate)(x)
            x = layers.Flatten()(layers.Conv2D(classes, 1, name="logits")(x))
            x = layers.Activation(classifier_activation, name="predictions")(x)
            return x

        def published() -> tuple[str, str]:
            variant = (
                f"{size.lower()}{'_minimalistic' if minimalistic else ''}_{side}_{float(alpha)}"
            )
            file = f"weights_mobilenet_v3_{variant}_float{'' if include_top else '_no_top_v2'}.h5"
            checksum = _MD5[variant][0 if include_top else 1]
            return f"tensorflow/keras-applications/mobilenet_v3/{file}", checksum

        return request.model(name, image, network, published)

    application.__name__ = application.__qualname__ = f"MobileNetV3{size}"
    return application


MobileNetV3Small = _application("Small", _SMALL, 1024)
MobileNetV3Large = _application("Large", _LARGE, 1280)
