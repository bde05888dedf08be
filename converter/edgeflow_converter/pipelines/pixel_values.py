"""From the bytes of pixels to the numbers that a network takes."""

from __future__ import annotations

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays
from edgeflow_converter.errors import ConversionError
from edgeflow_converter.ir import Array, Value
from edgeflow_converter.ir.task import NetworkInput

# ITU-R BT.601's shares of red, green and blue, rounded to 16 bits as in Pillow. With these, every
# sum of pixels is exact in float32.
_LUMA = np.array([[19595], [38470], [7471]], np.float32) / 2**16


def grey(pixels: Value) -> Value:
    """[..., 3] as [..., 1], with the bytes of Pillow's mode L."""
    rows = arrays.reshape(arrays.cast(pixels, np.float32), [-1, 3])
    levels = arrays.cast(rows @ _LUMA + 0.5, np.uint8)
    return arrays.reshape(levels, [*arrays.sizes(pixels)[:-1], 1])


def _per_channel(name: str, given: float | tuple[float, ...], default: float, count: int) -> Array:
    numbers = np.ravel(given)
    if len(numbers) not in (0, 1, count):
        raise ConversionError(
            f"{name} has {len(numbers)} numbers, but the network's pixels have {count}"
        )
    return np.full(count, numbers if len(numbers) else default, np.float64)


def input_values(
    pixels: Value,
    port: NetworkInput,
    scale: float | None,
    mean: float | tuple[float, ...],
    std: float | tuple[float, ...],
) -> Value:
    """(pixels * scale - mean) / std. With none of them, an integer input takes the pixels."""
    is_plain = scale is None and not np.size(mean) and not np.size(std)
    if is_plain and port.dtype == np.int8:
        return p.look_up(pixels, np.arange(-128, 128, dtype=np.int8))
    if is_plain and (port.dtype == np.uint8 or (port.dtype.kind in "iu" and not port.scale)):
        return pixels
    channels = pixels.shape[-1]
    assert isinstance(channels, int)
    deviations = _per_channel("std", std, 1, channels)
    factors = (1 / 255 if scale is None else scale) / deviations
    offsets = -_per_channel("mean", mean, 0, channels) / deviations
    return arrays.cast(pixels, np.float32) * factors.astype(np.float32) + offsets.astype(np.float32)
