"""InceptionV3 (Szegedy and others, 2016): blocks of branches with kernels of several shapes."""

from __future__ import annotations

from edgeflow.keras import layers
from edgeflow.keras.applications.assembly import Activation, InputShape, Request, Weights
from edgeflow.keras.applications.imagenet_utils import decode_predictions
from edgeflow.keras.applications.imagenet_utils import within_one as preprocess_input
from edgeflow.keras.engine.symbolic import KerasTensor
from edgeflow.keras.models import Model

__all__ = ["InceptionV3", "decode_predictions", "preprocess_input"]

# Of the files with the classifier and without it.
_MD5 = ("9a0d58056eeedaa3f26cb7ebd46da564", "bcbd6486424b2319ff4ef7d526e38f63")
_WIDE, _TALL = (1, 7), (7, 1)


def _convolved(
    x: KerasTensor,
    channels: int,
    kernel: int | tuple[int, int],
    stride: int = 1,
    padding: str = "same",
) -> KerasTensor:
    x = layers.Conv2D(channels, kernel, stride, padding, use_bias=False)(x)
    x = layers.Activation("relu")(layers.BatchNormalization(scale=False)(x))
    return x


def _branch(x: KerasTensor, *steps: tuple[int, int | tuple[int, int]]) -> KerasTensor:
    """Each step is the channels and the kernel of a convolution."""
    for channels, kernel in steps:
        x = _convolved(x, channels, kernel)
    return x


def _averaged(x: KerasTensor, channels: int) -> KerasTensor:
    return _convolved(layers.AveragePooling2D(3, 1, "same")(x), channels, 1)


def _joined(name: str, *branches: KerasTensor) -> KerasTensor:
    joined: KerasTensor = layers.Concatenate(axis=3, name=name)(list(branches))
    return joined


def _halved(x: KerasTensor, channels: int) -> KerasTensor:
    return _convolved(x, channels, 3, 2, "valid")


def _forked(x: KerasTensor, name: str = "") -> KerasTensor:
    return _joined(name, _convolved(x, 384, (1, 3)), _convolved(x, 384, (3, 1)))


def _stem(x: KerasTensor) -> KerasTensor:
    x = _convolved(_halved(x, 32), 32, 3, padding="valid")
    x = layers.MaxPooling2D(3, 2)(_convolved(x, 64, 3))
    x = _convolved(_convolved(x, 80, 1, padding="valid"), 192, 3, padding="valid")
    x = layers.MaxPooling2D(3, 2)(x)
    return x


def _features(x: KerasTensor) -> KerasTensor:
    x = _stem(x)
    for number, pooled in enumerate((32, 64, 64)):
        x = _joined(
            f"mixed{number}",
            _branch(x, (64, 1)),
            _branch(x, (48, 1), (64, 5)),
            _branch(x, (64, 1), (96, 3), (96, 3)),
            _averaged(x, pooled),
        )
    x = _joined(
        "mixed3",
        _halved(x, 384),
        _halved(_branch(x, (64, 1), (96, 3)), 96),
        layers.MaxPooling2D(3, 2)(x),
    )
    for number, inner in enumerate((128, 160, 160, 192), 4):
        x = _joined(
            f"mixed{number}",
            _branch(x, (192, 1)),
            _branch(x, (inner, 1), (inner, _WIDE), (192, _TALL)),
            _branch(x, (inner, 1), (inner, _TALL), (inner, _WIDE), (inner, _TALL), (192, _WIDE)),
            _averaged(x, 192),
        )
    x = _joined(
        "mixed8",
        _halved(_branch(x, (192, 1)), 320),
        _halved(_branch(x, (192, 1), (192, _WIDE), (192, _TALL)), 192),
        layers.MaxPooling2D(3, 2)(x),
    )
    for number in range(2):
        x = _joined(
            f"mixed{9 + number}",
            _branch(x, (320, 1)),
            _forked(_branch(x, (384, 1)), f"mixed9_{number}"),
            _forked(_branch(x, (448, 1), (384, 3))),
            _averaged(x, 192),
        )
    return x


def InceptionV3(
    include_top: bool = True,
    weights: Weights = "imagenet",
    input_tensor: KerasTensor | None = None,
    input_shape: InputShape = None,
    pooling: str | None = None,
    classes: int = 1000,
    classifier_activation: Activation = "softmax",
    name: str = "inception_v3",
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
        file = f"inception_v3_weights_tf_dim_ordering_tf_kernels{'' if include_top else '_notop'}"
        return f"tensorflow/keras-applications/inception_v3/{file}.h5", _MD5[
            0 if include_top else 1
        ]

    return request.model(name, request.image(299, smallest=75), network, published)
