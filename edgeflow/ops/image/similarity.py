"""The structural similarity of two images."""

from __future__ import annotations

import numpy as np

from edgeflow.core.location import located
from edgeflow.core.tensor import Tensor
from edgeflow.core.types import TensorLike
from edgeflow.ops.elementwise import cast, square
from edgeflow.ops.image.colour import convert_image_dtype
from edgeflow.ops.image.geometry import as_image
from edgeflow.ops.nn import depthwise_conv2d
from edgeflow.ops.reductions import reduce_mean


def _local_means(images: Tensor, size: int, sigma: float) -> Tensor:
    """Weighted by a Gaussian, wherever the whole window fits."""
    height, width, channels = images.shape.as_list()[-3:]
    if any(side is not None and side < size for side in (height, width)):
        raise ValueError(located(f"ssim needs {size} x {size} pixels, not {height} x {width}"))
    if channels is None:
        raise ValueError(located("ssim needs a fixed number of channels"))
    bell = np.exp(-0.5 * ((np.arange(size) - (size - 1) / 2) / sigma) ** 2)
    window = np.outer(bell, bell) / bell.sum() ** 2
    kernel = np.tile(window[:, :, None, None], (1, 1, channels, 1)).astype(np.float32)
    if images.ndim == 3:
        return depthwise_conv2d(images[None], kernel, [1, 1, 1, 1], "VALID")[0]
    return depthwise_conv2d(images, kernel, [1, 1, 1, 1], "VALID")


def ssim(
    img1: TensorLike,
    img2: TensorLike,
    max_val: float,
    filter_size: int = 11,
    filter_sigma: float = 1.5,
    k1: float = 0.01,
    k2: float = 0.03,
) -> Tensor:
    """One number for each pair of images, which is 1 where they are equal."""
    if filter_size < 1 or filter_sigma <= 0:
        raise ValueError(located("filter_size and filter_sigma must be above 0"))
    first = as_image(img1)
    peak = convert_image_dtype(cast(max_val, first.dtype), np.float32)
    x, y = (convert_image_dtype(image, np.float32) for image in (first, as_image(img2)))
    mean_x, mean_y, mean_product, mean_squares = (
        _local_means(images, filter_size, filter_sigma) for images in (x, y, x * y, x * x + y * y)
    )
    product, squares = mean_x * mean_y, square(mean_x) + square(mean_y)
    c1, c2 = square(k1 * peak), square(k2 * peak)
    luminance = (2 * product + c1) / (squares + c1)
    structure = (2 * (mean_product - product) + c2) / (mean_squares - squares + c2)
    return reduce_mean(luminance * structure, (-3, -2, -1))
