"""EfficientNet (Tan and Le, 2019): one network, scaled in width, depth and resolution."""

from __future__ import annotations

import math
from collections.abc import Callable
from string import ascii_lowercase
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
from edgeflow.keras.applications.imagenet_utils import TORCH_DEVIATION, decode_predictions
from edgeflow.keras.applications.imagenet_utils import unchanged as preprocess_input
from edgeflow.keras.engine.symbolic import KerasTensor
from edgeflow.keras.initializers import VarianceScaling
from edgeflow.keras.models import Model

__all__ = [
    "EfficientNetB0",
    "EfficientNetB1",
    "EfficientNetB2",
    "EfficientNetB3",
    "EfficientNetB4",
    "EfficientNetB5",
    "EfficientNetB6",
    "EfficientNetB7",
    "decode_predictions",
    "preprocess_input",
]


class _Stage(NamedTuple):
    blocks: int
    channels: int
    kernel: int
    stride: int
    expansion: int


_STAGES = (
    _Stage(1, 16, 3, 1, 1),
    _Stage(2, 24, 3, 2, 6),
    _Stage(2, 40, 5, 2, 6),
    _Stage(3, 80, 3, 2, 6),
    _Stage(3, 112, 5, 1, 6),
    _Stage(4, 192, 5, 2, 6),
    _Stage(1, 320, 3, 1, 6),
)
# The chance that training skips a block rises with its place, from 0 towards this.
_MOST_SKIPPING = 0.2
# Of the files with the classifier and without it, from B0 on.
_MD5 = (
    ("902e53a9f72be733fc0bcb005b3ebbac", "50bc09e76180e00e4465e1a485ddc09d"),
    ("1d254153d4ab51201f1646940f018540", "74c4e6b3e1f6a1eea24c589628592432"),
    ("b15cce36ff4dcbd00b6dd88e7857a6ad", "111f8e2ac8aa800a7a99e3239f7bfb39"),
    ("ffd1fdc53d0ce67064dc6a9c7960ede0", "af6d107764bb5b1abb91932881670226"),
    ("18c95ad55216b8f92d7e70b3a046e2fc", "ebc24e6d6c33eaebbd558eafbeedf1ba"),
    ("ace28f2a6363774853a83a0b21b9421a", "38879255a25d3c92d5e44e04ae6cec6f"),
    ("165f6e37dce68623721b423839de8be5", "9ecce42647a20130c1f39a5d4cb75743"),
    ("8c03f828fec3ef71311cd463b6759d99", "cbcfe4450ddf6f3ad90b1b398090fe4a"),
)


def _initializer() -> VarianceScaling:
    return VarianceScaling(2.0, "fan_out", "truncated_normal")


def _convolved(
    x: KerasTensor, name: str, channels: int, kernel: int = 1, stride: int = 1
) -> KerasTensor:
    x = layers.Conv2D(
        channels,
        kernel,
        stride,
        use_bias=False,
        kernel_initializer=_initializer(),
        name=f"{name}_conv",
    )(x)
    return x


def _activated(x: KerasTensor, name: str) -> KerasTensor:
    x = layers.BatchNormalization(name=f"{name}_bn")(x)
    x = layers.Activation("swish", name=f"{name}_activation")(x)
    return x


def _gated(x: KerasTensor, name: str, squeezed: int) -> KerasTensor:
    """Squeeze and excitation: each channel is scaled by a function of all the channels' means."""
    gate = layers.GlobalAveragePooling2D(name=f"{name}_squeeze")(x)
    gate = layers.Reshape((1, 1, x.shape[-1]), name=f"{name}_reshape")(gate)
    steps = ("reduce", squeezed, "swish"), ("expand", x.shape[-1], "sigmoid")
    for step, channels, activation in steps:
        gate = layers.Conv2D(
            channels,
            1,
            activation=activation,
            kernel_initializer=_initializer(),
            name=f"{name}_{step}",
        )(gate)
    x = layers.Multiply(name=f"{name}_excite")([x, gate])
    return x


def _block(inputs: KerasTensor, name: str, stage: _Stage, skipping: float) -> KerasTensor:
    x, channels = inputs, inputs.shape[-1]
    if stage.expansion > 1:
        x = _convolved(x, f"{name}_expand", channels * stage.expansion)
        x = _activated(x, f"{name}_expand")
    if stage.stride == 2:
        x = padded_for_stride_2(x, stage.kernel, f"{name}_dwconv_pad")
    x = layers.DepthwiseConv2D(
        stage.kernel,
        stage.stride,
        "same" if stage.stride == 1 else "valid",
        use_bias=False,
        depthwise_initializer=_initializer(),
        name=f"{name}_dwconv",
    )(x)
    x = _gated(_activated(x, name), f"{name}_se", channels // 4)
    x = _convolved(x, f"{name}_project", stage.channels)
    x = layers.BatchNormalization(name=f"{name}_project_bn")(x)
    if stage.stride == 1 and channels == stage.channels:
        if skipping:
            x = layers.Dropout(skipping, (None, 1, 1, 1), name=f"{name}_drop")(x)
        x = layers.Add(name=f"{name}_add")([x, inputs])
    return x


def _features(x: KerasTensor, width: float, depth: float) -> KerasTensor:
    x = padded_for_stride_2(x, 3, "stem_conv_pad")
    x = _activated(_convolved(x, "stem", multiple_of_8(32 * width), 3, 2), "stem")
    blocks = {
        f"block{number}{letter}": stage._replace(
            channels=multiple_of_8(stage.channels * width),
            stride=stage.stride if letter == "a" else 1,
        )
        for number, stage in enumerate(_STAGES, 1)
        for letter in ascii_lowercase[: math.ceil(stage.blocks * depth)]
    }
    for place, (name, stage) in enumerate(blocks.items()):
        x = _block(x, name, stage, _MOST_SKIPPING * place / len(blocks))
    return _activated(_convolved(x, "top", multiple_of_8(1280 * width)), "top")


def _application(
    size: int, *, width: float, depth: float, side: int, dropout: float
) -> Callable[..., Model]:
    def application(
        include_top: bool = True,
        weights: Weights = "imagenet",
        input_tensor: KerasTensor | None = None,
        input_shape: InputShape = None,
        pooling: str | None = None,
        classes: int = 1000,
        classifier_activation: Activation = "softmax",
        name: str = f"efficientnetb{size}",
    ) -> Model:
        """It takes pixels from 0 to 255."""
        request = Request(
            include_top, weights, input_tensor, input_shape, pooling, classes, classifier_activation
        )

        def network(x: KerasTensor) -> KerasTensor:
            x = layers.Rescaling(1 / 255)(x)
            x = layers.Normalization()(x)
            if request.is_imagenet:
                # The published files hold the deviations in the place of the variances.
                x = layers.Rescaling([1 / math.sqrt(each) for each in TORCH_DEVIATION])(x)
            x = _features(x, width, depth)
            if not include_top:
                return request.pooled(x, named=True)
            x = layers.GlobalAveragePooling2D(name="avg_pool")(x)
            x = layers.Dropout(dropout, name="top_dropout")(x)
            initializer = VarianceScaling(1 / 3, "fan_out", "uniform")
            x = layers.Dense(
                classes, classifier_activation, kernel_initializer=initializer, name="predictions"
            )(x)
            return x

        def published() -> tuple[str, str]:
            file = f"efficientnetb{size}{'' if include_top else '_notop'}.h5"
            return f"keras-applications/{file}", _MD5[size][0 if include_top else 1]

        return request.model(name, request.image(side), network, published)

    application.__name__ = application.__qualname__ = f"EfficientNetB{size}"
    return application


EfficientNetB0 = _application(0, width=1.0, depth=1.0, side=224, dropout=0.2)
EfficientNetB1 = _application(1, width=1.0, depth=1.1, side=240, dropout=0.2)
EfficientNetB2 = _application(2, width=1.1, depth=1.2, side=260, dropout=0.3)
EfficientNetB3 = _application(3, width=1.2, depth=1.4, side=300, dropout=0.3)
EfficientNetB4 = _application(4, width=1.4, depth=1.8, side=380, dropout=0.4)
EfficientNetB5 = _application(5, width=1.6, depth=2.2, side=456, dropout=0.4)
EfficientNetB6 = _application(6, width=1.8, depth=2.6, side=528, dropout=0.5)
EfficientNetB7 = _application(7, width=2.0, depth=3.1, side=600, dropout=0.5)
