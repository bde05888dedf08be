"""MobileNet (Howard and others, 2017): a stack of depthwise and pointwise convolutions."""

from __future__ import annotations

from edgeflow.keras import layers
from edgeflow.keras.applications.assembly import Activation, InputShape, Request, Weights
from edgeflow.keras.applications.imagenet_utils import decode_predictions
from edgeflow.keras.applications.imagenet_utils import within_one as preprocess_input
from edgeflow.keras.engine.symbolic import KerasTensor
from edgeflow.keras.models import Model

__all__ = ["MobileNet", "decode_predictions", "preprocess_input"]

# The channels and the stride of each block.
_BLOCKS = (
    (64, 1), (128, 2), (128, 1), (256, 2), (256, 1), (512, 2), *[(512, 1)] * 5,
    (1024, 2), (1024, 1),
)  # fmt: skip
_SIDES = (128, 160, 192, 224)
_ALPHAS_IN_FILE_NAMES = {0.25: "2_5", 0.5: "5_0", 0.75: "7_5", 1.0: "1_0"}


def _activated(convolution: layers.Layer, x: KerasTensor) -> KerasTensor:
    x = layers.BatchNormalization(name=f"{convolution.name}_bn")(convolution(x))
    x = layers.ReLU(6.0, name=f"{convolution.name}_relu")(x)
    return x


def _features(x: KerasTensor, alpha: float, depth_multiplier: int) -> KerasTensor:
    x = _activated(layers.Conv2D(int(32 * alpha), 3, 2, "same", use_bias=False, name="conv1"), x)
    for number, (channels, stride) in enumerate(_BLOCKS, 1):
        if stride == 2:
            x = layers.ZeroPadding2D(((0, 1), (0, 1)), name=f"conv_pad_{number}")(x)
        depthwise = layers.DepthwiseConv2D(
            3,
            stride,
            "same" if stride == 1 else "valid",
            depth_multiplier=depth_multiplier,
            use_bias=False,
            name=f"conv_dw_{number}",
        )
        pointwise = layers.Conv2D(
            int(channels * alpha), 1, use_bias=False, name=f"conv_pw_{number}"
        )
        x = _activated(pointwise, _activated(depthwise, x))
    return x


def MobileNet(
    input_shape: InputShape = None,
    alpha: float = 1.0,
    depth_multiplier: int = 1,
    dropout: float = 0.001,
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
    request.require_published("alpha", alpha, _ALPHAS_IN_FILE_NAMES)
    request.require_published("depth_multiplier", depth_multiplier, [1])
    image = request.image(224, _SIDES)
    side = request.side_of_weights(image, _SIDES)

    def network(x: KerasTensor) -> KerasTensor:
        x = _features(x, alpha, depth_multiplier)
        if not include_top:
            return request.pooled(x, named=False)
        x = layers.GlobalAveragePooling2D(keepdims=True)(x)
        x = layers.Dropout(dropout, name="dropout")(x)
        x = layers.Conv2D(classes, 1, name="conv_preds")(x)
        x = layers.Reshape((classes,), name="reshape_2")(x)
        x = layers.Activation(classifier_activation, name="predictions")(x)
        return x

    def published() -> tuple[str, None]:
        file = (
            f"mobilenet_{_ALPHAS_IN_FILE_NAMES[alpha]}_{side}_tf{'' if include_top else '_no_top'}"
        )
        return f"tensorflow/keras-applications/mobilenet/{file}.h5", None

    return request.model(name or f"mobilenet_{alpha:.2f}_{side}", image, network, published)
