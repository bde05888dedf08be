"""Fields of a layer that take an object, its name or its stored form, and then hold the object."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import MISSING, field
from typing import Any

from edgeflow.keras import activations, constraints, initializers, regularizers
from edgeflow.keras.engine.layer import RESOLVER


def _option(get: Callable[[Any], object], default: object) -> Any:
    return field(default=default, metadata={RESOLVER: get})


def activation_option(default: object = MISSING) -> Any:
    return _option(activations.get, default)


def initializer_option(default: str) -> Any:
    return _option(initializers.get, default)


def regularizer_option() -> Any:
    return _option(regularizers.get, None)


def constraint_option() -> Any:
    return _option(constraints.get, None)
