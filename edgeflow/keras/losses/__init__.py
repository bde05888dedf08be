"""Losses, as classes and as functions that give one value for each sample."""

from collections.abc import Callable

from edgeflow.core import Tensor
from edgeflow.keras.engine.configuration import deserializer, name_builtin, resolve, serialize
from edgeflow.keras.losses.classes import (
    BinaryCrossentropy,
    CategoricalCrossentropy,
    CosineSimilarity,
    Hinge,
    Huber,
    KLDivergence,
    LogCosh,
    Loss,
    MeanAbsoluteError,
    MeanAbsolutePercentageError,
    MeanSquaredError,
    MeanSquaredLogarithmicError,
    Poisson,
    Reduction,
    SparseCategoricalCrossentropy,
    SquaredHinge,
)
from edgeflow.keras.losses.focal import (
    BinaryFocalCrossentropy,
    CategoricalFocalCrossentropy,
    binary_focal_crossentropy,
    categorical_focal_crossentropy,
)
from edgeflow.keras.losses.functions import (
    binary_crossentropy,
    categorical_crossentropy,
    cosine_similarity,
    hinge,
    huber,
    kl_divergence,
    log_cosh,
    mean_absolute_error,
    mean_absolute_percentage_error,
    mean_squared_error,
    mean_squared_logarithmic_error,
    poisson,
    sparse_categorical_crossentropy,
    squared_hinge,
)

mse, mae, kld = mean_squared_error, mean_absolute_error, kl_divergence
mape, msle = mean_absolute_percentage_error, mean_squared_logarithmic_error
MSE, MAE = mse, mae
deserialize = deserializer(Loss.family)

__all__ = [
    "BinaryCrossentropy", "BinaryFocalCrossentropy", "CategoricalCrossentropy",
    "CategoricalFocalCrossentropy", "CosineSimilarity", "Hinge", "Huber", "KLDivergence", "LogCosh",
    "Loss", "MAE", "MSE", "MeanAbsoluteError", "MeanAbsolutePercentageError", "MeanSquaredError",
    "MeanSquaredLogarithmicError", "Poisson", "Reduction", "SparseCategoricalCrossentropy",
    "SquaredHinge", "binary_crossentropy", "binary_focal_crossentropy", "categorical_crossentropy",
    "categorical_focal_crossentropy", "cosine_similarity", "deserialize", "get", "hinge", "huber",
    "kl_divergence", "kld", "log_cosh", "mae", "mape", "mean_absolute_error",
    "mean_absolute_percentage_error", "mean_squared_error", "mean_squared_logarithmic_error", "mse",
    "msle", "poisson", "serialize", "sparse_categorical_crossentropy", "squared_hinge",
]  # fmt: skip

for _name in __all__:
    if _name.islower() and _name not in ("get", "serialize", "deserialize"):
        name_builtin(Loss.family, globals()[_name], _name)
name_builtin(Loss.family, binary_crossentropy, "bce", "BCE")


def get(identifier: object) -> Callable[..., Tensor]:
    return resolve(Loss.family, identifier)
