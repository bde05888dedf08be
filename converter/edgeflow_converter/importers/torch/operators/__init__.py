"""Importing this package registers every handler."""

from edgeflow_converter.importers.torch.operators import (  # noqa: F401
    activations,
    control,
    convolution,
    creation,
    elementwise,
    indexing,
    norms,
    numbers,
    pooling,
    products,
    recurrent,
    reductions,
    resize,
    shaping,
    spectra,
)
