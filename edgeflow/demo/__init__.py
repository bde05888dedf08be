"""The digits, and the small CNN, of `edgeflow demo`."""

from __future__ import annotations

from importlib.resources import files
from typing import Any

import numpy as np

from edgeflow_converter.ir import Array

CREDIT = "5,000 MNIST digits, by LeCun, Cortes and Burges (CC BY-SA 3.0)"
CLASS_NAMES = tuple("0123456789")
_EPOCHS = 3
_BATCH_SIZE = 32
# With so few digits, copies moved by these many pixels halve the errors.
_SHIFTS = ((0, 0), (2, 0), (-2, 0), (0, 2), (0, -2))


def load_digits() -> tuple[tuple[Array, Array], tuple[Array, Array]]:
    """Training and test sets: float images [n, 28, 28, 1] in [0, 1], and their digits."""
    with files(__package__).joinpath("mnist_5k.npz").open("rb") as file, np.load(file) as data:
        train, test = (
            (data[f"x_{part}"][..., None] / np.float32(255), data[f"y_{part}"].astype(np.int32))
            for part in ("train", "test")
        )
    return train, test


def network() -> Any:
    from edgeflow import keras

    return keras.Sequential(
        [
            keras.Input((28, 28, 1), name="image"),
            keras.layers.Conv2D(16, 3, activation="relu", name="conv1"),
            keras.layers.MaxPooling2D(name="pool1"),
            keras.layers.Conv2D(32, 3, activation="relu", name="conv2"),
            keras.layers.MaxPooling2D(name="pool2"),
            keras.layers.Flatten(name="flatten"),
            keras.layers.Dropout(0.3, name="dropout"),
            keras.layers.Dense(10, activation="softmax", name="scores"),
        ],
        name="digits",
    )


def train(images: Array, digits: Array, *, verbose: bool = False) -> Any:
    """Seeded, so that every machine ends with the same weights."""
    from edgeflow import keras, ops

    ops.random.set_seed(0)
    model = network()
    images = np.concatenate([np.roll(images, shift, (1, 2)) for shift in _SHIFTS])
    digits = np.tile(digits, len(_SHIFTS))
    rate = keras.optimizers.schedules.CosineDecay(5e-3, _EPOCHS * len(images) // _BATCH_SIZE)
    model.compile(
        optimizer=keras.optimizers.Adam(rate),
        loss="sparse_categorical_crossentropy",
        metrics=["accuracy"],
    )
    model.fit(images, digits, batch_size=_BATCH_SIZE, epochs=_EPOCHS, verbose=int(verbose))
    return model
