"""ResNet-50 (He and others, 2015): bottleneck blocks with shortcuts."""

from __future__ import annotations

from edgeflow.keras import layers
from edgeflow.keras.applications.assembly import Activation, InputShape, Request, Weights
from edgeflow.keras.applications.imagenet_utils import as_in_caffe as preprocess_input
from edgeflow.keras.applications.imagenet_utils import decode_predictions
from edgeflow.keras.engine.symbolic import KerasTensor
from edgeflow.keras.models import Model

__all__ = ["ResNet50", "decode_predictions", "preprocess_input"]

# The channels within the blocks of each stage, their number, and the stride of the first.
_STAGES = {"conv2": (64, 3, 1), "conv3": (128, 4, 2), "conv4": (256, 6, 2), "conv5": (512, 3, 2)}
# Of the files with the classifier and without it.
_MD5 = ("2cb95161c43110f7111970584f804107", "4d473c1dd8becc155b73f8504c6f6626")


def _convolved(
    x: KerasTensor, name: str, channels: int, kernel: int, stride: int = 1, padding: str = "valid"
) -> KerasTensor:
    x = layers.Conv2D(channels, kernel, stride, padding, name=f"{name}_conv")(x)
    x = layers.BatchNormalization(epsilon=1.001e-5, name=f"{name}_bn")(x)
    return x


def _block(x: KerasTensor, name: str, channels: int, stride: int) -> KerasTensor:
    wide = 4 * channels
    shortcut = x if x.shape[-1] == wide else _convolved(x, f"{name}_0", wide, 1, stride)
    x = _convolved(x, f"{name}_1", channels, 1, stride)
    x = layers.Activation("relu", name=f"{name}_1_relu")(x)
    x = _convolved(x, f"{name}_2", channels, 3, padding="same")
    x = layers.Activation("relu", name=f"{name}_2_relu")(x)
    x = layers.Add(name=f"{name}_add")([shortcut, _convolved(x, f"{name}_3", wide, 1)])
    x = layers.Activation("relu", name=f"{name}_out")(x)
    return x


def _features(x: KerasTensor) -> KerasTensor:
    x = _convolved(layers.ZeroPadding2D(3, name="conv1_pad")(x), "conv1", 64, 7, 2)
    x = layers.Activation("relu", name="conv1_relu")(x)
    x = layers.MaxPooling2D(3, 2, name="pool1_pool")(layers.ZeroPadding2D(1, name="pool1_pad")(x))
    for stage, (channels, count, stride) in _STAGES.items():
        for number in range(1, count + 1):
            x = _block(x, f"{stage}_block{number}", channels, stride if number == 1 else 1)
    return x


def ResNet50(
    include_top: bool = True,
    weights: Weights = "imagenet",
    input_tensor: KerasTensor | None = None,
    input_shape: InputShape = None,
    pooling: str | None = None,
    classes: int = 1000,
    classifier_activation: Activation = "softmax",
    name: str = "resnet50",
) -> Model:
    """It takes what `preprocess_input` gives: BGR, less ImageNet's mean."""
    request = Request(
        include_top, weights, input_tensor, input_shape, pooling, classes, classifier_activation
    )

    def network(x: KerasTensor) -> KerasTensor:
        x = _features(x)
        if not include_top:
            return request.pooled(x, named=True)
        x = layers.GlobalAveragePooling2D(name="avg_pool")(x)
        x = layers.Dense(classes, classifier_activation, name="predictions")(x)
        return x

    def published() -> tuple[str, str]:
        file = f"resnet50_weights_tf_dim_ordering_tf_kernels{'' if include_top else '_notop'}.h5"
        return f"tensorflow/keras-applications/resnet/{file}", _MD5[0 if include_top else 1]

    return request.model(name, request.image(224), network, published)
