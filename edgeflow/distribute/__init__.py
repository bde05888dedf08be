"""Data-parallel training over MPI, under TensorFlow's names."""

from typing import TYPE_CHECKING

from edgeflow.core.missing import explaining_missing_names
from edgeflow.distribute.mirrored import MirroredStrategy, MultiWorkerMirroredStrategy
from edgeflow.distribute.strategy import ReduceOp, Strategy, get_strategy

__all__ = [
    "MirroredStrategy",
    "MultiWorkerMirroredStrategy",
    "ReduceOp",
    "Strategy",
    "get_strategy",
]

if not TYPE_CHECKING:  # a type checker would accept any name
    __getattr__ = explaining_missing_names(__name__, __all__)
