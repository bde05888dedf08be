"""Data-parallel training over MPI, under TensorFlow's names."""

from edgeflow.distribute.mirrored import MultiWorkerMirroredStrategy
from edgeflow.distribute.strategy import ReduceOp, Strategy, get_strategy

__all__ = ["MultiWorkerMirroredStrategy", "ReduceOp", "Strategy", "get_strategy"]
