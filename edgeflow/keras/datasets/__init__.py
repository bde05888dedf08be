"""The small data sets that Keras publishes. Each is downloaded once, into Keras's cache."""

from edgeflow.core.missing import explain_missing_names
from edgeflow.keras.datasets import (
    boston_housing,
    california_housing,
    cifar10,
    cifar100,
    fashion_mnist,
    imdb,
    mnist,
    reuters,
)

__all__ = [
    "boston_housing", "california_housing", "cifar10", "cifar100", "fashion_mnist", "imdb", "mnist",
    "reuters",
]  # fmt: skip

explain_missing_names(__name__)
