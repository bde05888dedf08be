"""Pictures of clothes, by Zalando Research (MIT licence)."""

import gzip
import os

import numpy as np

from edgeflow.keras.datasets.files import Splits, fetched
from edgeflow_converter.ir import Array

__all__ = ["load_data"]

_SHA256 = {
    "train-images-idx3": "3aede38d61863908ad78613f6a32ed271626dd12800ba2636569512369268a84",
    "train-labels-idx1": "a04f17134ac03560a47e3764e11b92fc97de4d1bfaf8ba1a3aa29af54cc90845",
    "t10k-images-idx3": "346e55b948d973a97e58d2351dde16a484bd415d4595297633bb08f03db6a073",
    "t10k-labels-idx1": "67da17c76eaffca5446c3361aaab5c3cd6d1c2608764d35dfb1850b086bf8dd5",
}


def _read(name: str) -> Array:
    """An IDX file has its rank in the fourth byte, then its sizes, then its bytes."""
    folder = os.path.join("datasets", "fashion-mnist")
    with gzip.open(fetched(f"{name}-ubyte.gz", _SHA256[name], folder=folder), "rb") as file:
        rank = file.read(4)[-1]
        shape = np.frombuffer(file.read(4 * rank), ">u4")
        return np.frombuffer(file.read(), np.uint8).reshape(shape).copy()


def load_data() -> Splits:
    """uint8 images of 28x28 in 10 classes: 60,000 to train on, and 10,000 to test on."""
    x_train, y_train, x_test, y_test = map(_read, _SHA256)
    return (x_train, y_train), (x_test, y_test)
