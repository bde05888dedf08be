"""Writes the files beside it with litert-torch 0.10, each with an input and PyTorch's answer."""

import sys
from pathlib import Path

import litert_torch
import numpy as np
import torch
from litert_torch.hlfb import StableHLOCompositeBuilder
from torch.nn import functional

IMAGE, VOLUME, MATRIX = (2, 3, 7, 8), (1, 2, 5, 6, 7), (4, 6)


def places(x, count):
    """Indices that depend on the input, so that the exporter cannot fold them."""
    return (x.abs() * 100).long() % count


def composite(x):
    builder = StableHLOCompositeBuilder("example.gate", {"gain": 2.0})
    x = builder.mark_inputs(x)
    return builder.mark_outputs(x * torch.sigmoid(x * 2))


CASES = {
    "max_pool_dilated": (IMAGE, lambda x: functional.max_pool2d(x, 2, 1, dilation=2)),
    "max_pool_3d": (VOLUME, lambda x: functional.max_pool3d(x, 2, 2, 1)),
    "average_pool_ceil": (IMAGE, lambda x: functional.avg_pool2d(x, 3, 2, 1, True, False)),
    "average_pool_3d": (VOLUME, lambda x: functional.avg_pool3d(x, 2, 2, 1)),
    "scatter": (MATRIX, lambda x: x.scatter(1, places(x[:, :1], 6), x[:, 1:2])),
    "scatter_add": (MATRIX, lambda x: x.scatter_add(1, places(x, 6), x * 2)),
    "scatter_max": (MATRIX, lambda x: x.scatter_reduce(0, places(x, 4), x * 2, "amax")),
    "index_add": (MATRIX, lambda x: x.index_add(0, places(x[0, :4], 4), x * 2)),
    "index_put": (MATRIX, lambda x: x.index_put((places(x[0, :1], 4),), x[1] * 2)),
    "slice_scatter": (MATRIX, lambda x: x.slice_scatter(x[:, :3] * 2, 1, 0, 6, 2)),
    "sort": (MATRIX, lambda x: x.sort().values),
    "sort_descending": (MATRIX, lambda x: x.sort(0, descending=True).values),
    "sort_integers": (MATRIX, lambda x: (x * 3).int().sort().values),
    "max_pool_of_integers": (IMAGE, lambda x: functional.max_pool2d((x * 9).int(), 2, 1, 1, 2)),
    "composite": (MATRIX, composite),
}


class Module(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def write(name):
    shape, function = CASES[name]
    x = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    results = function(x)
    path = Path(__file__).with_name(name)
    litert_torch.convert(Module(function).eval(), (x,)).export(f"{path}.tflite")
    np.savez_compressed(path, x, *(results if isinstance(results, tuple) else [results]))


if __name__ == "__main__":
    for name in sys.argv[1:] or CASES:
        write(name)
