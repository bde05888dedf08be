"""The handlers, by family of operator. Importing a module adds its handlers to the table."""

from edgeflow_converter.importers.tflite.operators import (  # noqa: F401
    activations,
    control,
    detection,
    elementwise,
    indexing,
    lists,
    mediapipe,
    products,
    randomness,
    recurrent,
    reductions,
    rotations,
    shaping,
    spectra,
    stablehlo,
    tensorflow,
    windows,
)
