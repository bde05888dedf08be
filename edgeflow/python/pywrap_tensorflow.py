"""The checkpoint reader, from where TensorFlow 1 kept it."""

from edgeflow.train import NewCheckpointReader

__all__ = ["NewCheckpointReader"]
