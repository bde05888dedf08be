"""With mode="auto", callbacks ask the watched metric which way is better."""

import numpy as np
import pytest

from edgeflow import keras
from edgeflow.keras import callbacks, metrics

X = np.random.RandomState(0).standard_normal((8, 2)).astype(np.float32)


def best_epoch(compiled, monitor, outputs=("y",), **options):
    """Of three epochs, in which the watched value is 0.5, 0.9 and 0.1."""
    x = keras.Input((2,))
    model = keras.Model(x, [keras.layers.Dense(1, "sigmoid", name=name)(x) for name in outputs])
    model.compile("sgd", "mse", metrics={outputs[0]: [compiled]})

    def replace(epoch, logs):
        assert monitor in logs
        logs[monitor] = [0.5, 0.9, 0.1][epoch]

    stop = callbacks.EarlyStopping(monitor, patience=5, **options)
    data = X, [X[:, :1] > 0] * len(outputs)
    listed = [callbacks.LambdaCallback(on_epoch_end=replace), stop]
    model.fit(*data, validation_data=data, epochs=3, verbose=0, callbacks=listed)
    return stop.best_epoch


HIGHEST, LOWEST = 1, 2


class Score(metrics.MeanAbsoluteError):
    _direction = "up"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("make", "monitor", "expected"),
    [
        (lambda: metrics.AUC(name="roc"), "val_roc", HIGHEST),
        (lambda: metrics.Recall(name="sensitivity"), "sensitivity", HIGHEST),
        (lambda: metrics.TruePositives(name="hits"), "hits", HIGHEST),
        (lambda: metrics.BinaryAccuracy(name="val_right"), "val_right", HIGHEST),
        (lambda: "accuracy", "val_accuracy", HIGHEST),
        (lambda: Score(name="error"), "error", HIGHEST),
        (lambda: metrics.MeanAbsoluteError(name="acceleration"), "val_acceleration", LOWEST),
        (lambda: metrics.RootMeanSquaredError(name="true_error"), "true_error", LOWEST),
        (lambda: metrics.FalseNegatives(name="recall_gap"), "recall_gap", LOWEST),
        (lambda: keras.losses.Huber(name="inaccuracy"), "inaccuracy", LOWEST),
        (lambda: "mae", "mae", LOWEST),
        (lambda: "mae", "val_loss", LOWEST),
    ],
)
def test_the_name_of_a_metric_does_not_matter(make, monitor, expected):
    assert best_epoch(make(), monitor) == expected


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("monitor", ["val_acceleration_mae", "acceleration_loss"])
def test_nor_does_the_name_of_an_output(monitor):
    assert best_epoch("mae", monitor, ("acceleration", "other")) == LOWEST


def dice(y_true, y_pred):
    return y_true * y_pred


def test_a_metric_that_does_not_say_needs_a_mode():
    with pytest.warns(UserWarning, match='cannot tell which way "dice" is better.*mode="max"'):
        assert best_epoch(dice, "dice") == LOWEST
    assert best_epoch(dice, "dice", mode="max") == HIGHEST
