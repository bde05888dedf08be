"""The older names of the functions that load data, `ImageDataGenerator` and `Tokenizer`."""

from edgeflow.core.missing import explain_missing_names
from edgeflow.keras.loading.array_datasets import timeseries_dataset_from_array
from edgeflow.keras.loading.folder_datasets import (
    image_dataset_from_directory,
    text_dataset_from_directory,
)
from edgeflow.keras.preprocessing import image, sequence, text

__all__ = [
    "image", "image_dataset_from_directory", "sequence", "text", "text_dataset_from_directory",
    "timeseries_dataset_from_array",
]  # fmt: skip

explain_missing_names(__name__)
