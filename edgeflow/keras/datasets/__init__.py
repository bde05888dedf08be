"""The small data sets that Keras publishes. Each is downloaded once, into Keras's cache."""

from edgeflow.core.missing import explain_missing_names
from edgeflow.keras.datasets import cifar10, cifar100, fashion_mnist, imdb, mnist

__all__ = ["cifar10", "cifar100", "fashion_mnist", "imdb", "mnist"]

explain_missing_names(__name__)
