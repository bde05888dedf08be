"""`keras.ops.image`, for one image or a batch with the channels last."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import edgeflow as ef
from edgeflow.core import Tensor
from edgeflow.core.types import TensorLike
from edgeflow.keras.engine.operation import operation
from edgeflow.keras.layers.preprocessing import cropped_to_proportion
from edgeflow.ops.image.geometry import as_image
from edgeflow.ops.shaping import as_axes

__all__ = ["extract_patches", "resize"]


def _on_batch(function: Callable[[Tensor], Tensor], images: TensorLike) -> Tensor:
    x = as_image(images)
    return function(x) if x.ndim == 4 else function(x[None])[0]


def _for_each_axis(value: int | Sequence[int]) -> list[int]:
    return [1, value, value, 1] if isinstance(value, int) else [1, *value, 1]


@operation("Resize")
def resize(
    images: TensorLike,
    size: Sequence[int],
    interpolation: str = "bilinear",
    antialias: bool = False,
    crop_to_aspect_ratio: bool = False,
) -> Tensor:
    """The result has the type of the images."""

    def resized(x: Tensor) -> Tensor:
        if crop_to_aspect_ratio:
            x = cropped_to_proportion(x, *as_axes(size))
        y = ef.image.resize(x, size, interpolation, antialias=antialias)
        return ef.cast(ef.round(y) if y.dtype.kind != x.dtype.kind else y, x.dtype)

    return _on_batch(resized, images)


@operation("ExtractPatches")
def extract_patches(
    images: TensorLike,
    size: int | Sequence[int],
    strides: int | Sequence[int] | None = None,
    dilation_rate: int | Sequence[int] = 1,
    padding: str = "valid",
) -> Tensor:
    """[rows, columns, each patch flattened]. By default the patches lie side by side."""
    sizes, steps, rates = map(_for_each_axis, (size, strides or size, dilation_rate))
    return _on_batch(
        lambda x: ef.image.extract_patches(x, sizes, steps, rates, padding.upper()), images
    )
