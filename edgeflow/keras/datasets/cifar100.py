"""Small photos in 100 classes, by Krizhevsky, Nair and Hinton."""

from edgeflow.keras.datasets.files import Splits, cifar_batches, fetched

__all__ = ["load_data"]

_SHA256 = "85cd44d02ba6437773c5bbd22e183051d648de2e7d6b014e1ef29b855ba677a7"


def load_data(label_mode: str = "fine") -> Splits:
    """As CIFAR-10. The "coarse" labels are those of the 20 groups of classes."""
    if label_mode not in ("fine", "coarse"):
        raise ValueError(f'label_mode is "fine" or "coarse", not {label_mode!r}')
    path = fetched("cifar-100-python.tar.gz", _SHA256, "cifar-100-python-target_archive")
    training, test = cifar_batches(path, ["train", "test"], f"{label_mode}_labels")
    return training, test
