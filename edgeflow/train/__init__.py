"""Checkpoints: saving and restoring ours, and reading those and TensorFlow's."""

from edgeflow.train.checkpoint import Checkpoint, CheckpointManager
from edgeflow.train.entries import CheckpointError
from edgeflow.train.locating import latest_checkpoint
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
    "print_tensors_in_checkpoint_file",
]  # fmt: skip
