"""Comparing a converted PyTorch model with PyTorch."""

import numpy as np
import torch
from torch.utils._pytree import tree_leaves

import edgeflow as ef


class Lambda(torch.nn.Module):
    def __init__(self, function, **submodules):
        super().__init__()
        self.function = function
        for name, submodule in submodules.items():
            self.add_module(name, submodule)

    def forward(self, *inputs):
        return self.function(*inputs)


def noise(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


def run(path, *inputs):
    """The outputs of a file, for its inputs in their order."""
    interpreter = path if isinstance(path, ef.Interpreter) else ef.Interpreter(path)
    ports = interpreter.signatures["main"].inputs
    return interpreter.run({port.name: x.numpy() for port, x in zip(ports, inputs, strict=True)})


def assert_agrees(path, module, *inputs, tolerance=1e-4):
    with torch.no_grad():
        expected = tree_leaves(module(*(x.clone() for x in inputs)))
    outputs = run(path, *inputs)
    for (name, y), theirs in zip(outputs.items(), expected, strict=True):
        np.testing.assert_allclose(
            y, np.asarray(theirs), tolerance, tolerance, err_msg=name, strict=True
        )
