"""Optimizers and their learning rate schedules."""

from edgeflow.keras.engine.configuration import resolve
from edgeflow.keras.optimizers import schedules
from edgeflow.keras.optimizers.base import Optimizer
from edgeflow.keras.optimizers.rules import SGD, Adadelta, Adagrad, Adam, AdamW, Nadam, RMSprop

__all__ = [
    "Adadelta", "Adagrad", "Adam", "AdamW", "Nadam", "Optimizer", "RMSprop", "SGD", "get",
    "schedules",
]  # fmt: skip


def get(identifier: object) -> Optimizer:
    return resolve(Optimizer.family, identifier)
