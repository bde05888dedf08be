"""What all the applications share: their arguments, their input, and loading their weights."""

from __future__ import annotations

import os
import sys
import warnings
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from edgeflow.core import Tensor
from edgeflow.keras import activations, layers
from edgeflow.keras.engine import tracking
from edgeflow.keras.engine.symbolic import KerasTensor
from edgeflow.keras.loading import downloads
from edgeflow.keras.models import Model

Weights: TypeAlias = str | os.PathLike[str] | None
InputShape: TypeAlias = Sequence[int | None] | None
Activation: TypeAlias = str | Callable[[Tensor], Tensor] | None

IMAGENET_CLASSES = 1000
_SMALLEST_SIDE = 32
_POOLINGS = {"avg": layers.GlobalAveragePooling2D, "max": layers.GlobalMaxPooling2D}


@dataclass
class Request:
    """The arguments that every application takes."""

    include_top: bool
    weights: Weights
    input_tensor: KerasTensor | None
    input_shape: InputShape
    pooling: str | None
    classes: int
    classifier_activation: Activation

    def __post_init__(self) -> None:
        if self.weights is not None and not self.is_imagenet and not os.path.exists(self.weights):
            raise ValueError(f'weights is "imagenet", None or a file, and {self.weights} is none')
        if self.pooling not in (None, *_POOLINGS):
            raise ValueError(f'pooling is "avg", "max" or None, not {self.pooling!r}')
        if not (self.include_top and self.is_imagenet):
            return
        if self.classes != IMAGENET_CLASSES:
            raise ValueError(
                f"ImageNet's weights have 1000 classes, not {self.classes}: "
                "pass include_top=False, and add a classifier of your own"
            )
        allowed = activations.softmax, activations.linear
        if activations.get(self.classifier_activation) not in allowed:
            raise ValueError('with ImageNet\'s weights, classifier_activation is "softmax" or None')

    @property
    def is_imagenet(self) -> bool:
        return self.weights == "imagenet"

    def image(
        self, side: int | None, other_sides: Collection[int] = (), smallest: int = _SMALLEST_SIDE
    ) -> KerasTensor:
        """The input. The published classifier was trained for `side`, and for any `other_sides`."""
        shape = None if self.input_shape is None else tuple(self.input_shape)
        if self.input_tensor is not None:
            if not isinstance(self.input_tensor, KerasTensor):
                raise ValueError("input_tensor must come from keras.Input, or from a layer")
            own = self.input_tensor.shape[1:]
            if shape is not None and not own.is_compatible_with(shape):
                raise ValueError(f"input_tensor has the shape {tuple(own)}, not {shape}")
            shape = tuple(own)
        if shape is None:
            shape = (side, side, 3) if self.include_top else (None, None, 3)
        if len(shape) != 3 or any(n is not None and n < smallest for n in shape[:2]):
            raise ValueError(
                f"input_shape is (height, width, channels) from {smallest}x{smallest} up, "
                f"not {shape}"
            )
        if self.is_imagenet and shape[2] != 3:
            raise ValueError(f"ImageNet's weights need 3 channels, not the shape {shape}")
        is_fixed = self.is_imagenet and self.include_top and side and self.input_tensor is None
        if is_fixed and shape not in [(n, n, 3) for n in (side, *other_sides)]:
            raise ValueError(
                f"ImageNet's classifier takes the shape {(side, side, 3)}, not {shape}: "
                "pass include_top=False"
            )
        return layers.Input(shape) if self.input_tensor is None else self.input_tensor

    def side_of_weights(self, image: KerasTensor, published: Collection[int]) -> int | None:
        """The image's side if there are weights for it, and otherwise the largest that has some."""
        height, width = image.shape[1:3]
        if not self.is_imagenet or (height == width and height in published):
            return None if height is None else int(height)
        warnings.warn(
            f"ImageNet's weights are for squares of {sorted(published)} pixels, not for "
            f"{height}x{width}, so those for {max(published)} are used",
            stacklevel=3,
        )
        return max(published)

    def require_published(self, name: str, value: float, published: Collection[float]) -> None:
        if self.is_imagenet and value not in published:
            raise ValueError(f"ImageNet's weights have {name} in {list(published)}, not {value}")

    def pooled(self, x: KerasTensor, *, named: bool) -> KerasTensor:
        """The features of a network that has no classifier."""
        if self.pooling is not None:
            x = _POOLINGS[self.pooling](name=f"{self.pooling}_pool" if named else "")(x)
        return x

    def model(
        self,
        name: str,
        image: KerasTensor,
        network: Callable[[KerasTensor], KerasTensor],
        published: Callable[[], tuple[str, str | None]],
    ) -> Model:
        """`published` gives the place of ImageNet's weights in Keras's storage, and their MD5."""
        file = self.weights
        if self.is_imagenet:
            place, checksum = published()
            file = downloads.published_file(place, checksum, "models")
        with tracking.left_blank(None if file is None else sys.maxsize):
            model = Model(_sources(image), network(image), name=name)
        if file is not None:
            model.load_weights(file)
        return model


def _sources(x: KerasTensor) -> KerasTensor | list[KerasTensor]:
    """The inputs from which it is computed."""
    met, pending = {x: None}, [x]
    while pending:
        call = pending.pop(0).call
        earlier = [each for each in call.inputs if each not in met] if call else []
        met |= dict.fromkeys(earlier)
        pending += earlier
    inputs = [each for each in met if each.call and isinstance(each.call.layer, layers.InputLayer)]
    return inputs[0] if len(inputs) == 1 else inputs


def multiple_of_8(channels: float) -> int:
    """The nearest, or the next one up if that would lose more than a tenth."""
    nearest = max(8, int(channels + 4) // 8 * 8)
    return nearest + 8 if nearest < 0.9 * channels else nearest


def padded_for_stride_2(x: KerasTensor, kernel: int, name: str) -> KerasTensor:
    """The zeros of "same" padding, as a layer. A free size is taken to be even."""
    half = kernel // 2
    padding = [(half if size and size % 2 else half - 1, half) for size in x.shape[1:3]]
    padded: KerasTensor = layers.ZeroPadding2D(padding, name=name)(x)
    return padded
