"""Optimizers and their learning rate schedules."""

from edgeflow.keras.engine.configuration import resolve
from edgeflow.keras.optimizers import schedules
from edgeflow.keras.optimizers.base import Optimizer
from edgeflow.keras.optimizers.rules import SGD, Adagrad, Adam, AdamW, RMSprop

__all__ = ["SGD", "Adagrad", "Adam", "AdamW", "Optimizer", "RMSprop", "get", "schedules"]


def get(identifier: object) -> Optimizer:
    return resolve(Optimizer.family, identifier)
