"""TensorFlow Lite's names for `convert` and `Interpreter`, so that its usual scripts run."""

from edgeflow.core.missing import explain_missing_names
from edgeflow.lite import experimental
from edgeflow.lite.converter import OpsSet, Optimize, TFLiteConverter
from edgeflow.lite.interpreter import Interpreter

__all__ = ["Interpreter", "OpsSet", "Optimize", "TFLiteConverter", "experimental"]

explain_missing_names(__name__)
