"""Handwritten digits, by LeCun, Cortes and Burges (CC BY-SA 3.0)."""

import numpy as np

from edgeflow.keras.datasets.files import Splits, fetched

__all__ = ["load_data"]

_SHA256 = "731c5ac602752760c8e48fbffcf8c3b850d9dc2a2aedcf2cc48468fc17b673d1"


def load_data(path: str = "mnist.npz") -> Splits:
    """uint8 images of 28x28 and their digits: 60,000 to train on, and 10,000 to test on."""
    with np.load(fetched("mnist.npz", _SHA256, path)) as arrays:
        return (arrays["x_train"], arrays["y_train"]), (arrays["x_test"], arrays["y_test"])
