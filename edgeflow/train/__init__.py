"""Checkpoints: saving and restoring ours, and reading those and TensorFlow's."""

from typing import TYPE_CHECKING

from edgeflow.core.missing import explaining_missing_names
from edgeflow.train.checkpoint import Checkpoint, CheckpointManager
from edgeflow.train.entries import CheckpointError
from edgeflow.train.locating import get_checkpoint_state, latest_checkpoint
from edgeflow.train.reader import (
    NewCheckpointReader,
    list_variables,
    load_checkpoint,
    load_variable,
    print_tensors_in_checkpoint_file,
)

__all__ = [
    "Checkpoint", "CheckpointError", "CheckpointManager", "NewCheckpointReader",
    "latest_checkpoint", "list_variables", "load_checkpoint", "load_variable",
    "get_checkpoint_state", "print_tensors_in_checkpoint_file",
]  # fmt: skip

if not TYPE_CHECKING:  # a type checker would accept any name
    __getattr__ = explaining_missing_names(__name__, __all__)
