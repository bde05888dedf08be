"""The indices that go with a max pool."""

from __future__ import annotations

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays, convolution, reductions
from edgeflow_converter.compose.convolution import Geometry
from edgeflow_converter.ir import Value
from edgeflow_converter.primitives.reductions import extreme


def places_of_maxima(x: Value, geometry: Geometry, column_major: bool = False) -> Value:
    """Where in the flattened x each window's first maximum is.

    x has its channels first, and the result has them last.
    """
    batch, channels, *image = arrays.sizes(x)
    # Numbered from 1, since padding reads as 0.
    numbers = p.iota(batch * channels * arrays.size_product(image)) + 1
    numbers = arrays.reshape(
        numbers, [batch, channels, *(reversed(image) if column_major else image)]
    )
    if column_major:
        numbers = arrays.transpose(numbers, [0, 1, *range(x.ndim - 1, 1, -1)])
    values, places = (
        convolution.patches(arrays.move_axis(y, 1, -1), **vars(geometry)) for y in (x, numbers)
    )
    values = p.select(places > 0, values, extreme(x.dtype, largest=False))
    beaten = values < arrays.reduce(p.reduce_max, values, -2, keepdims=True)
    first = reductions.argmax(~beaten & (places > 0), -2, keepdims=True)
    return arrays.squeeze(arrays.take_along_axis(places, first, -2), -2) - 1
