"""Xception (Chollet, 2017): separable convolutions with shortcuts."""

from __future__ import annotations

from edgeflow.keras import layers
from edgeflow.keras.applications.assembly import Activation, InputShape, Request, Weights
from edgeflow.keras.applications.imagenet_utils import decode_predictions
from edgeflow.keras.applications.imagenet_utils import within_one as preprocess_input
from edgeflow.keras.engine.symbolic import KerasTensor
from edgeflow.keras.models import Model

__all__ = ["Xception", "decode_predictions", "preprocess_input"]

# Of the files with the classifier and without it.
_MD5 = ("0a58e3b7378bc2990ea3b43d5981f1f6", "b0042744bf5b25fce3cb969f33bebb97")
# The channels of each convolution, in the blocks that have a shortcut. They are numbered from 2.
_BLOCKS = ((128, 128), (256, 256), (728, 728), *[(728, 728, 728)] * 8, (728, 1024))


def _relu(x: KerasTensor, name: str) -> KerasTensor:
    x = layers.Activation("relu", name=f"{name}_act")(x)
    return x


def _separable(x: KerasTensor, name: str, channels: int) -> KerasTensor:
    x = layers.SeparableConv2D(channels, 3, padding="same", use_bias=False, name=name)(x)
    x = layers.BatchNormalization(name=f"{name}_bn")(x)
    return x


def _block(x: KerasTensor, block: int, widths: tuple[int, ...]) -> KerasTensor:
    """One that changes the number of channels also halves the image."""
    shortcut, halves = x, widths[-1] != x.shape[-1]
    if halves:
        shortcut = layers.Conv2D(widths[-1], 1, 2, "same", use_bias=False)(x)
        shortcut = layers.BatchNormalization()(shortcut)
    for number, channels in enumerate(widths, 1):
        name = f"block{block}_sepconv{number}"
        follows_a_relu = (block, number) == (2, 1)
        x = _separable(x if follows_a_relu else _relu(x, name), name, channels)
    if halves:
        x = layers.MaxPooling2D(3, 2, "same", name=f"block{block}_pool")(x)
    x = layers.Add()([x, shortcut])
    return x


def _features(x: KerasTensor) -> KerasTensor:
    for name, channels, stride in ("block1_conv1", 32, 2), ("block1_conv2", 64, 1):
        x = layers.Conv2D(channels, 3, stride, use_bias=False, name=name)(x)
        x = _relu(layers.BatchNormalization(name=f"{name}_bn")(x), name)
    for block, widths in enumerate(_BLOCKS, 2):
        x = _block(x, block, widths)
    for name, channels in ("block14_sepconv1", 1536), ("block14_sepconv2", 2048):
        x = _relu(_separable(x, name, channels), name)
    return x


def Xception(
    include_top: bool = True,
    weights: Weights = "imagenet",
    input_tensor: KerasTensor | None = None,
    input_shape: InputShape = None,
    pooling: str | None = None,
    classes: int = 1000,
    classifier_activation: Activation = "softmax",
    name: str = "xception",
) -> Model:
    """It takes what `preprocess_input` gives: pixels between -1 and 1."""
    request = Request(
        include_top, weights, input_tensor, input_shape, pooling, classes, classifier_activation
    )

    def network(x: KerasTensor) -> KerasTensor:
        x = _features(x)
        if not include_top:
            return request.pooled(x, named=False)
        x = layers.GlobalAveragePooling2D(name="avg_pool")(x)
        x = layers.Dense(classes, classifier_activation, name="predictions")(x)
        return x

    def published() -> tuple[str, str]:
        file = f"xception_weights_tf_dim_ordering_tf_kernels{'' if include_top else '_notop'}"
        return f"tensorflow/keras-applications/xception/{file}.h5", _MD5[0 if include_top else 1]

    return request.model(name, request.image(299, smallest=71), network, published)
