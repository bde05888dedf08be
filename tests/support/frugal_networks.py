"""Small networks of bytes, in which a microcontroller runs some of the layers as chains."""

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.ir import Graph, parameter
from support.byte_layers import byte_depthwise, byte_layer, byte_product


def residual_block(rng, x):
    """Its windows keep the image's size, but may look only up or only down."""
    y = x
    for _ in range(rng.integers(1, 4)):
        size = int(rng.choice([1, 2, 3, 5]))
        above = int(rng.integers(size))
        pads = (above, 1, size - 1 - above, 1)
        if rng.random() < 0.5:
            y = byte_depthwise(rng, y, (size, 3), pads=pads)
        else:
            y = byte_product(rng, y, int(rng.choice([16, 40])), (size, 3), pads=pads)
    return byte_product(rng, y, x.shape[3], residual=x)


def max_pool(rng, x):
    size, stride = [(2, 2), (2, 2), (2, 3), (3, 2), (3, 3)][rng.integers(5)]
    pads = (int(rng.integers(2)), 0, int(rng.integers(2)), 0)
    return p.max_pool(x, size=(size, 2), strides=(stride, 1), pads=pads)


def frugal_network(seed):
    """The graph and its input."""
    rng = np.random.default_rng(seed)
    images = rng.integers(0, 256, (1 + seed % 2, 41, 11, 3), np.uint8)
    x = parameter(images.dtype, images.shape)
    y = first = byte_product(rng, x, 24, (3, 3), pads=(1, 1, 1, 1))
    for kind in rng.choice(["block", "block", "layer", "pool"], 1 + seed % 3):
        if kind == "block":
            y = residual_block(rng, y)
        elif min(y.shape[1:3]) > 8:
            y = max_pool(rng, y) if kind == "pool" else byte_layer(rng, y, first)
    return Graph((x,), (byte_product(rng, y, 5),)), images
