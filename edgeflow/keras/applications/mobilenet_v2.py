"""MobileNetV2 (Sandler and others, 2018): inverted residuals with linear bottlenecks."""

from __future__ import annotations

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
from edgeflow.keras.applications.imagenet_utils import within_one as preprocess_input
from edgeflow.keras.engine.symbolic import KerasTensor
from edgeflow.keras.models import Model

__all__ = ["MobileNetV2", "decode_predictions", "preprocess_input"]

# The channels of each stage, its number of blocks, and the stride of the first.
_STAGES = ((16, 1, 1), (24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1))
_EXPANSION = 6
_SIDES = (96, 128, 160, 192, 224)
_ALPHAS = (0.35, 0.5, 0.75, 1.0, 1.3, 1.4)


def _normalized(convolution: layers.Layer, x: KerasTensor, name: str = "") -> KerasTensor:
    name = name or f"{convolution.name}_BN"
    x = layers.BatchNormalization(momentum=0.999, name=name)(convolution(x))
    return x


def _block(inputs: KerasTensor, number: int, channels: int, stride: int) -> KerasTensor:
    x, name = inputs, f"block_{number}" if number else "expanded_conv"
    if number:
        expand = layers.Conv2D(_EXPANSION * x.shape[-1], 1, use_bias=False, name=f"{name}_expand")
        x = layers.ReLU(6.0, name=f"{name}_expand_relu")(_normalized(expand, x))
    if stride == 2:
        x = padded_for_stride_2(x, 3, f"{name}_pad")
    padding = "same" if stride == 1 else "valid"
    depthwise = layers.DepthwiseConv2D(3, stride, padding, use_bias=False, name=f"{name}_depthwise")
    x = layers.ReLU(6.0, name=f"{name}_depthwise_relu")(_normalized(depthwise, x))
    x = _normalized(layers.Conv2D(channels, 1, use_bias=False, name=f"{name}_project"), x)
    if stride == 1 and inputs.shape[-1] == channels:
        x = layers.Add(name=f"{name}_add")([inputs, x])
    return x


def _features(x: KerasTensor, alpha: float) -> KerasTensor:
    first = layers.Conv2D(multiple_of_8(32 * alpha), 3, 2, "same", use_bias=False, name="Conv1")
    x = layers.ReLU(6.0, name="Conv1_relu")(_normalized(first, x, "bn_Conv1"))
    blocks = [
        (multiple_of_8(int(channels * alpha)), 1 if place else stride)
        for channels, count, stride in _STAGES
        for place in range(count)
    ]
    for number, (channels, stride) in enumerate(blocks):
        x = _block(x, number, channels, stride)
    last = layers.Conv2D(multiple_of_8(1280 * max(alpha, 1)), 1, use_bias=False, name="Conv_1")
    x = layers.ReLU(6.0, name="out_relu")(_normalized(last, x, "Conv_1_bn"))
    return x


def MobileNetV2(
    input_shape: InputShape = None,
    alpha: float = 1.0,
    include_top: bool = True,
    weights: Weights = "imagenet",
    input_tensor: KerasTensor | None = None,
    pooling: str | None = None,
    classes: int = 1000,
    classifier_activation: Activation = "softmax",
    name: str | None = None,
) -> Model:
    """`alpha` scales the numbers of channels. It takes pixels between -1 and 1."""
    request = Request(
        include_top, weights, input_tensor, input_shape, pooling, classes, classifier_activation
    )
    request.require_published("alpha", alpha, _ALPHAS)
    image = request.image(224, _SIDES)
    side = request.side_of_weights(image, _SIDES)

    def network(x: KerasTensor) -> KerasTensor:
        x = _features(x, alpha)
        if not include_top:
            return request.pooled(x, named=False)
        x = layers.GlobalAveragePooling2D()(x)
        x = layers.Dense(classes, classifier_activation, name="predictions")(x)
        return x

    def published() -> tuple[str, None]:
        variant = f"{float(alpha)}_{side}{'' if include_top else '_no_top'}"
        file = f"mobilenet_v2_weights_tf_dim_ordering_tf_kernels_{variant}.h5"
        return f"tensorflow/keras-applications/mobilenet_v2/{file}", None

    return request.model(name or f"mobilenetv2_{alpha:.2f}_{side}", image, network, published)
