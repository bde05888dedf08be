"""Random layers on images of bytes, whose results spread over the whole range."""

import numpy as np

from edgeflow_converter import primitives as p

BYTES = {"zero_point": 120, "output": (120, 0, 255)}


def byte_product(rng, x, columns, size=(1, 1), residual=None, **window):
    groups = window.get("groups", 1)
    together = size[1] if window.get("dilations", (1, 1))[1] == 1 and groups == 1 else 1
    runs, length = size[0] * size[1] // together, together * x.shape[3] // groups
    weights = np.zeros((runs, -(-length // 4) * 4, columns), np.int8)
    # Small weights take the kernels that read the input unstaged.
    largest = rng.choice([60, 127])
    weights[:, :length] = rng.integers(-largest, largest + 1, (runs, length, columns))
    scales = np.full(columns, 2 / largest / np.sqrt(runs * length), np.float32)
    if residual is not None:
        window |= {"residual_zero_point": 120, "residual_scale": 0.5}
    return p.integer_product(x, weights, None, scales, None, residual, size=size, **BYTES, **window)


def byte_depthwise(rng, x, size, **window):
    channels = x.shape[3]
    weights = rng.integers(-127, 128, (*size, channels)).astype(np.int8)
    scales = np.full(channels, 0.015 / np.sqrt(size[0] * size[1]), np.float32)
    bias = np.zeros(channels, np.float32)
    return p.integer_depthwise(x, weights, None, scales, bias, **BYTES, **window)


def byte_layer(rng, x, first):
    kind = rng.choice(["pointwise", "residual", "depthwise", "depthwise", "dense", "grouped"])
    if kind == "residual" and x.shape[:3] == first.shape[:3]:
        return byte_product(rng, x, first.shape[3], residual=first)
    if kind in ("pointwise", "residual"):
        return byte_product(rng, x, int(rng.choice([24, 38, 72])))
    size = [(3, 3), (3, 3), (5, 5), (2, 3), (1, 1)][rng.integers(5)]
    window = {
        "strides": (int(rng.choice([1, 1, 1, 2, 3])), 1),
        "dilations": (int(rng.choice([1, 1, 1, 2])), 1),
        "pads": tuple(rng.integers(0, 4, 4).tolist()) if rng.random() < 0.6 else (0, 0, 0, 0),
    }
    if kind == "depthwise":
        return byte_depthwise(rng, x, size, **window)
    if kind == "grouped":
        return byte_product(rng, x, 32, size, groups=2, **window)
    return byte_product(rng, x, 24, size, **window)
