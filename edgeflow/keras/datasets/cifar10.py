"""Small photos in 10 classes, by Krizhevsky, Nair and Hinton."""

import numpy as np

from edgeflow.keras.datasets.files import Splits, cifar_batches, fetched

__all__ = ["load_data"]

_SHA256 = "6d958be074577803d12ecdefd02955f39262c83c16fe9348329d7fe0b5c001ce"


def load_data() -> Splits:
    """uint8 images of 32x32x3 and labels of [1]: 50,000 to train on, and 10,000 to test on."""
    path = fetched("cifar-10-python.tar.gz", _SHA256, "cifar-10-batches-py-target_archive")
    names = [*(f"data_batch_{number}" for number in range(1, 6)), "test_batch"]
    *training, (x_test, y_test) = cifar_batches(path, names, "labels")
    x_train, y_train = map(np.concatenate, zip(*training, strict=True))
    return (x_train, y_train.astype(np.uint8)), (x_test, y_test.astype(np.uint8))
