"""Input pipelines, under TensorFlow's names."""

from typing import TYPE_CHECKING

from edgeflow.core.missing import Namespace, explaining_missing_names
from edgeflow.data.csv_batches import make_csv_dataset
from edgeflow.data.dataset import AUTOTUNE, Dataset
from edgeflow.data.elements import element_of
from edgeflow.data.options import Options
from edgeflow.data.readers import CsvDataset, TextLineDataset
from edgeflow.data.resampling import rejection_resample
from edgeflow.data.sources import Listed
from edgeflow.data.stage import INFINITE_CARDINALITY, UNKNOWN_CARDINALITY

# Where older programs look for these.
experimental = Namespace(
    "edgeflow.data.experimental",
    AUTOTUNE=AUTOTUNE,
    INFINITE_CARDINALITY=INFINITE_CARDINALITY,
    UNKNOWN_CARDINALITY=UNKNOWN_CARDINALITY,
    Counter=Dataset.counter,
    CsvDataset=CsvDataset,
    cardinality=Dataset.cardinality,
    choose_from_datasets=Dataset.choose_from_datasets,
    from_list=lambda elements, name=None: Dataset(Listed(list(map(element_of, elements)))),
    make_csv_dataset=make_csv_dataset,
    rejection_resample=rejection_resample,
    sample_from_datasets=Dataset.sample_from_datasets,
)

__all__ = [
    "AUTOTUNE", "INFINITE_CARDINALITY", "UNKNOWN_CARDINALITY", "Dataset", "Options",
    "TextLineDataset", "experimental",
]  # fmt: skip

if not TYPE_CHECKING:  # a type checker would accept any name
    __getattr__ = explaining_missing_names(__name__, __all__)
