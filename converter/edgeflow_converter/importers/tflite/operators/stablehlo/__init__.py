"""The operators of StableHLO that litert-torch and JAX leave in a file, where TFLite has none."""

from edgeflow_converter.importers.tflite.operators.stablehlo import (  # noqa: F401
    elementwise,
    indexing,
    sorting,
    windows,
)
