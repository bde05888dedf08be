"""Importing this package registers every handler. Each module holds one family of operators."""

from edgeflow_converter.importers.torch.operators import (  # noqa: F401
    activations,
    control,
    convolution,
    counting,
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
