"""The small data sets that Keras publishes. Each is downloaded once, into Keras's cache."""

from edgeflow.keras.datasets import cifar10, cifar100, fashion_mnist, imdb, mnist

__all__ = ["cifar10", "cifar100", "fashion_mnist", "imdb", "mnist"]
