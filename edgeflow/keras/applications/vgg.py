"""VGG (Simonyan and Zisserman, 2014): plain stacks of 3x3 convolutions."""

from __future__ import annotations

from collections.abc import Callable

from edgeflow.keras import layers
from edgeflow.keras.applications.assembly import Activation, InputShape, Request, Weights
from edgeflow.keras.engine.symbolic import KerasTensor
from edgeflow.keras.models import Model

_CHANNELS = (64, 128, 256, 512, 512)


def _features(x: KerasTensor, convolutions: tuple[int, ...]) -> KerasTensor:
    for block, (channels, count) in enumerate(zip(_CHANNELS, convolutions, strict=True), 1):
        for number in range(1, count + 1):
            name = f"block{block}_conv{number}"
            x = layers.Conv2D(channels, 3, padding="same", activation="relu", name=name)(x)
        x = layers.MaxPooling2D(name=f"block{block}_pool")(x)
    return x


def _application(
    variant: str, convolutions: tuple[int, ...], md5: tuple[str, str]
) -> Callable[..., Model]:
    """`md5` is that of the file with the classifier, and of the one without it."""

    def application(
        include_top: bool = True,
        weights: Weights = "imagenet",
        input_tensor: KerasTensor | None = None,
        input_shape: InputShape = None,
        pooling: str | None = None,
        classes: int = 1000,
        classifier_activation: Activation = "softmax",
        name: str = variant,
    ) -> Model:
        """It takes what `preprocess_input` gives: BGR, less ImageNet's mean."""
        request = Request(
            include_top, weights, input_tensor, input_shape, pooling, classes, classifier_activation
        )

        def network(x: KerasTensor) -> KerasTensor:
            x = _features(x, convolutions)
            if not include_top:
                return request.pooled(x, named=False)
            x = layers.Dense(4096, "relu", name="fc1")(layers.Flatten(name="flatten")(x))
            x = layers.Dense(4096, "relu", name="fc2")(x)
            x = layers.Dense(classes, classifier_activation, name="predictions")(x)
            return x

        def published() -> tuple[str, str]:
            file = f"{variant}_weights_tf_dim_ordering_tf_kernels{'' if include_top else '_notop'}"
            return f"tensorflow/keras-applications/{variant}/{file}.h5", md5[
                0 if include_top else 1
            ]

        return request.model(name, request.image(224), network, published)

    application.__name__ = application.__qualname__ = variant.upper()
    return application


VGG16 = _application(
    "vgg16",
    (2, 2, 3, 3, 3),
    ("64373286793e3c8b2b4e3219cbf3544b", "6d6bbae143d832006294945121d1f1fc"),
)
VGG19 = _application(
    "vgg19",
    (2, 2, 4, 4, 4),
    ("cbe5617147190e668d6c5d5026f83318", "253f8cb515780f3b799900260a226db6"),
)
