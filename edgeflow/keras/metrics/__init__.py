"""Metrics. The name of any loss function also names its mean as a metric."""

from collections.abc import Callable

from edgeflow.core import Tensor
from edgeflow.keras import losses
from edgeflow.keras.engine.configuration import deserializer, name_builtin, resolve, serialize
from edgeflow.keras.losses import (
    binary_crossentropy,
    categorical_crossentropy,
    mean_absolute_error,
    mean_squared_error,
    sparse_categorical_crossentropy,
)
from edgeflow.keras.metrics.base import Mean, Metric, Sum
from edgeflow.keras.metrics.by_class import F1Score, MeanIoU, R2Score
from edgeflow.keras.metrics.confusion import (
    AUC,
    FalseNegatives,
    FalsePositives,
    Precision,
    Recall,
    TrueNegatives,
    TruePositives,
)
from edgeflow.keras.metrics.means import (
    Accuracy,
    BinaryAccuracy,
    BinaryCrossentropy,
    CategoricalAccuracy,
    CategoricalCrossentropy,
    KLDivergence,
    MeanAbsoluteError,
    MeanAbsolutePercentageError,
    MeanMetricWrapper,
    MeanSquaredError,
    MeanSquaredLogarithmicError,
    RootMeanSquaredError,
    SparseCategoricalAccuracy,
    SparseCategoricalCrossentropy,
    SparseTopKCategoricalAccuracy,
    TopKCategoricalAccuracy,
    accuracy,
    binary_accuracy,
    categorical_accuracy,
    sparse_categorical_accuracy,
    sparse_top_k_categorical_accuracy,
    top_k_categorical_accuracy,
)

deserialize = deserializer(Metric.family)

__all__ = [
    "AUC", "Accuracy", "BinaryAccuracy", "BinaryCrossentropy", "CategoricalAccuracy",
    "CategoricalCrossentropy", "F1Score", "FalseNegatives", "FalsePositives", "KLDivergence",
    "Mean", "MeanAbsoluteError", "MeanAbsolutePercentageError", "MeanIoU", "MeanMetricWrapper",
    "MeanSquaredError", "MeanSquaredLogarithmicError", "Metric", "Precision", "R2Score", "Recall",
    "RootMeanSquaredError", "SparseCategoricalAccuracy", "SparseCategoricalCrossentropy",
    "SparseTopKCategoricalAccuracy", "Sum", "TopKCategoricalAccuracy", "TrueNegatives",
    "TruePositives", "binary_accuracy", "binary_crossentropy", "categorical_accuracy",
    "categorical_crossentropy", "deserialize", "get", "mean_absolute_error", "mean_squared_error",
    "serialize", "sparse_categorical_accuracy", "sparse_categorical_crossentropy",
    "sparse_top_k_categorical_accuracy", "top_k_categorical_accuracy",
]  # fmt: skip

name_builtin(Metric.family, accuracy, "accuracy", "acc")
for _names, _owner in (__all__, globals()), (losses.__all__, vars(losses)):
    for _name in _names:
        # As a metric, Keras has the cosine with the other sign.
        if _name.islower() and _name not in (
            "get",
            "serialize",
            "deserialize",
            "cosine_similarity",
        ):
            name_builtin(Metric.family, _owner[_name], _name)


def get(identifier: object) -> Metric | Callable[..., Tensor]:
    return resolve(Metric.family, identifier)
