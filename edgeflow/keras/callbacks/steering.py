"""Callbacks that stop a run or change its learning rate."""

from __future__ import annotations

import inspect
import math
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from edgeflow.keras.callbacks.base import Callback, Logs, Remembering
from edgeflow.keras.engine.state import prefixed, within

# Released programs count on this guess for a metric that does not say which way is better.
_BETTER_WHEN_HIGHER = ("acc", "auc", "precision", "recall", "true_", "f1", "iou")


class Monitoring(Remembering):
    """Watches one of the logs for its best value. "auto" asks the metric which way is better."""

    monitor: str
    mode: str
    verbose: int
    best: float | None = None

    def __post_init__(self) -> None:
        if self.mode not in ("auto", "min", "max"):
            raise ValueError(f'mode is "auto", "min" or "max", not {self.mode!r}')

    def _watched(self, logs: Mapping[str, Any]) -> float | None:
        if self.monitor not in logs:
            message = f'{type(self).__name__} watches "{self.monitor}", but has only {list(logs)}'
            warnings.warn(message, stacklevel=2)
            return None
        return float(logs[self.monitor])

    def _higher_is_better(self) -> bool:
        if self.mode != "auto":
            return self.mode == "max"
        if direction := self.model._direction_of(self.monitor):
            return bool(direction == "up")
        name = self.monitor.lower()
        guess = not name.endswith("loss") and any(word in name for word in _BETTER_WHEN_HIGHER)
        warnings.warn(
            f'{type(self).__name__} cannot tell which way "{self.monitor}" is better, and takes '
            f'{"higher" if guess else "lower"} for better. Pass mode="max" or mode="min".',
            stacklevel=2,
        )
        return guess

    def _beats(self, value: float, other: float | None, margin: float = 0.0) -> bool:
        sign = 1 if self._higher_is_better() else -1
        return not math.isnan(value) if other is None else sign * (value - other) > abs(margin)

    def _say(self, message: str) -> None:
        if self.verbose and self._is_chief:
            print(message)


@dataclass(eq=False)
class EarlyStopping(Monitoring):
    """Stops after `patience` epochs in which the watched value did not improve by `min_delta`."""

    monitor: str = "val_loss"
    min_delta: float = 0.0
    patience: int = 0
    verbose: int = 0
    mode: str = "auto"
    baseline: float | None = None
    restore_best_weights: bool = False
    start_from_epoch: int = 0

    _kept = ("best", "best_epoch", "wait", "stopped_epoch")

    def on_train_begin(self, logs: Logs | None = None) -> None:
        self.best = None
        self.best_weights: list[Any] = []
        self.best_epoch = self.wait = self.stopped_epoch = 0

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if (value := self._watched(logs)) is None or epoch < self.start_from_epoch:
            return
        self.wait += 1
        if self._beats(value, self.best, self.min_delta):
            self.best, self.best_epoch = value, epoch
            if self.restore_best_weights:
                self.best_weights = self.model.get_weights()
            if self._beats(value, self.baseline, self.min_delta):
                self.wait = 0
        elif self.wait >= self.patience and epoch > 0:
            self.stopped_epoch, self.model.stop_training = epoch, True
            self._say(f"Epoch {epoch + 1}: early stopping")

    def on_train_end(self, logs: Logs | None = None) -> None:
        if self.best_weights:
            self._say(f"Restoring the weights of epoch {self.best_epoch + 1}")
            self.model.set_weights(self.best_weights)

    def checkpoint_state(self) -> dict[str, Any]:
        weights = {str(index): weight for index, weight in enumerate(self.best_weights)}
        return super().checkpoint_state() | prefixed("weights", weights)

    def restore_checkpoint_state(self, arrays: Mapping[str, Any]) -> None:
        super().restore_checkpoint_state(arrays)
        weights = within(arrays, "weights")
        self.best_weights = [weights[str(index)] for index in range(len(weights))]


@dataclass(eq=False)
class ReduceLROnPlateau(Monitoring):
    """Multiplies the learning rate by `factor` after `patience` epochs without improvement."""

    monitor: str = "val_loss"
    factor: float = 0.1
    patience: int = 10
    verbose: int = 0
    mode: str = "auto"
    min_delta: float = 1e-4
    cooldown: int = 0
    min_lr: float = 0.0

    _kept = ("best", "wait", "cooldown_counter")

    def on_train_begin(self, logs: Logs | None = None) -> None:
        if not 0 < self.factor < 1:
            raise ValueError(f"factor must be between 0 and 1, not {self.factor}")
        self.best, self.wait, self.cooldown_counter = None, 0, 0

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        rate = logs["learning_rate"] = float(self.model.optimizer.learning_rate)
        if (value := self._watched(logs)) is None:
            return
        self.cooldown_counter = max(self.cooldown_counter - 1, 0)
        if self._beats(value, self.best, self.min_delta):
            self.best, self.wait = value, 0
        elif not self.cooldown_counter:
            self.wait += 1
            if self.wait >= self.patience and rate > self.min_lr:
                rate = self.model.optimizer.learning_rate = max(rate * self.factor, self.min_lr)
                self.wait, self.cooldown_counter = 0, self.cooldown
                self._say(f"Epoch {epoch + 1}: the learning rate is now {rate:.4g}")


@dataclass(eq=False)
class LearningRateScheduler(Callback):
    """Before each epoch the learning rate becomes `schedule(epoch, rate)` or `schedule(epoch)`."""

    schedule: Callable[..., float]
    verbose: int = 0

    def on_epoch_begin(self, epoch: int, logs: Logs | None = None) -> None:
        if self.model._run_in_progress.step:  # a restored run has this epoch's rate already
            return
        arguments = epoch, float(self.model.optimizer.learning_rate)
        rate = self.schedule(*arguments[: len(inspect.signature(self.schedule).parameters)])
        self.model.optimizer.learning_rate = float(rate)
        if self.verbose and self._is_chief:
            print(f"Epoch {epoch + 1}: the learning rate is {float(rate):.4g}")

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        logs["learning_rate"] = float(self.model.optimizer.learning_rate)


class TerminateOnNaN(Callback):
    """Stops when the loss is not finite. Workers stop together, at the end of the epoch."""

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        if self.model._strategy.num_replicas_in_sync == 1:
            self.on_epoch_end(batch, logs)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if not math.isfinite(logs.get("loss", 0)) and not self.model.stop_training:
            warnings.warn(f"the loss is {logs['loss']}, so training stops", stacklevel=2)
            self.model.stop_training = True
