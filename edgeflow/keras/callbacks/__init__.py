"""What `fit` calls as it goes."""

from edgeflow.keras.callbacks.backup import BackupAndRestore
from edgeflow.keras.callbacks.base import Callback, History, LambdaCallback
from edgeflow.keras.callbacks.checkpoints import ModelCheckpoint
from edgeflow.keras.callbacks.logging import CSVLogger, TensorBoard
from edgeflow.keras.callbacks.steering import (
    EarlyStopping,
    LearningRateScheduler,
    ReduceLROnPlateau,
    TerminateOnNaN,
)

__all__ = [
    "BackupAndRestore", "CSVLogger", "Callback", "EarlyStopping", "History", "LambdaCallback",
    "LearningRateScheduler", "ModelCheckpoint", "ReduceLROnPlateau", "TensorBoard",
    "TerminateOnNaN",
]  # fmt: skip
