"""The changes that `ImageDataGenerator` makes to one image of [height, width, channels]."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from edgeflow.keras.loading.images import array_to_img, img_to_array
from edgeflow_converter.ir import Array


@dataclass(frozen=True)
class Distortion:
    """The fields have Keras's names. Angles are in degrees, and x runs along the width."""

    theta: float = 0
    tx: float = 0
    ty: float = 0
    shear: float = 0
    zx: float = 1
    zy: float = 1
    flip_horizontal: bool = False
    flip_vertical: bool = False
    channel_shift_intensity: float | None = None
    brightness: float | None = None

    def applied(self, image: Array, fill_mode: str, fill: float, order: int) -> Array:
        image = self._warped(image, fill_mode, fill, order)
        if self.channel_shift_intensity is not None:
            image = np.clip(image + self.channel_shift_intensity, image.min(), image.max())
        if self.flip_horizontal:
            image = image[:, ::-1]
        if self.flip_vertical:
            image = image[::-1]
        return image if self.brightness is None else _brightened(image, self.brightness)

    def _warped(self, image: Array, fill_mode: str, fill: float, order: int) -> Array:
        if (self.theta, self.tx, self.ty, self.shear, self.zx, self.zy) == (0, 0, 0, 0, 1, 1):
            return image
        from scipy.ndimage import affine_transform

        turn, slant = math.radians(self.theta), math.radians(self.shear)
        rotation = np.array([[math.cos(turn), -math.sin(turn)], [math.sin(turn), math.cos(turn)]])
        shearing = np.array([[1, -math.sin(slant)], [0, math.cos(slant)]])
        # From the (x, y) of a result's pixel to where it is read. Keras takes the centre's x from
        # the height and its y from the width.
        matrix = rotation @ shearing @ np.diag([self.zx, self.zy])
        centre = (np.array(image.shape[:2]) - 1) / 2
        offset = centre - matrix @ centre + rotation @ [self.tx, self.ty]
        planes = [
            affine_transform(
                plane, matrix[::-1, ::-1], offset[::-1], order=order, mode=fill_mode, cval=fill
            )
            for plane in np.moveaxis(image, -1, 0)
        ]
        return np.stack(planes, -1)


def _brightened(image: Array, factor: float) -> Array:
    """In 8 bits. Values that do not fit them are stretched to do so, and then back."""
    from PIL import ImageEnhance

    low, high = image.min(), image.max()
    is_stretched = low < 0 or high > 255
    enhancer = ImageEnhance.Brightness(array_to_img(image, scale=is_stretched))
    result = img_to_array(enhancer.enhance(factor))
    return result / 255 * (high - low) + low if is_stretched else result
