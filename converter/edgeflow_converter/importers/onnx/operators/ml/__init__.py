"""The domain ai.onnx.ml, in which scikit-learn, XGBoost and LightGBM are exported."""

from edgeflow_converter.importers.onnx.operators.ml import (  # noqa: F401
    features,
    linear,
    support_vectors,
    trees,
)
