"""Input pipelines, under TensorFlow's names."""

from types import SimpleNamespace

from edgeflow.data.dataset import AUTOTUNE, Dataset
from edgeflow.data.stage import INFINITE_CARDINALITY, UNKNOWN_CARDINALITY

# Where older programs look for these.
experimental = SimpleNamespace(AUTOTUNE=AUTOTUNE, cardinality=Dataset.cardinality)

__all__ = ["AUTOTUNE", "INFINITE_CARDINALITY", "UNKNOWN_CARDINALITY", "Dataset", "experimental"]
