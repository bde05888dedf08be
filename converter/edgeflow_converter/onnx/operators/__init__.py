"""The handlers, by family. Importing this fills the table in `registry`."""

from edgeflow_converter.onnx.operators import (  # noqa: F401
    activations,
    attention,
    constants,
    control,
    convolution,
    detection,
    elementwise,
    indexing,
    norms,
    products,
    quantized,
    quantized_runtime,
    randomness,
    recurrent,
    reductions,
    resize,
    searching,
    sequences,
    shaping,
    signal,
)
