"""Input pipelines, under TensorFlow's names."""

from edgeflow.data.dataset import AUTOTUNE, Dataset
from edgeflow.data.stage import INFINITE_CARDINALITY, UNKNOWN_CARDINALITY

__all__ = ["AUTOTUNE", "INFINITE_CARDINALITY", "UNKNOWN_CARDINALITY", "Dataset"]
